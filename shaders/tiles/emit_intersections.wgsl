// Writes a tile intersection, as a key and a slot, for each bin under each splat, in depth order.
// A workgroup writes one share of one section's intersections, and a thread writes every THREADS-th of those.
// The extra workgroups of large sections come first, and the sections' own follow.
//
// If the intersections would not fit their buffers, this frame uses larger bins; see tiles/grid.wgsl.

#import common/scan
#import frame/frame
#import frame/visible
#import tiles/grid
#import tiles/sections
#if ONESWEEP
#import sort/tally
#endif

// It is a uniform because FXC refuses a barrier after a return that depends on a writable buffer.
@bind var<uniform> visible: Visible;
@bind var<storage> sorted_slots: array<u32>;
@bind var<storage> sorted_cell_boxes: array<u32>;
@bind var<storage> section_counts: array<vec2u>;
@bind var<storage> extra_tasks: array<vec2u>;
@bind var<storage, read_write> intersections: Intersections;
@bind var<storage, read_write> intersection_keys: array<u32>;
@bind var<storage, read_write> intersection_slots: array<u32>;

const SPLATS_PER_THREAD = 2u;
const THREADS = SECTION_SIZE / SPLATS_PER_THREAD;

const_assert THREADS == SECTIONS_PER_SPAN;  // Each thread reads the count of one section of the span.

// For each splat of the section: its first intersection within the section; then its cell box and its slot.
var<workgroup> starts: array<u32, SECTION_SIZE>;
var<workgroup> boxes_and_slots: array<vec2u, SECTION_SIZE>;

struct Binning {
    coarsening: u32,
    intersections: u32,
}

// It has one return, because FXC takes an early return's value for uninitialised, and refuses barriers after it.
fn finest_binning_within(capacity: u32) -> Binning {
    // The total of intersections can wrap around. The total of extra tasks cannot, and gives that away.
    let fits = (section_counts[TOTAL_INTERSECTIONS] <= vec2u(capacity)) & (section_counts[TOTAL_EXTRA_TASKS] <= vec2u(capacity / SHARE_SIZE));
    var binning = Binning(ONE_BIN, visible.count);
    if fits.x {
        binning = Binning(0u, section_counts[TOTAL_INTERSECTIONS].x);
    } else if fits.y {
        binning = Binning(COARSE_BINS, section_counts[TOTAL_INTERSECTIONS].y);
    }
    return binning;
}

// Chooses between the two words that were counted for usual and coarse bins, and the value for a single bin.
fn for_binning(binning: Binning, counted: vec2u, with_one_bin: u32) -> u32 {
    return select(select(counted.x, counted.y, binning.coarsening == COARSE_BINS), with_one_bin, binning.coarsening == ONE_BIN);
}

// Returns this thread's part of the count of all intersections before the section.
fn part_of_count_before(section: u32, thread: u32) -> vec2u {
    let span = section / SECTIONS_PER_SPAN;
    let neighbour = section_counts[SECTION_COUNTS + min(span * SECTIONS_PER_SPAN + thread, section)];
    var sum = select(vec2u(0u), neighbour, thread < section % SECTIONS_PER_SPAN);
    for (var earlier = thread; earlier < span; earlier += THREADS) {
        sum += section_counts[SPAN_COUNTS + earlier];
    }
    return sum;
}

// Returns the key for one of the bins under a box of cells. They are numbered row by row.
fn key_for(view: u32, cell_box: u32, coarsening: u32, number: u32) -> u32 {
    let cells = unpack_cell_box(cell_box, coarsening);
    let bins = cells / 4u;
    let columns = bins.z - bins.x + 1u;
    let row = u32((f32(number) + 0.5) / f32(columns));
    let bin = bins.xy + vec2u(number - row * columns, row);
    let low = max(cells.xy, 4u * bin) - 4u * bin;
    let high = min(cells.zw - 4u * bin, vec2u(3u));
    // The product repeats the bits of the touched columns in each touched row.
    let column_bits = (2u << high.x) - (1u << low.x);
    let row_bits = ((16u << (4u * high.y)) - (1u << (4u * low.y))) & 0x1111u;
    let is_past_seam = PANORAMIC && bin.x >= bins_across(coarsening);
    let column = select(bin.x, bin.x - bins_across(coarsening), is_past_seam);
    return ((column_bits * row_bits) << 16u) | bin_index(view, vec2u(column, bin.y));
}

fn run(at: Invocation) {
    let binning = finest_binning_within(frame.intersection_capacity);
    if at.group == 0u && at.thread == 0u {
        let wanted = finest_binning_within(frame.max_intersection_capacity).intersections;
        intersections = Intersections(binning.intersections, binning.coarsening, wanted, max(intersections.max_wanted, wanted));
    }
    let extra_groups = for_binning(binning, section_counts[TOTAL_EXTRA_TASKS], 0u);
    var task = (at.group - extra_groups) << SHARE_BITS;
    if at.group < extra_groups {
        task = for_binning(binning, extra_tasks[at.group], 0u);
    }
    let section = task >> SHARE_BITS;
    if section * SECTION_SIZE >= visible.count {
        return;
    }
    let share_start = task % (1u << SHARE_BITS) * SHARE_SIZE;
    let splats_in_section = min(visible.count - section * SECTION_SIZE, SECTION_SIZE);
    let in_section = for_binning(binning, section_counts[SECTION_COUNTS + section], splats_in_section);

#if ONESWEEP
    clear_tallies(at.thread);
#endif
    var starts_in_thread: array<u32, SPLATS_PER_THREAD>;
    var in_thread = 0u;
    @unroll for (var k = 0u; k < SPLATS_PER_THREAD; k++) {
        let index = min(section * SECTION_SIZE + at.thread * SPLATS_PER_THREAD + k, visible.count - 1u);
        let cell_box = sorted_cell_boxes[index];
        boxes_and_slots[at.thread * SPLATS_PER_THREAD + k] = vec2u(cell_box, sorted_slots[index]);
        starts_in_thread[k] = in_thread;
        in_thread += bins_under(cell_box, binning.coarsening);
    }
    // One scan gives both the splats' starts within the section, and the section's start among all intersections.
    let part_before = for_binning(binning, part_of_count_before(section, at.thread), section * SPLATS_PER_THREAD);
    let sums = workgroup_scan(at, vec2u(in_thread, part_before));
    let section_start = sums.total.y;
    @unroll for (var k = 0u; k < SPLATS_PER_THREAD; k++) {
        starts[at.thread * SPLATS_PER_THREAD + k] = sums.before.x + starts_in_thread[k];
    }
    workgroupBarrier();

    for (var index = share_start + at.thread; index < min(share_start + SHARE_SIZE, in_section); index += THREADS) {
        // A binary search finds the splat that this intersection belongs to.
        var owner = 0u;
        @unroll for (var halving = 0u; halving < SECTION_BITS; halving++) {
            let step = SECTION_SIZE >> (halving + 1u);
            owner += select(0u, step, starts[owner + step] <= index);
        }
        let found = boxes_and_slots[owner];
        let key = key_for(view_of(found.y), found.x, binning.coarsening, index - starts[owner]);
        intersection_keys[section_start + index] = key;
        intersection_slots[section_start + index] = found.y;
#if ONESWEEP
        tally(key);
#endif
    }
#if ONESWEEP
    workgroupBarrier();
    report_tallies(at.thread);
#endif
}
