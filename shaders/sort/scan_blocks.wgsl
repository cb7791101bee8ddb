// The second step in a pass of reduce_scan: turns each block's count of a digit into the count in all earlier
// blocks, in place, and writes the digit's total.
// One workgroup scans one digit's row of the table. One thread takes 8 consecutive blocks at a time.

#import sort/keys
#import common/scan

@bind var<storage, read_write> table: array<u32>;  // [digit][block]
@bind var<storage, read_write> totals: array<u32>;

fn run(at: Invocation) {
    let digit_value = at.group;
    if digit_value >= RADIX {
        return;
    }
    let blocks = ceil_div(key_count(), BLOCK);
    let row = digit_value * blocks;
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
        totals[digit_value] = carried;
    }
}
