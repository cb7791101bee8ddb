// Shares the sort keys out among the bins of the depth histogram.
// A workgroup takes one view, and a thread takes a few neighbouring depth bins. frame/depth_key.wgsl explains the bins,
// and the ordered depths in which they are measured.
//
// Splats with equal keys may be blended in the wrong order. That error is least when a bin's share of the keys goes
// as the square root of its weight times its width, so the empty space before a far floater costs almost nothing.
// Some keys are spread evenly all the same, for the splats that the histogram did not sample.
//
// It also reports the count of visible splats, zeroes the histogram, and calls the rasterizer's START_HOOK.

#import common/scan
#import frame/frame
#import frame/depth_key
#import frame/visible
#import lenses/lens
#if START_HOOK
#import $START_HOOK
#endif

@bind var<storage, read_write> depth_histograms: array<DepthHistogram>;
@bind var<storage, read_write> key_ranges: array<KeyRange>;
@bind var<storage, read_write> visible: Visible;

const THREADS = 256u;
const EVEN_SHARE = 0.2;  // Of the keys, which are shared out by width alone.
const CLAIM_SCALE = 65536.0;  // The scale of the fixed point in which claims are summed.
const KEYS = 1u << FITTED_KEY_BITS;

// Returns the first and the last ordered depth of the bin that lie within the view's range.
fn ends_of(bin: u32, range: vec2u) -> vec2u {
    return clamp(vec2u(bin << DEPTH_BIN_SHIFT) + vec2u(0u, (1u << DEPTH_BIN_SHIFT) - 1u), range.xx, range.yy);
}

// In perspective it is the ratio of two depths that matters, and ordered depths are close to logarithms.
fn width_of(ends: vec2u) -> f32 {
    if PARALLEL_RAYS {
        return max(depth_from_ordered(ends.y) - depth_from_ordered(ends.x), 1e-30);
    }
    return f32(ends.y - ends.x + 1u);
}

// Returns the bin's two claims to keys: by its width alone, and by its weight. They are integers, to sum exactly.
fn claims_of(view: u32, bin: u32, range: vec2u) -> vec2u {
    let fraction = min(width_of(ends_of(bin, range)) / width_of(range), 1.0);
    let weight = f32(atomicLoad(&depth_histograms[view].weights[bin]));
    return vec2u(ceil(vec2f(fraction * CLAIM_SCALE * 256.0, sqrt(fraction * weight) * CLAIM_SCALE)));
}

// Returns the first key after those of all bins whose claims add up to `claimed`.
fn key_after(claimed: vec2u, total: vec2u) -> u32 {
    let fractions = vec2f(claimed) / vec2f(max(total, vec2u(1u)));
    let even_share = select(EVEN_SHARE, 1.0, total.y == 0u);
    return min(u32((even_share * fractions.x + (1.0 - even_share) * fractions.y) * f32(KEYS)), KEYS - 1u);
}

fn run(at: Invocation) {
    let view = at.group;
    // Without the bound, a faulty driver's count could start a draw that never ends.
    let count = min(atomicLoad(&depth_histograms[view].visible), frame.slots);
    var range = vec2u(~atomicLoad(&depth_histograms[view].inverted_nearest), atomicLoad(&depth_histograms[view].farthest));
    range = select(range, vec2u(ordered_depth(1.0)), range.y == 0u);  // Any range serves for an empty view.
    let end_of_range = (range.y >> DEPTH_BIN_SHIFT) + 1u;
    let bins_per_thread = ceil_div(end_of_range - (range.x >> DEPTH_BIN_SHIFT), THREADS);
    let first_bin = (range.x >> DEPTH_BIN_SHIFT) + at.thread * bins_per_thread;
    let end_bin = min(first_bin + bins_per_thread, end_of_range);

    var claimed = vec2u(0u);
    for (var bin = first_bin; bin < end_bin; bin++) {
        claimed += claims_of(view, bin, range);
    }
    let sums = workgroup_scan(at, claimed);
    claimed = sums.before;
    for (var bin = first_bin; bin < end_bin; bin++) {
        let ends = ends_of(bin, range);
        let first_key = key_after(claimed, sums.total);
        claimed += claims_of(view, bin, range);
        let keys = max(key_after(claimed, sums.total), first_key + 1u) - first_key;
        let keys_per_depth = f32(keys) / f32(ends.y - ends.x + 1u);
        key_ranges[view * DEPTH_BINS + bin] = KeyRange(ends.x, first_key, first_key + keys - 1u, bitcast<u32>(keys_per_depth));
        atomicStore(&depth_histograms[view].weights[bin], 0u);
    }

#if START_HOOK
    start_frame(view, at.thread, count);
#endif

    storageBarrier();
    if at.thread == 0u {
        atomicStore(&depth_histograms[view].visible, 0u);
        atomicStore(&depth_histograms[view].inverted_nearest, 0u);
        atomicStore(&depth_histograms[view].farthest, 0u);
    }
    if at.thread == 0u && view == 0u {
        visible = Visible(count, range.x, range.y);
    }
}
