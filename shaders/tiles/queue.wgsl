// Reads a segment in rounds of one splat for each thread, and leaves out the splats that miss the workgroup's cell.

#import common/scan
#import tiles/segments

// They are read as vectors, because one wide load costs fewer instructions than four narrow ones.
@bind var<storage> intersection_keys: array<vec4u>;
@bind var<storage> intersection_slots: array<vec4u>;

const NO_SLOT = 0xffffffffu;
const KEYS_PER_THREAD = 8u;  // A thread tests this many neighbouring intersections at once.
const VECTORS_PER_THREAD = 2u;
const QUEUE_SIZE = (KEYS_PER_THREAD + 1u) * THREADS;

// The slots of the splats that wait for a round, nearest first.
var<workgroup> queue: array<u32, QUEUE_SIZE>;

struct Cursor {
    next: u32,  // The first intersection whose key has not been tested.
    head: u32,  // The waiting slots lie in the queue from here up to the tail.
    tail: u32,
}

// Tests the next keys, and queues the slots of those that have cell_bit set.
fn enqueue(at: Invocation, end: u32, cell_bit: u32, cursor: ptr<function, Cursor>) {
    let aligned_start = cursor.next / 4u * 4u;
    let first = aligned_start + at.thread * KEYS_PER_THREAD;
    var keys: array<vec4u, VECTORS_PER_THREAD>;
    var slots: array<vec4u, VECTORS_PER_THREAD>;
    @unroll for (var v = 0u; v < VECTORS_PER_THREAD; v++) {
        let vector = min(first / 4u + v, (end - 1u) / 4u);
        keys[v] = intersection_keys[vector];
        slots[v] = intersection_slots[vector];
    }
    var wanted = 0u;  // It has a bit for each of the thread's intersections.
    @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
        if (keys[k / 4u][k % 4u] & cell_bit) != 0u {
            wanted |= 1u << k;
        }
    }
    let in_segment = clamp(vec2u(cursor.next, end), vec2u(first), vec2u(first + KEYS_PER_THREAD)) - first;
    wanted &= (1u << in_segment.y) - (1u << in_segment.x);

    let counts = workgroup_scan(at, vec2u(countOneBits(wanted), 0u));
    var place = cursor.tail + counts.before.x;
    @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
        if (wanted & (1u << k)) != 0u {
            queue[place] = slots[k / 4u][k % 4u];
            place++;
        }
    }
    cursor.tail += counts.total.x;
    cursor.next = aligned_start + KEYS_PER_THREAD * THREADS;
}

// Moves the few waiting slots to the front, and adds more until they fill a round or the segment ends.
fn refill(at: Invocation, end: u32, cell_bit: u32, cursor: ptr<function, Cursor>) {
    let waiting = queue[min(cursor.head + at.thread, QUEUE_SIZE - 1u)];
    workgroupBarrier();
    queue[at.thread] = waiting;
    cursor.tail -= cursor.head;
    cursor.head = 0u;
    workgroupBarrier();
    while cursor.tail < THREADS && cursor.next < end {
        enqueue(at, end, cell_bit, cursor);
    }
    workgroupBarrier();
}

// Returns the slot of this thread's splat in the next round, or NO_SLOT.
fn next_slot(at: Invocation, end: u32, cell_bit: u32, cursor: ptr<function, Cursor>) -> u32 {
    if cursor.tail < cursor.head + THREADS && cursor.next < end {
        refill(at, end, cell_bit, cursor);
    }
    var slot = NO_SLOT;
    if cursor.head + at.thread < cursor.tail {
        slot = queue[cursor.head + at.thread];
    }
    cursor.head += THREADS;
    return slot;
}
