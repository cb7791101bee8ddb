// The votes of a workgroup of 32 invocations, a bit each. All of them must call it.

#import common/scan

fn ballot(at: Invocation, vote: bool) -> u32 {
#if SUBGROUPS
    if at.width >= THREADS {
        return subgroupBallot(vote).x;
    }
#endif
    return workgroup_scan(at, vec2u(u32(vote) << at.thread, 0u)).total.x;
}

fn votes_before(at: Invocation, votes: u32) -> u32 {
    return countOneBits(votes & ((1u << at.thread) - 1u));
}
