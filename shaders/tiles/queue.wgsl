// Reads a segment in rounds of one splat for each thread, and leaves out the splats that miss the workgroup's cell.

#import common/ballot
#import tiles/segments

@bind var<storage> intersection_keys: array<u32>;
@bind var<storage> intersection_slots: array<u32>;

const NO_SLOT = 0xffffffffu;
const KEYS_PER_LOAD = 7u;  // A thread loads this many keys at once, so that their latencies overlap.
const QUEUE_SIZE = (KEYS_PER_LOAD + 1u) * THREADS;

// A ring of positions in the sorted intersections.
var<workgroup> queue: array<u32, QUEUE_SIZE>;

struct Cursor {
    next: u32,  // The first intersection whose key has not been tested.
    head: u32,  // How many positions have left the queue.
    tail: u32,  // How many have entered it.
}

// Tests the next keys, and queues the intersections whose keys have cell_bit set.
fn enqueue(at: Invocation, end: u32, cell_bit: u32, cursor: ptr<function, Cursor>) {
    let first = cursor.next + at.thread;
    var keys: array<u32, KEYS_PER_LOAD>;
    @unroll for (var k = 0u; k < KEYS_PER_LOAD; k++) {
        keys[k] = 0u;
        if first + k * THREADS < end {
            keys[k] = intersection_keys[first + k * THREADS];
        }
    }
    @unroll for (var k = 0u; k < KEYS_PER_LOAD; k++) {
        let is_wanted = (keys[k] & cell_bit) != 0u;
        let votes = ballot(at, is_wanted);
        if is_wanted {
            queue[(cursor.tail + votes_before(at, votes)) % QUEUE_SIZE] = first + k * THREADS;
        }
        cursor.tail += countOneBits(votes);
    }
    cursor.next += KEYS_PER_LOAD * THREADS;
}

// Returns the slot of this thread's splat in the next round, or NO_SLOT.
fn next_slot(at: Invocation, end: u32, cell_bit: u32, cursor: ptr<function, Cursor>) -> u32 {
    while cursor.tail < cursor.head + THREADS && cursor.next < end {
        enqueue(at, end, cell_bit, cursor);
    }
    workgroupBarrier();
    var slot = NO_SLOT;
    if cursor.head + at.thread < cursor.tail {
        slot = intersection_slots[queue[(cursor.head + at.thread) % QUEUE_SIZE]];
    }
    cursor.head += THREADS;
    return slot;
}
