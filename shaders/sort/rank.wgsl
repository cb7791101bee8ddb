// Functions that rank each key of a block among the keys with the same digit, keeping their order.
//
// A *row* is 32 consecutive threads, and has a counter for each digit. One thread holds KEYS_PER_THREAD keys.
// A key's *peers* are the keys with the same digit that other threads of its row rank at the same moment.
// After rank_keys, `ranks` holds each key's rank within its row, and the counters hold the row's count of each digit.
// With BALLOTS the peers are found by subgroup ballots, and otherwise by atomics in workgroup memory.

#import sort/keys

const ROW = 32u;
const COUNTERS = ROWS * RADIX;

// This holds the rows' counters, and later the block in its new order.
// Using one array for both lets more workgroups run at once.
var<workgroup> scratch: array<atomic<u32>, max(COUNTERS, BLOCK + 1u)>;
var<private> keys: array<u32, KEYS_PER_THREAD>;
var<private> ranks: array<u32, KEYS_PER_THREAD>;

fn load_scratch(index: u32) -> u32 {
    return atomicLoad(&scratch[index]);
}

fn store_scratch(index: u32, word: u32) {
    atomicStore(&scratch[index], word);
}

fn clear_ranking(thread: u32) {
    for (var i = 0u; i < ceil_div(COUNTERS, THREADS); i++) {
        store_scratch(min(i * THREADS + thread, COUNTERS - 1u), 0u);
    }
}

#if BALLOTS
// A team of threads ranks consecutive keys. It is a subgroup, or 32 lanes of a wider one.
fn team_size(at: Invocation) -> u32 {
    return min(at.width, ROW);
}

fn team_ballot(at: Invocation, vote: bool) -> u32 {
    let votes = subgroupBallot(vote);
    if at.width <= ROW {
        return votes.x;
    }
    return votes[at.lane / ROW];
}

// Returns a mask of the team's lanes whose key has the same digit. It takes one ballot for each bit.
fn peers_of(at: Invocation, key: u32) -> u32 {
    let digit_value = digit_of(key);
    var peers = 0xffffffffu >> (ROW - team_size(at));
#if COMPACTS
    peers &= team_ballot(at, is_kept(key));
#endif
    @unroll for (var bit = 0u; bit < DIGIT_BITS; bit++) {
        let is_set = (digit_value & (1u << bit)) != 0u;
        let votes = team_ballot(at, is_set);
        peers &= select(~votes, votes, is_set);
    }
    return peers;
}

// The last of the peers advances the digit's counter for them all, and tells the others its old value.
fn take_rank(at: Invocation, key: u32, peers: u32) -> u32 {
    let member = at.lane % ROW;
    let leader = highest_bit(peers | 1u);
    let before = countOneBits(peers & ((1u << member) - 1u));
    var earlier = 0u;
    if member == leader && is_kept(key) {
        earlier = atomicAdd(&scratch[at.thread / ROW * RADIX + digit_of(key)], before + 1u);
    }
    return subgroupShuffle(earlier, at.lane - member + leader) + before;
}

fn rank_keys(at: Invocation) {
    if at.width >= ROW {
        @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
            ranks[k] = take_rank(at, keys[k], peers_of(at, keys[k]));
        }
        workgroupBarrier();
        return;
    }
    // Narrow subgroups share a row's counters, and take turns at them.
    @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
        ranks[k] = peers_of(at, keys[k]);
    }
    for (var turn = 0u; turn < ROW / at.width; turn++) {
        if at.thread % ROW / at.width == turn {
            @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
                ranks[k] = take_rank(at, keys[k], ranks[k]);
            }
        }
        workgroupBarrier();
    }
}
#else
fn team_size(at: Invocation) -> u32 {
    return ROW;
}

fn row_barrier(at: Invocation) {
#if SUBGROUP_BARRIERS
    if at.width >= ROW {
        subgroupBarrier();
        return;
    }
#endif
    workgroupBarrier();
}

// Each thread flips its bit in its digit's counter. The bits that changed then name all the peers.
fn rank_keys(at: Invocation) {
    let own_bit = 1u << (at.thread % ROW);
    @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
        let counter = at.thread / ROW * RADIX + digit_of(keys[k]);
        let earlier = load_scratch(counter);
        row_barrier(at);
        if is_kept(keys[k]) {
            atomicXor(&scratch[counter], own_bit);
        }
        row_barrier(at);
        let peers = load_scratch(counter) ^ earlier;
        ranks[k] = earlier + countOneBits(peers & (own_bit - 1u));
        row_barrier(at);
        if (peers >> (at.thread % ROW)) == 1u {  // The last peer restores the counter, advanced past them all.
            store_scratch(counter, ranks[k] + 1u);
        }
        row_barrier(at);
    }
    workgroupBarrier();
}
#endif
