// The entry point of a compute shader whose workgroups have THREADS threads.
// A shader imports this file and defines `fn run(at: Invocation)`, which every thread calls once.
// A large dispatch is laid out in rows and rounded up, so `run` must allow for workgroups past the end of its work.

struct Invocation {
    group: u32,  // the index of this workgroup in the dispatch
    groups: u32,  // the number of workgroups in the dispatch
    thread: u32,  // the index of this thread in its workgroup
#if SUBGROUPS
    lane: u32,  // the index of this thread in its subgroup
    width: u32,  // the number of threads in a subgroup
#endif
}

// The builtins are separate arguments, because DX12 misreads those that are members of a struct.
@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
#if SUBGROUPS
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
    @builtin(subgroup_size) width: u32,
#else
    @builtin(local_invocation_index) thread: u32,
#endif
) {
#if SUBGROUPS
    // Threads are numbered by their subgroups: WGSL does not promise that local_invocation_index is.
    run(Invocation(group.y * groups.x + group.x, groups.x * groups.y, subgroup * width + lane, lane, width));
#else
    run(Invocation(group.y * groups.x + group.x, groups.x * groups.y, thread));
#endif
}

fn ceil_div(amount: u32, unit: u32) -> u32 {
    return (amount + unit - 1u) / unit;
}

// The index of the highest set bit. The builtin for this is wrong on Metal for a word of all ones.
fn highest_bit(word: u32) -> u32 {
    return 31u - countLeadingZeros(word);
}
