// The first step of onesweep: counts each digit in every place of the keys, and clears the look-back table.
// One workgroup takes every n-th block, and adds its counts to the headers at the end.
// One thread takes KEYS_PER_THREAD keys of each of those blocks.
//
// With MAKES_KEYS, it first replaces each word by the make_key of the file KEY_MAKER.
// It then runs before reduce_scan too, without the counting.

#import sort/keys
#import sort/tally
#if MAKES_KEYS
#import $KEY_MAKER
#endif

@bind var<storage, read_write> table: array<u32>;  // [block][digit]

fn run(at: Invocation) {
    let end = key_count();
    let blocks = ceil_div(end, BLOCK);
    if at.group >= blocks {
        return;
    }
    clear_tallies(at.thread);
    workgroupBarrier();
    for (var block = at.group; block < blocks; block += at.groups) {
        let first = block * BLOCK + at.thread;
        var keys: array<u32, KEYS_PER_THREAD>;
        @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
            keys[k] = keys_in[min(first + k * THREADS, end - 1u)];
        }
        @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
            if first + k * THREADS < end && is_kept(keys[k]) {
#if MAKES_KEYS
                keys[k] = make_key(keys[k], first + k * THREADS);
                keys_in[first + k * THREADS] = keys[k];
#endif
#if ONESWEEP
                tally(ordered(keys[k]));
#endif
            }
        }
        if at.thread < RADIX {
            table[block * RADIX + at.thread] = 0u;
        }
    }
    workgroupBarrier();
    report_tallies(at.thread);
}
