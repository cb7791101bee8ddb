// Walking a segment in batches of one splat for each thread: those whose keys have a wanted bit.

#import common/ballot
#import frame/segments

@bind var<storage> pair_keys: array<u32>;
@bind var<storage> pair_slots: array<u32>;

const NO_SLOT = 0xffffffffu;
const LOADS = 3u;  // keys that a thread fetches at once, to overlap their latency
const QUEUE = (LOADS + 1u) * THREADS;

var<workgroup> queue: array<u32, QUEUE>;  // a ring of positions in the sorted pairs

struct Cursor {
    next: u32,  // the first key not yet tested
    head: u32,
    tail: u32,
}

fn enqueue(at: Invocation, end: u32, wanted: u32, cursor: ptr<function, Cursor>) {
    let first = cursor.next + at.thread;
    var keys: array<u32, LOADS>;
    @unroll for (var k = 0u; k < LOADS; k++) {
        keys[k] = 0u;
        if first + k * THREADS < end {
            keys[k] = pair_keys[first + k * THREADS];
        }
    }
    @unroll for (var k = 0u; k < LOADS; k++) {
        let hit = (keys[k] & wanted) != 0u;
        let hits = ballot(at, hit);
        if hit {
            queue[(cursor.tail + votes_before(at, hits)) % QUEUE] = first + k * THREADS;
        }
        cursor.tail += countOneBits(hits);
    }
    cursor.next += LOADS * THREADS;
}

// The slot of this thread's splat in the next batch, or NO_SLOT.
fn next_slot(at: Invocation, end: u32, wanted: u32, cursor: ptr<function, Cursor>) -> u32 {
    while cursor.tail < cursor.head + THREADS && cursor.next < end {
        enqueue(at, end, wanted, cursor);
    }
    workgroupBarrier();
    var slot = NO_SLOT;
    if cursor.head + at.thread < cursor.tail {
        slot = pair_slots[queue[(cursor.head + at.thread) % QUEUE]];
    }
    cursor.head += THREADS;
    return slot;
}
