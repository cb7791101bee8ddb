// Cuts the tiles' lists into segments, and stores those in the order in which they should start.
// A thread takes one tile. Each workgroup first scans its view's class counts, with a thread for each class.
//
// First come the cut lists' first segments and the long uncut lists; then all second segments, all third ones, and
// so on. By the time a later segment starts, its pixels are often saturated, and it can be skipped. Short lists come
// last, the longest first, so that the GPU finishes on short work. The views' segments are interleaved.

#import common/scan
#import tiles/grid
#import tiles/tile_lists

@bind var<storage> intersections: Intersections;
@bind var<storage> class_counts: array<u32>;
@bind var<storage> tile_lists: array<TileList>;
@bind var<storage, read_write> segments: array<Segment>;

const THREADS = CLASSES;
const FIRST_LONG_CLASS = 16u;

// For each class: how many tiles, and how many segments, the higher classes have.
var<workgroup> in_higher_classes: array<vec2u, CLASSES>;
// For the lowest class that has a segment number n: where the segments of that number start.
var<workgroup> segment_starts: array<u32, CLASSES>;

// Returns where the segment of this number starts in its list. The segments shrink steadily, to a third of the first
// one's length. Later ones start later, and the frame would otherwise end with a wait for them.
fn start_in_list(number: u32, count: u32, length: u32) -> u32 {
    let fraction = f32(number * (3u * count - number)) / f32(2u * count * count);
    return select(length, min(u32(fraction * f32(length)), length), number < count);
}

fn run(at: Invocation) {
    let view = at.group % frame.views;
    let index = at.group / frame.views * THREADS + at.thread;
    let tiles = tiles_per_view();
    let list = tile_lists[view * tiles + min(index, tiles - 1u)];

    // Tiles are ranked from the highest class down, so those that have a segment number n come before the rest.
    let in_class = class_counts[view * CLASSES + at.thread] * vec2u(1u, segments_in(at.thread));
    let scanned = workgroup_scan(at, in_class);
    let from_this_class_up = scanned.total - scanned.before;
    let starts_a_number = at.thread == FIRST_LONG_CLASS || at.thread >= UNCUT_CLASSES;
    segment_starts[at.thread] = workgroup_scan(at, vec2u(from_this_class_up.x * u32(starts_a_number), 0u)).before.x;
    in_higher_classes[at.thread] = from_this_class_up - in_class;
    workgroupBarrier();

    let used = scanned.total.y;
    for (var unused = used + index; unused < tiles + frame.spare_segments; unused += ceil_div(tiles, THREADS) * THREADS) {
        segments[unused * frame.views + view] = Segment();
    }
    if index >= tiles {
        return;
    }
    let count = segments_in(list.size_class);
    let before = in_higher_classes[list.size_class] + list.rank_in_class * vec2u(1u, count);
    let rank = before.x + select(0u, used - tiles, list.size_class < FIRST_LONG_CLASS);
    let cut = select(UNCUT, before.y | (rank << 16u), count > 1u);
    let tile = tile_at(index);
    let address = tile.x | (tile.y << 10u) | ((frame.cell_shift + intersections.coarsening) << 20u);
    for (var number = 0u; number < count; number++) {
        let ends = list.start + vec2u(start_in_list(number, count, list.length), start_in_list(number + 1u, count, list.length));
        let position = select(segment_starts[UNCUT_CLASSES - 1u + number], 0u, number == 0u) + rank;
        segments[position * frame.views + view] = Segment(ends.x, ends.y, address | (number << 24u), cut);
    }
}
