// An exclusive prefix sum across a workgroup of THREADS threads, of two values at once.
// Every thread must call workgroup_scan. Each gives its values, and gets the sums before it and the totals.

#import common/invocation

struct Scanned {
    before: vec2u,  // the sums over the threads before this one
    total: vec2u,  // the sums over the whole workgroup
}

#if SUBGROUPS
// Each subgroup scans its own values. Then each thread adds up the sums of the subgroups.
const MIN_SUBGROUP_WIDTH = 4u;
var<workgroup> subgroup_sums: array<vec2u, THREADS / MIN_SUBGROUP_WIDTH>;

// NVIDIA's subgroupInclusiveAdd allows for idle lanes, and so takes twice as long as this.
fn inclusive_sum(at: Invocation, value: u32) -> u32 {
    var sum = value;
    // Seven doublings cover the widest subgroup, which has 128 lanes.
    @unroll for (var doubling = 0u; doubling < 7u; doubling++) {
        let distance = 1u << doubling;
        if distance < at.width {
            sum += select(0u, subgroupShuffleUp(sum, distance), at.lane >= distance);
        }
    }
    return sum;
}

fn workgroup_scan(at: Invocation, value: vec2u) -> Scanned {
    let inclusive = vec2u(inclusive_sum(at, value.x), inclusive_sum(at, value.y));
    if at.width >= THREADS {
        let last = THREADS - 1u;
        return Scanned(inclusive - value, vec2u(subgroupShuffle(inclusive.x, last), subgroupShuffle(inclusive.y, last)));
    }
    let subgroup = at.thread / at.width;
    if at.lane == at.width - 1u {
        subgroup_sums[subgroup] = inclusive;
    }
    workgroupBarrier();
    var sums = Scanned(inclusive - value, vec2u(0u));
    for (var other = 0u; other < THREADS / at.width; other++) {
        let sum = subgroup_sums[other];
        sums.before += select(vec2u(0u), sum, other < subgroup);
        sums.total += sum;
    }
    workgroupBarrier();
    return sums;
}
#else
// The same two steps in workgroup memory, with teams of 16 threads in place of subgroups.
const TEAM = 16u;
var<workgroup> thread_values: array<vec2u, THREADS>;
var<workgroup> team_sums: array<vec2u, THREADS / TEAM>;

fn workgroup_scan(at: Invocation, value: vec2u) -> Scanned {
    thread_values[at.thread] = value;
    workgroupBarrier();
    let team = at.thread / TEAM;
    var sums = Scanned(vec2u(0u), vec2u(0u));
    for (var other = 0u; other < TEAM; other++) {
        sums.before += select(vec2u(0u), thread_values[team * TEAM + other], other < at.thread % TEAM);
    }
    if at.thread % TEAM == TEAM - 1u {
        team_sums[team] = sums.before + value;
    }
    workgroupBarrier();
    for (var other = 0u; other < THREADS / TEAM; other++) {
        let sum = team_sums[other];
        sums.before += select(vec2u(0u), sum, other < team);
        sums.total += sum;
    }
    return sums;
}
#endif
