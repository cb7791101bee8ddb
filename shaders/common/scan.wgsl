// A prefix sum of two values across a workgroup of THREADS invocations, all of which must call it.

#import common/invocation

struct Scanned {
    before: vec2u,
    total: vec2u,
}

#if SUBGROUPS
const NARROWEST_SUBGROUP = 4u;
var<workgroup> subgroup_sums: array<vec2u, THREADS / NARROWEST_SUBGROUP>;

fn workgroup_scan(at: Invocation, value: vec2u) -> Scanned {
    let through = vec2u(subgroupInclusiveAdd(value.x), subgroupInclusiveAdd(value.y));
    if at.width >= THREADS {
        return Scanned(through - value, vec2u(subgroupAdd(value.x), subgroupAdd(value.y)));
    }
    let subgroup = at.thread / at.width;
    if at.lane == at.width - 1u {
        subgroup_sums[subgroup] = through;
    }
    workgroupBarrier();
    var sums = Scanned(through - value, vec2u(0u));
    for (var other = 0u; other < THREADS / at.width; other++) {
        let sum = subgroup_sums[other];
        sums.before += select(vec2u(0u), sum, other < subgroup);
        sums.total += sum;
    }
    workgroupBarrier();
    return sums;
}
#else
const RUN = 16u;
var<workgroup> thread_values: array<vec2u, THREADS>;
var<workgroup> run_sums: array<vec2u, THREADS / RUN>;

fn workgroup_scan(at: Invocation, value: vec2u) -> Scanned {
    thread_values[at.thread] = value;
    workgroupBarrier();
    let run = at.thread / RUN;
    var sums = Scanned(vec2u(0u), vec2u(0u));
    for (var other = 0u; other < RUN; other++) {
        sums.before += select(vec2u(0u), thread_values[run * RUN + other], other < at.thread % RUN);
    }
    if at.thread % RUN == RUN - 1u {
        run_sums[run] = sums.before + value;
    }
    workgroupBarrier();
    for (var other = 0u; other < THREADS / RUN; other++) {
        let sum = run_sums[other];
        sums.before += select(vec2u(0u), sum, other < run);
        sums.total += sum;
    }
    return sums;
}
#endif
