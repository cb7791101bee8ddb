// Depths as unsigned numbers in the same order, and the bands of them that share out the sort keys.

const CULLED = 0xffffffffu;
const BANDS = 16384u;  // 32 to a doubling of depth
const BAND_SHIFT = 32u - countTrailingZeros(BANDS);

fn ordered_depth(depth: f32) -> u32 {
    let bits = bitcast<u32>(depth);
    return select(bits | 0x80000000u, ~bits, bits >= 0x80000000u);
}

fn depth_from_ordered(ordered: u32) -> f32 {
    return bitcast<f32>(select(~ordered, ordered & 0x7fffffffu, ordered >= 0x80000000u));
}

// Its first depth, its first and last key, and the bits of its keys for each step of depth: one wide load.
alias Band = vec4u;

fn key_in(band: Band, depth: u32) -> u32 {
    return min(band.y + u32(f32(depth - band.x) * bitcast<f32>(band.w)), band.z);
}

// What project learns about a view's depths. fit_keys zeroes it again.
struct Survey {
    visible: atomic<u32>,  // of all views, in the first survey
    inverted_nearest: atomic<u32>,
    farthest: atomic<u32>,
    weights: array<atomic<u32>, BANDS>,
}
