// Counts the tile intersections of each section of the depth-sorted splats, for usual and for coarse bins.
// A workgroup takes SECTIONS_PER_GROUP sections, and a thread takes SPLATS_PER_THREAD splats of one of them.
//
// It also lists the extra workgroups that large sections need, and gathers the cell boxes into depth order.

#import common/invocation
#import frame/visible
#import tiles/grid
#import tiles/sections

@bind var<storage> visible: Visible;
@bind var<storage> sorted_slots: array<u32>;
@bind var<storage> cell_boxes: array<u32>;
@bind var<storage, read_write> sorted_cell_boxes: array<u32>;
@bind var<storage, read_write> section_counts: array<array<atomic<u32>, 2>>;
@bind var<storage, read_write> extra_tasks: array<array<u32, 2>>;

// Each workgroup adds to the same totals, and a GPU does such atomics one after another. So the workgroups are few.
const SECTIONS_PER_GROUP = 4u;
const SPLATS_PER_THREAD = 8u;
const THREADS_PER_SECTION = SECTION_SIZE / SPLATS_PER_THREAD;
const THREADS = SECTIONS_PER_GROUP * THREADS_PER_SECTION;

// Here and below, bin_size is 0 for usual bins, and 1 for coarse ones.
var<workgroup> counts: array<array<atomic<u32>, 2>, SECTIONS_PER_GROUP>;  // [section][bin_size]

fn report_totals(first_section: u32, bin_size: u32) {
    var count = 0u;
    for (var index = 0u; index < SECTIONS_PER_GROUP; index++) {
        count += atomicLoad(&counts[index][bin_size]);
    }
    atomicAdd(&section_counts[SPAN_COUNTS + first_section / SECTIONS_PER_SPAN][bin_size], count);
    atomicAdd(&section_counts[TOTAL_INTERSECTIONS][bin_size], count);
}

fn report_section(section: u32, bin_size: u32, count: u32) {
    atomicStore(&section_counts[SECTION_COUNTS + section][bin_size], count);
    let extra = (count - 1u) / SHARE_SIZE;
    if extra > 0u {
        let first = atomicAdd(&section_counts[TOTAL_EXTRA_TASKS][bin_size], extra);
        // If the tasks do not fit, then neither do the intersections, and this bin size is not used.
        for (var task = first; task < min(first + extra, arrayLength(&extra_tasks)); task++) {
            extra_tasks[task][bin_size] = (section << SHARE_BITS) | (task - first + 1u);
        }
    }
}

fn run(at: Invocation) {
    let first_section = at.group * SECTIONS_PER_GROUP;
    if first_section * SECTION_SIZE >= visible.count {
        return;
    }
    let in_group = at.thread / THREADS_PER_SECTION;
    let in_section = at.thread % THREADS_PER_SECTION;
    let section = first_section + in_group;
    if in_section < 2u {
        atomicStore(&counts[in_group][in_section], 0u);
    }
    let first = section * SECTION_SIZE + in_section;
    var boxes: array<u32, SPLATS_PER_THREAD>;
    @unroll for (var k = 0u; k < SPLATS_PER_THREAD; k++) {
        boxes[k] = cell_boxes[sorted_slots[min(first + k * THREADS_PER_SECTION, visible.count - 1u)]];
    }
    var own_counts = vec2u(0u);
    @unroll for (var k = 0u; k < SPLATS_PER_THREAD; k++) {
        if first + k * THREADS_PER_SECTION < visible.count {
            sorted_cell_boxes[first + k * THREADS_PER_SECTION] = boxes[k];
            own_counts += vec2u(bins_under(boxes[k], 0u), bins_under(boxes[k], COARSE_BINS));
        }
    }
    workgroupBarrier();
    atomicAdd(&counts[in_group][0], own_counts.x);
    atomicAdd(&counts[in_group][1], own_counts.y);
    workgroupBarrier();
    if in_section < 2u && section * SECTION_SIZE < visible.count {
        report_section(section, in_section, atomicLoad(&counts[in_group][in_section]));
    }
    if at.thread < 2u {
        report_totals(first_section, at.thread);
    }
}
