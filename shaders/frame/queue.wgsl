// Walking a segment in batches of one splat for each thread: those whose keys have a wanted bit.

#import common/ballot
#import frame/segments

@bind var<storage> pair_keys: array<vec4u>;
@bind var<storage> pair_slots: array<u32>;

const NO_SLOT = 0xffffffffu;

var<workgroup> queue: array<u32, 5u * THREADS>;  // positions in the sorted pairs

struct Cursor {
    next: u32,  // the first key not yet tested; a multiple of four
    head: u32,
    tail: u32,
}

fn cursor_for(segment: Segment) -> Cursor {
    return Cursor(segment.start & ~3u, 0u, 0u);
}

// Test four keys for each thread.
fn enqueue(at: Invocation, segment: Segment, wanted: u32, cursor: ptr<function, Cursor>) {
    let first = cursor.next + 4u * at.thread;
    let keys = pair_keys[min(first, segment.end - 1u) / 4u];
    let inside = vec4u(0u, 1u, 2u, 3u) + (first - segment.start) < vec4u(segment.end - segment.start);
    let hits = ((keys & vec4u(wanted)) != vec4u(0u)) & inside;
    let counted = workgroup_scan(at, vec2u(dot(vec4u(hits), vec4u(1u)), 0u));
    var place = cursor.tail + counted.before.x;
    @unroll for (var k = 0u; k < 4u; k++) {
        if hits[k] {
            queue[place] = first + k;
            place++;
        }
    }
    cursor.tail += counted.total.x;
    cursor.next += 4u * THREADS;
}

// The slot of this thread's splat in the next batch, or NO_SLOT.
fn next_slot(at: Invocation, segment: Segment, wanted: u32, cursor: ptr<function, Cursor>) -> u32 {
    if cursor.tail < cursor.head + THREADS && cursor.next < segment.end {
        let waiting = queue[min(cursor.head + at.thread, 5u * THREADS - 1u)];
        workgroupBarrier();
        queue[at.thread] = waiting;
        workgroupBarrier();
        *cursor = Cursor(cursor.next, 0u, cursor.tail - cursor.head);
        while cursor.tail < THREADS && cursor.next < segment.end {
            enqueue(at, segment, wanted, cursor);
        }
        workgroupBarrier();
    }
    var slot = NO_SLOT;
    if cursor.head + at.thread < cursor.tail {
        slot = pair_slots[queue[cursor.head + at.thread]];
    }
    cursor.head += THREADS;
    return slot;
}
