// Where a compute invocation is. Large dispatches come in rows, so groups may outnumber the work.

struct Invocation {
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
#if SUBGROUPS
    @builtin(subgroup_invocation_id) lane: u32,
    @builtin(subgroup_size) width: u32,
#endif
}

fn group_index(at: Invocation) -> u32 {
    return at.group.y * at.groups.x + at.group.x;
}

fn ceil_div(amount: u32, unit: u32) -> u32 {
    return (amount + unit - 1u) / unit;
}
