// reduce_scan, step 2, a workgroup for each digit.
// In: each block's count of the digit. Out, in place: its count in all earlier blocks; and its total.

#import sort/keys
#import common/scan

@bind var<storage, read_write> table: array<u32>;  // [digit][block]
@bind var<storage, read_write> totals: array<u32>;

fn run(at: Invocation) {
    let value = at.group;
    if value >= RADIX {
        return;
    }
    let blocks = ceil_div(key_count(), BLOCK);
    let row = value * blocks;
    var carried = 0u;
    for (var start = 0u; start < blocks; start += THREADS * 8u) {
        let first = start + at.thread * 8u;
        var before: array<u32, 8>;
        var sum = 0u;
        @unroll for (var k = 0u; k < 8u; k++) {
            before[k] = sum;
            sum += select(0u, table[row + min(first + k, blocks - 1u)], first + k < blocks);
        }
        let sums = workgroup_scan(at, vec2u(sum, 0u));
        @unroll for (var k = 0u; k < 8u; k++) {
            if first + k < blocks {
                table[row + first + k] = carried + sums.before.x + before[k];
            }
        }
        carried += sums.total.x;
    }
    if at.thread == 0u {
        totals[value] = carried;
    }
}
