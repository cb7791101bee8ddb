// Exclusive prefix sums of one or two arrays, in two dispatches. No workgroup waits for another.
//
// One workgroup takes one *span* of the input, and works through it a block at a time.
// One thread takes PER_THREAD elements of each block.
// The first dispatch, with REDUCE, writes the sum of each span. The second adds up the sums of the earlier spans,
// and scans its own from there.

#import common/scan

struct Shape {
    capacity: u32,
    span: u32,  // the number of elements in a span, a multiple of BLOCK
}

@bind var<uniform> shape: Shape;
@bind var<storage> count: u32;
@bind var<storage, read_write> span_sums: array<vec2u>;
@bind var<storage, read_write> totals: array<u32>;
@bind var<storage> first_in: array<u32>;
@bind var<storage, read_write> first_out: array<u32>;
#if TWO_ARRAYS
@bind var<storage> second_in: array<u32>;
@bind var<storage, read_write> second_out: array<u32>;
#endif

const BLOCK = THREADS * PER_THREAD;

fn load(index: u32, end: u32) -> vec2u {
    let inside = min(index, end - 1u);
#if TWO_ARRAYS
    let element = vec2u(first_in[inside], second_in[inside]);
#else
    let element = vec2u(first_in[inside], 0u);
#endif
    return select(vec2u(0u), element, index < end);
}

fn run(at: Invocation) {
    let length = min(count, shape.capacity);
    let span = at.group;
    let spans = max(ceil_div(length, shape.span), 1u);
    if span >= spans {
        return;
    }
    let end = min((span + 1u) * shape.span, length);
    var carried = vec2u(0u);
#if REDUCE
    for (var start = span * shape.span; start < end; start += BLOCK) {
        @unroll for (var k = 0u; k < PER_THREAD; k++) {
            carried += load(start + k * THREADS + at.thread, end);
        }
    }
    let sum = workgroup_scan(at, carried).total;
    if at.thread == 0u {
        span_sums[span] = sum;
    }
#else
    if span > 0u {
        for (var earlier = at.thread; earlier < span; earlier += THREADS) {
            carried += span_sums[earlier];
        }
        carried = workgroup_scan(at, carried).total;
    }
    for (var start = span * shape.span; start < end; start += BLOCK) {
        let first = start + at.thread * PER_THREAD;
        var before: array<vec2u, PER_THREAD>;
        var sum = vec2u(0u);
        @unroll for (var k = 0u; k < PER_THREAD; k++) {
            before[k] = sum;
            sum += load(first + k, end);
        }
        let sums = workgroup_scan(at, sum);
        @unroll for (var k = 0u; k < PER_THREAD; k++) {
            if first + k < end {
                let result = carried + sums.before + before[k];
                first_out[first + k] = result.x;
#if TWO_ARRAYS
                second_out[first + k] = result.y;
#endif
            }
        }
        carried += sums.total;
    }
    if span == spans - 1u && at.thread == 0u {
        totals[0] = carried.x;
#if TWO_ARRAYS
        totals[1] = carried.y;
#endif
    }
#endif
}
