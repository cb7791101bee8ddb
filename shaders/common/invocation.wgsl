// The entry point of a compute shader of THREADS invocations. It calls that shader's `run`.
// Large dispatches come in rows, so groups may outnumber the work.

struct Invocation {
    group: u32,
    groups: u32,
    thread: u32,
#if SUBGROUPS
    lane: u32,
    width: u32,
#endif
}

// DX12 misreads builtins that are members of a struct.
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

// The builtin for this is wrong on Metal for a word of all ones.
fn highest_bit(word: u32) -> u32 {
    return 31u - countLeadingZeros(word);
}
