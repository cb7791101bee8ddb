// onesweep, step 1. In: keys. Out: the total of each digit in every place, and a cleared look-back table.

#import sort/keys
#import sort/sweep_state

var<workgroup> counts: array<atomic<u32>, PASSES * RADIX>;

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let end = key_count();
    let blocks = ceil_div(end, BLOCK);
    if group_index(at) >= blocks {
        return;
    }
    for (var i = at.thread; i < PASSES * RADIX; i += THREADS) {
        atomicStore(&counts[i], 0u);
    }
    workgroupBarrier();
    for (var block = group_index(at); block < blocks; block += at.groups.x * at.groups.y) {
        let first = block * BLOCK + at.thread;
        var keys: array<u32, KEYS_PER_THREAD>;
        @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
            keys[k] = keys_in[min(first + k * THREADS, end - 1u)];
        }
        @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
            if first + k * THREADS < end {
                @unroll for (var place = 0u; place < PASSES; place++) {
                    atomicAdd(&counts[place * RADIX + digit_at(keys[k], place)], 1u);
                }
            }
        }
        if at.thread < RADIX {
            atomicStore(&table[block * RADIX + at.thread], 0u);
        }
    }
    workgroupBarrier();
    for (var i = at.thread; i < PASSES * RADIX; i += THREADS) {
        let counted = atomicLoad(&counts[i]);
        if counted != 0u {
            atomicAdd(&headers[i / RADIX].totals[i % RADIX], counted);
        }
    }
}
