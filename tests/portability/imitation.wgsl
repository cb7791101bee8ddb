// Subgroups of WIDTH lanes, in workgroup memory. These functions shadow the builtins.
// Every thread of the workgroup must call them together, as the product's shaders do at these widths.

var<private> own_thread: u32;
var<workgroup> lane_values: array<u32, THREADS>;
var<workgroup> vote_words: array<atomic<u32>, THREADS / 32u + 1u>;

// Lets every lane see this one's value, and returns the subgroup's first thread.
fn shared_out(value: u32) -> u32 {
    workgroupBarrier();
    lane_values[own_thread] = value;
    workgroupBarrier();
    return own_thread / WIDTH * WIDTH;
}

fn subgroupBallot(vote: bool) -> vec4u {
    // Each thread keeps its own bit up to date, so no word needs clearing.
    workgroupBarrier();
    atomicAnd(&vote_words[own_thread / 32u], ~(1u << (own_thread % 32u)));
    atomicOr(&vote_words[own_thread / 32u], u32(vote) << (own_thread % 32u));
    workgroupBarrier();
    let first = own_thread / WIDTH * WIDTH / 32u;
    let second = select(0u, atomicLoad(&vote_words[first + 1u]), min(WIDTH, THREADS) > 32u);
    return vec4u(atomicLoad(&vote_words[first]), second, 0u, 0u);
}

fn subgroupShuffle(value: u32, lane: u32) -> u32 {
    return lane_values[shared_out(value) + lane];
}

// The first lanes have no lane so far before them, and get a value that spoils any sum.
fn subgroupShuffleUp(value: u32, distance: u32) -> u32 {
    let lane = own_thread % WIDTH;
    let found = subgroupShuffle(value, lane - min(distance, lane));
    return select(0xdeadbeefu, found, lane >= distance);
}

// The sum and the greatest of the lanes' values.
fn over_lanes(value: u32) -> vec2u {
    let first = shared_out(value);
    var found = vec2u(0u);
    for (var thread = first; thread < min(first + WIDTH, THREADS); thread++) {
        found = vec2u(found.x + lane_values[thread], max(found.y, lane_values[thread]));
    }
    return found;
}

fn subgroupAdd(value: u32) -> u32 {
    return over_lanes(value).x;
}

fn subgroupMax(value: u32) -> u32 {
    return over_lanes(value).y;
}

fn subgroupBarrier() {
    workgroupBarrier();
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    own_thread = thread;
    entry(group, groups, thread / WIDTH, thread % WIDTH, WIDTH);
}
