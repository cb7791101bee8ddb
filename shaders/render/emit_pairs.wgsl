// Write a (key, slot) pair for each bin under each splat, in depth order.
// A key is the bin's index, under a mask of the bin's 16 cells that the splat may touch.
// If the pairs would not fit, this frame uses larger bins; one bin for the whole image always fits.
// The runs' helpers are the first workgroups, and the runs' own follow.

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
@bind var<storage> counters: array<vec2u>;
@bind var<storage> helpers: array<vec2u>;
@bind var<storage, read_write> pairs: Pairs;
@bind var<storage, read_write> pair_keys: array<u32>;
@bind var<storage, read_write> pair_slots: array<u32>;

var<workgroup> starts: array<u32, RUN_LENGTH>;
var<workgroup> splats: array<vec2u, RUN_LENGTH>;  // footprint, slot

struct Binning {
    coarsening: u32,
    pairs: u32,
}

// It returns once: FXC takes an early return's value for uninitialised, and refuses barriers behind it.
fn finest_within(capacity: u32) -> Binning {
    // A total of pairs can wrap around. The count of helpers cannot, and gives that away.
    let fits = (counters[ALL_PAIRS] <= vec2u(capacity)) & (counters[ALL_HELPERS] <= vec2u(capacity / SHARE));
    var binning = Binning(WHOLE, visible.count);
    if fits.x {
        binning = Binning(0u, counters[ALL_PAIRS].x);
    } else if fits.y {
        binning = Binning(COARSE, counters[ALL_PAIRS].y);
    }
    return binning;
}

// One of two words that count_pairs wrote or, for the one bin that it does not count, the other value.
fn for_binning(binning: Binning, words: vec2u, whole: u32) -> u32 {
    return select(select(words.x, words.y, binning.coarsening == COARSE), whole, binning.coarsening == WHOLE);
}

// This thread's part of the pairs of the runs before the nth.
fn pairs_before(nth: u32, thread: u32) -> vec2u {
    var sum = select(vec2u(0u), counters[RUN_PAIRS + min(nth / SPAN * SPAN + thread, nth)], thread < nth % SPAN);
    for (var span = thread; span < nth / SPAN; span += THREADS) {
        sum += counters[SPAN_PAIRS + span];
    }
    return sum;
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
    let helping = for_binning(binning, counters[ALL_HELPERS], 0u);
    var task = (group - helping) << SHARE_BITS;
    if group < helping {
        task = for_binning(binning, helpers[group], 0u);
    }
    let nth = task >> SHARE_BITS;
    if nth * RUN_LENGTH >= visible.count {
        return;
    }
    let begin = task % (1u << SHARE_BITS) * SHARE;
    let in_run = for_binning(binning, counters[RUN_PAIRS + nth], min(visible.count - nth * RUN_LENGTH, RUN_LENGTH));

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
    let part = for_binning(binning, pairs_before(nth, at.thread), nth * PER_THREAD);
    let sums = workgroup_scan(at, vec2u(sum, part));
    @unroll for (var k = 0u; k < PER_THREAD; k++) {
        starts[at.thread * PER_THREAD + k] = sums.before.x + before[k];
    }
    workgroupBarrier();

    for (var pair = begin + at.thread; pair < min(begin + SHARE, in_run); pair += THREADS) {
        var owner = 0u;
        @unroll for (var halving = 0u; halving < RUN_BITS; halving++) {
            let step = RUN_LENGTH >> (halving + 1u);
            owner += select(0u, step, starts[owner + step] <= pair);
        }
        let splat = splats[owner];
        let key = key_for(view_of(splat.y), cells_of(splat.x, binning.coarsening), pair - starts[owner]);
        pair_keys[sums.total.y + pair] = key;
        pair_slots[sums.total.y + pair] = splat.y;
#if ONESWEEP
        tally(key);
#endif
    }
#if ONESWEEP
    workgroupBarrier();
    report_tallies(at.thread);
#endif
}
