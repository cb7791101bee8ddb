// A ballot across a workgroup of 32 threads, with or without subgroups.
// Each thread casts one vote, and each gets back a word in which bit i is thread i's vote.

#import common/scan

// Every thread of the workgroup must call this.
fn ballot(at: Invocation, vote: bool) -> u32 {
#if SUBGROUPS
    if at.width >= THREADS {
        return subgroupBallot(vote).x;
    }
#endif
    return workgroup_scan(at, vec2u(u32(vote) << at.thread, 0u)).total.x;
}

// How many of the threads before this one voted true.
fn votes_before(at: Invocation, votes: u32) -> u32 {
    return countOneBits(votes & ((1u << at.thread) - 1u));
}
