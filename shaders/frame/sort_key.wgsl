// The hook by which the radix sort's histogram pass turns each ordered depth into its sort key.

#import frame/frame
#import frame/depth_key

@bind var<storage> key_ranges: array<KeyRange>;

fn make_key(depth: u32, slot: u32) -> u32 {
    let fitted = key_in(key_ranges[view_of(slot) * DEPTH_BINS + (depth >> DEPTH_BIN_SHIFT)], depth);
    // A key of 32 bits holds the whole depth, and needs no fitting.
    return select(fitted, depth, KEY_BITS == 32u);
}
