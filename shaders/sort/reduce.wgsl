// reduce_scan, step 1. In: keys. Out: each block's count of each digit.

#import sort/block_counts

@group(0) @binding(3) var<storage, read_write> table: array<u32>;  // [digit][block]

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let block = group_index(at);
    let blocks = ceil_div(key_count(), BLOCK);
    if block >= blocks {
        return;
    }
    let counted = count_block(at.thread, block);
    if at.thread < RADIX {
        table[at.thread * blocks + block] = counted;
    }
}
