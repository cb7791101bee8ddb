// How a depth becomes a sort key.
//
// An "ordered depth" is a float's bits, rearranged so that unsigned comparison gives the floats' order. Its top bits
// choose a bin of the depth histogram. Each bin gets a range of keys, and a depth's key is interpolated within that.

// The ordered depth of a slot whose splat does not show.
const CULLED = 0xffffffffu;
const DEPTH_BINS = 16384u;  // This gives 32 bins to each doubling of depth.
const DEPTH_BIN_SHIFT = 32u - countTrailingZeros(DEPTH_BINS);

fn ordered_depth(depth: f32) -> u32 {
    let bits = bitcast<u32>(depth);
    return select(bits | 0x80000000u, ~bits, bits >= 0x80000000u);
}

fn depth_from_ordered(ordered: u32) -> f32 {
    return bitcast<f32>(select(~ordered, ordered & 0x7fffffffu, ordered >= 0x80000000u));
}

// The keys of one depth bin. It is a vector, not a struct, so that it takes one load. The components are:
// x, the bin's first ordered depth; y and z, its first and last key; w, the bits of an f32 of keys per ordered depth.
alias KeyRange = vec4u;

fn key_in(range: KeyRange, depth: u32) -> u32 {
    return min(range.y + u32(f32(depth - range.x) * bitcast<f32>(range.w)), range.z);
}

// A GPU does the atomics on one cache line one after another. Every workgroup of projection updates the three counters
// of a DepthHistogram, so they lie this many bytes apart.
const COUNTER_STRIDE = 512u;

// What projection learns about the depths in one view. render/fit_keys.wgsl reads it and zeroes it again.
struct DepthHistogram {
    visible: atomic<u32>,  // The first view's histogram counts the visible splats of all views.
    @align(COUNTER_STRIDE) inverted_nearest: atomic<u32>,  // Its bits are inverted, so that zero can stand for "none yet".
    @align(COUNTER_STRIDE) farthest: atomic<u32>,
    @align(COUNTER_STRIDE) weights: array<atomic<u32>, DEPTH_BINS>,
}
