// Share the sort keys out among the bands of depth that are in view. A workgroup for each view.
// The error from equal keys is least when a band's share goes as the root of its weight times its
// width, so empty space before a floater costs almost nothing. A part is spread evenly all the same,
// for the splats that the survey did not sample.
// Also out: zeros, wherever later stages add up.

#import common/scan
#import frame/counts
#import frame/depth_key
#import frame/plans
#import frame/runs

@bind var<storage, read_write> surveys: array<Survey>;
@bind var<storage, read_write> bands: array<Band>;
@bind var<storage, read_write> visible: Visible;
@bind var<storage, read_write> counters: array<vec2u>;
@bind var<storage, read_write> classes: array<u32>;

const_assert THREADS == CLASSES;
const EVEN_PART = 0.2;
const CLAIM_UNIT = 65536.0;
const KEYS = 1u << FITTED_BITS;

// The first and last ordered depth of the band that are in view.
fn ends_of(band: u32, range: vec2u) -> vec2u {
    return clamp(vec2u(band << BAND_SHIFT) + vec2u(0u, (1u << BAND_SHIFT) - 1u), range.xx, range.yy);
}

// In perspective a ratio of depths matters, and ordered depths are close to logarithms.
fn width_of(ends: vec2u) -> f32 {
    if ORTHOGRAPHIC {
        return max(depth_from_ordered(ends.y) - depth_from_ordered(ends.x), 1e-30);
    }
    return f32(ends.y - ends.x + 1u);
}

// The band's fraction of the range, and its claim by weight. Claims are integers, to sum exactly.
fn claims_of(view: u32, band: u32, range: vec2u) -> vec2u {
    let fraction = min(width_of(ends_of(band, range)) / width_of(range), 1.0);
    let weight = f32(atomicLoad(&surveys[view].weights[band]));
    return vec2u(ceil(vec2f(fraction * CLAIM_UNIT * 256.0, sqrt(fraction * weight) * CLAIM_UNIT)));
}

fn key_at(claimed: vec2u, total: vec2u) -> u32 {
    let part = vec2f(claimed) / vec2f(max(total, vec2u(1u)));
    let even = select(EVEN_PART, 1.0, total.y == 0u);
    return min(u32((even * part.x + (1.0 - even) * part.y) * f32(KEYS)), KEYS - 1u);
}

fn run(at: Invocation) {
    let view = at.group;
    let count = min(atomicLoad(&surveys[view].visible), frame.slots);  // or a faulty driver's draw may never end
    var range = vec2u(~atomicLoad(&surveys[view].inverted_nearest), atomicLoad(&surveys[view].farthest));
    range = select(range, vec2u(ordered_depth(1.0)), range.y == 0u);
    let end = (range.y >> BAND_SHIFT) + 1u;
    let each = ceil_div(end - (range.x >> BAND_SHIFT), THREADS);
    let first = (range.x >> BAND_SHIFT) + at.thread * each;
    let stop = min(first + each, end);

    var claimed = vec2u(0u);
    for (var band = first; band < stop; band++) {
        claimed += claims_of(view, band, range);
    }
    let sums = workgroup_scan(at, claimed);
    claimed = sums.before;
    for (var band = first; band < stop; band++) {
        let ends = ends_of(band, range);
        let first_key = key_at(claimed, sums.total);
        claimed += claims_of(view, band, range);
        let keys = max(key_at(claimed, sums.total), first_key + 1u) - first_key;
        bands[view * BANDS + band] = Band(ends.x, first_key, first_key + keys - 1u, bitcast<u32>(f32(keys) / f32(ends.y - ends.x + 1u)));
        atomicStore(&surveys[view].weights[band], 0u);
    }

    classes[view * CLASSES + at.thread] = 0u;
    for (var place = at.thread; view == 0u && place <= SPAN_PAIRS + count / (SPAN * RUN_LENGTH); place += THREADS) {
        counters[place] = vec2u(0u);
    }

    storageBarrier();
    if at.thread == 0u {
        atomicStore(&surveys[view].visible, 0u);
        atomicStore(&surveys[view].inverted_nearest, 0u);
        atomicStore(&surveys[view].farthest, 0u);
    }
    if at.thread == 0u && view == 0u {
        visible.count = count;
        visible.nearest = range.x;
        visible.farthest = range.y;
        visible.quad_indices = 6u * QUADS_PER_BATCH;
        visible.quad_batches = ceil_div(count, QUADS_PER_BATCH);
    }
}
