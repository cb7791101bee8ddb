// Write a (key, slot) pair for each bin under each splat, in depth order.
// A key is the bin's index, under a mask of the bin's 16 cells that the splat may touch.
// If the pairs would not fit, this frame uses larger bins; one bin for the whole image always fits.
//
// A workgroup writes at most SHARE pairs. Each run has a workgroup for its first SHARE; the rest, from
// runs of large splats, falls to helpers, each of which looks after one stretch of the output.

#import common/scan
#import frame/frame
#import frame/counts
#import frame/footprint
#import frame/runs
#if ONESWEEP
#import sort/tally
#endif

// Not writable: FXC refuses barriers after a return that depends on a writable buffer.
@bind var<uniform> visible: Visible;
@bind var<storage> order: array<u32>;
@bind var<storage> sorted_footprints: array<u32>;
@bind var<storage> usual_offsets: array<u32>;
@bind var<storage> coarse_offsets: array<u32>;
@bind var<uniform> counters: vec2u;
@bind var<storage, read_write> pairs: Pairs;
@bind var<storage, read_write> pair_keys: array<u32>;
@bind var<storage, read_write> pair_slots: array<u32>;

const SHARE = 4096u;

var<workgroup> starts: array<u32, RUN_LENGTH>;
var<workgroup> splats: array<vec2u, RUN_LENGTH>;  // footprint, slot

struct Binning {
    coarsening: u32,
    pairs: u32,
}

// These two return once: FXC takes an early return's value for uninitialised, and refuses barriers behind it.
fn finest_within(capacity: u32) -> Binning {
    let last = arrayLength(&usual_offsets) - 1u;  // a run beyond the splats
    let totals = unwrapped(vec2u(usual_offsets[last], coarse_offsets[last]), counters);
    var binning = Binning(WHOLE, visible.count);
    if totals.x <= capacity {
        binning = Binning(0u, totals.x);
    } else if totals.y <= capacity {
        binning = Binning(COARSE, totals.y);
    }
    return binning;
}

fn first_pair_of(nth: u32, binning: Binning) -> u32 {
    var first = nth * RUN_LENGTH;
    if first >= visible.count {
        first = binning.pairs;
    } else if binning.coarsening == 0u {
        first = usual_offsets[nth];
    } else if binning.coarsening == COARSE {
        first = coarse_offsets[nth];
    }
    return first;
}

fn run_holding(pair: u32, binning: Binning) -> u32 {
    var nth = 0u;
    for (var step = 1u << highest_bit(visible.count / RUN_LENGTH + 1u); step > 0u; step /= 2u) {
        nth += select(0u, step, first_pair_of(nth + step, binning) <= pair);
    }
    return nth;
}

fn key_for(view: u32, cells: vec4u, nth: u32) -> u32 {
    let bins = cells / 4u;
    let columns = bins.z - bins.x + 1u;
    let row = u32((f32(nth) + 0.5) / f32(columns));
    let bin = bins.xy + vec2u(nth - row * columns, row);
    let low = max(cells.xy, 4u * bin) - 4u * bin;
    let high = min(cells.zw - 4u * bin, vec2u(3u));
    let across = (2u << high.x) - (1u << low.x);
    let down = ((16u << (4u * high.y)) - (1u << (4u * low.y))) & 0x1111u;
    return ((across * down) << 16u) | bin_index(view, bin);
}

fn run(at: Invocation) {
    let binning = finest_within(frame.pair_capacity);
    let group = at.group;
    if group == 0u && at.thread == 0u {
        let wanted = finest_within(frame.pair_ceiling).pairs;
        pairs = Pairs(binning.pairs, binning.coarsening, wanted, max(pairs.most_wanted, wanted));
    }
    let helpers = ceil_div(binning.pairs, SHARE);
    var nth = group - helpers;
    if group < helpers {
        nth = run_holding(group * SHARE, binning);
    }
    let offset = first_pair_of(nth, binning);
    let begin = select(offset, max(group * SHARE, offset + SHARE), group < helpers);
    let end = min(select(offset, group * SHARE, group < helpers) + SHARE, first_pair_of(nth + 1u, binning));
    if begin >= end {
        return;
    }

#if ONESWEEP
    clear_tallies(at.thread);
#endif
    var before: array<u32, PER_THREAD>;
    var sum = 0u;
    @unroll for (var k = 0u; k < PER_THREAD; k++) {
        let index = min(nth * RUN_LENGTH + at.thread * PER_THREAD + k, visible.count - 1u);
        let footprint = sorted_footprints[index];
        splats[at.thread * PER_THREAD + k] = vec2u(footprint, order[index]);
        before[k] = sum;
        sum += bins_under(footprint, binning.coarsening);
    }
    let earlier = offset + workgroup_scan(at, vec2u(sum, 0u)).before.x;
    @unroll for (var k = 0u; k < PER_THREAD; k++) {
        starts[at.thread * PER_THREAD + k] = earlier + before[k];
    }
    workgroupBarrier();

    for (var pair = begin + at.thread; pair < end; pair += THREADS) {
        var owner = 0u;
        @unroll for (var halving = 0u; halving < RUN_BITS; halving++) {
            let step = RUN_LENGTH >> (halving + 1u);
            owner += select(0u, step, starts[owner + step] <= pair);
        }
        let splat = splats[owner];
        let key = key_for(view_of(splat.y), cells_of(splat.x, binning.coarsening), pair - starts[owner]);
        pair_keys[pair] = key;
        pair_slots[pair] = splat.y;
#if ONESWEEP
        tally(key);
#endif
    }
#if ONESWEEP
    workgroupBarrier();
    report_tallies(at.thread);
#endif
}
