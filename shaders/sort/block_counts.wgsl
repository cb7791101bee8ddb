// A function that counts how often each digit occurs in one block of keys.
// sort/keys.wgsl explains digits and blocks.
// The whole workgroup calls it. Each thread adds KEYS_PER_THREAD keys, and thread d gets the count of digit d.

#import sort/keys

// A word for each value of a digit. Here it holds the counts; sort/scatter.wgsl then uses it again for offsets.
var<workgroup> digit_words: array<atomic<u32>, RADIX>;

fn count_block(thread: u32, block: u32) -> u32 {
    atomicStore(&digit_words[thread % RADIX], 0u);
    workgroupBarrier();
    let end = key_count();
    var keys: array<u32, KEYS_PER_THREAD>;
    let first = block * BLOCK + thread;
    // The index is clamped, so that all loads can be issued together, without a branch.
    @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
        keys[k] = keys_in[min(first + k * THREADS, end - 1u)];
    }
    @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
        if first + k * THREADS < end && is_kept(keys[k]) {
            atomicAdd(&digit_words[digit_of(keys[k])], 1u);
        }
    }
    workgroupBarrier();
    return atomicLoad(&digit_words[thread % RADIX]);
}
