// onesweep, step 1. In: keys. Out: the total of each digit in every place, and a cleared look-back table.

#import sort/keys
#import sort/tally

@group(0) @binding(3) var<storage, read_write> table: array<u32>;  // [block][digit]

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let end = key_count();
    let blocks = ceil_div(end, BLOCK);
    if group_index(at) >= blocks {
        return;
    }
    clear_tallies(at.thread);
    workgroupBarrier();
    for (var block = group_index(at); block < blocks; block += at.groups.x * at.groups.y) {
        let first = block * BLOCK + at.thread;
        var keys: array<u32, KEYS_PER_THREAD>;
        @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
            keys[k] = keys_in[min(first + k * THREADS, end - 1u)];
        }
        @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
            if first + k * THREADS < end {
                tally(ordered(keys[k]));
            }
        }
        if at.thread < RADIX {
            table[block * RADIX + at.thread] = 0u;
        }
    }
    workgroupBarrier();
    report_tallies(at.thread);
}
