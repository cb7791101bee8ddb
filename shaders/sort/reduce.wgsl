// The first step in a pass of reduce_scan: writes each block's count of each digit to the table.
// One workgroup counts one block. One thread counts KEYS_PER_THREAD keys, and thread d writes the count of digit d.

#import sort/block_counts

@bind var<storage, read_write> table: array<u32>;  // [digit][block]

fn run(at: Invocation) {
    let block = at.group;
    let blocks = ceil_div(key_count(), BLOCK);
    if block >= blocks {
        return;
    }
    let counted = count_block(at.thread, block);
    if at.thread < RADIX {
        table[at.thread * blocks + block] = counted;
    }
}
