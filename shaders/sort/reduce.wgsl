// reduce_scan, step 1. In: keys. Out: each block's count of each digit.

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
