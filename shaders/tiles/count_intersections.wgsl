// Counts the tile intersections of each section of the depth-sorted splats, for usual and for coarse bins.
// A workgroup takes one section, and a thread takes two splats.
//
// It also lists the extra workgroups that large sections need, and gathers the cell boxes into depth order.

#import common/scan
#import frame/visible
#import tiles/grid
#import tiles/sections

@bind var<storage> visible: Visible;
@bind var<storage> sorted_slots: array<u32>;
@bind var<storage> cell_boxes: array<u32>;
@bind var<storage, read_write> sorted_cell_boxes: array<u32>;
@bind var<storage, read_write> section_counts: array<array<atomic<u32>, 2>>;
@bind var<storage, read_write> extra_tasks: array<array<u32, 2>>;

const THREADS = SECTION_SIZE / SPLATS_PER_THREAD;

// bin_size is 0 for usual bins, and 1 for coarse ones.
fn report(section: u32, bin_size: u32, count: u32) {
    atomicStore(&section_counts[SECTION_COUNTS + section][bin_size], count);
    atomicAdd(&section_counts[SPAN_COUNTS + section / SECTIONS_PER_SPAN][bin_size], count);
    atomicAdd(&section_counts[TOTAL_INTERSECTIONS][bin_size], count);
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
    if at.group * SECTION_SIZE >= visible.count {
        return;
    }
    let first = at.group * SECTION_SIZE + at.thread;
    var boxes: array<u32, SPLATS_PER_THREAD>;
    @unroll for (var k = 0u; k < SPLATS_PER_THREAD; k++) {
        boxes[k] = cell_boxes[sorted_slots[min(first + k * THREADS, visible.count - 1u)]];
    }
    var counts = vec2u(0u);
    @unroll for (var k = 0u; k < SPLATS_PER_THREAD; k++) {
        if first + k * THREADS < visible.count {
            sorted_cell_boxes[first + k * THREADS] = boxes[k];
            counts += vec2u(bins_under(boxes[k], 0u), bins_under(boxes[k], COARSE_BINS));
        }
    }
    counts = workgroup_scan(at, counts).total;
    if at.thread < 2u {
        report(at.group, at.thread, select(counts.x, counts.y, at.thread == 1u));
    }
}
