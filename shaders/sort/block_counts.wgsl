// Counting the digits of one block of keys. Every thread must call it; thread d gets digit d's count.

#import sort/keys

var<workgroup> digit_words: array<atomic<u32>, RADIX>;

fn count_block(thread: u32, block: u32) -> u32 {
    atomicStore(&digit_words[thread % RADIX], 0u);
    workgroupBarrier();
    let end = key_count();
    var keys: array<u32, KEYS_PER_THREAD>;
    let first = block * BLOCK + thread;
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
