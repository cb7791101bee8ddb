// Walking a segment in batches of one splat for each thread: those whose keys have a wanted bit.

#import common/scan
#import render/segments

@group(0) @binding(4) var<storage> pair_keys: array<vec4u>;
@group(0) @binding(5) var<storage> pair_slots: array<u32>;

const TESTED = 8u;  // keys that a thread tests at a time
const NO_SLOT = 0xffffffffu;

var<workgroup> queue: array<u32, THREADS>;  // positions in the sorted pairs

struct Cursor {
    next: u32,  // the first key not yet tested
    left: u32,  // hits among the keys last tested that are not yet queued
    hits: u32,  // this thread's share of those, as bits
    rank: u32,  // how many of those come before its share
}

fn test_keys(at: Invocation, segment: Segment, first: u32, wanted: u32) -> Cursor {
    let own = first + at.thread * TESTED;
    var hits = 0u;
    if own < segment.end {
        let keys = array(pair_keys[own / 4u], pair_keys[own / 4u + 1u]);
        @unroll for (var k = 0u; k < 8u; k++) {
            hits |= select(0u, 1u << k, (keys[k / 4u][k % 4u] & wanted) != 0u);
        }
        hits &= (1u << min(segment.end - own, TESTED)) - (1u << (max(segment.start, own) - own));
    }
    let sums = workgroup_scan(at, vec2u(countOneBits(hits), 0u));
    return Cursor(first + TESTED * THREADS, sums.total.x, hits, sums.before.x);
}

// Fill the queue with the next hits, and return their number.
fn fill_queue(at: Invocation, segment: Segment, wanted: u32, cursor: ptr<function, Cursor>) -> u32 {
    var filled = 0u;
    while filled < THREADS && (cursor.left > 0u || cursor.next < segment.end) {
        if cursor.left == 0u {
            *cursor = test_keys(at, segment, cursor.next, wanted);
        }
        let taken = min(cursor.left, THREADS - filled);
        let own = cursor.next - (THREADS - at.thread) * TESTED;
        while cursor.hits != 0u && cursor.rank < taken {
            queue[filled + cursor.rank] = own + firstTrailingBit(cursor.hits);
            cursor.hits &= cursor.hits - 1u;
            cursor.rank++;
        }
        cursor.rank -= taken;
        cursor.left -= taken;
        filled += taken;
    }
    return filled;
}

// The slot of this thread's splat in the next batch, or NO_SLOT.
fn next_slot(at: Invocation, segment: Segment, wanted: u32, cursor: ptr<function, Cursor>) -> u32 {
    let filled = fill_queue(at, segment, wanted, cursor);
    workgroupBarrier();
    var slot = NO_SLOT;
    if at.thread < filled {
        slot = pair_slots[queue[at.thread]];
    }
    return slot;
}
