// Finds each tile's list among the sorted intersections, and from its length the tile's class.
// A workgroup takes TILES_PER_GROUP tiles of one view. Two threads search for the two ends of each list, and the
// workgroup's last two search for the ends of the whole view's intersections.

#import common/invocation
#import tiles/grid
#import tiles/tile_lists

@bind var<storage> intersections: Intersections;
@bind var<storage> intersection_keys: array<u32>;
@bind var<storage, read_write> tile_lists: array<TileList>;
@bind var<storage, read_write> class_counts: array<atomic<u32>>;

const TILES_PER_GROUP = 31u;
const THREADS = 2u * (TILES_PER_GROUP + 1u);
const MIN_CUT_LENGTH = 1536u;  // A list of at most this many intersections is never cut.

var<workgroup> ends: array<u32, THREADS>;

// The search divides its range into eighths, because seven loads can overlap where a binary search waits for each.
fn first_intersection_of(bin: u32) -> u32 {
    var start = 0u;
    for (var step = 1u << (highest_bit(intersections.count | 1u) / 3u * 3u); step > 0u; step /= 8u) {
        var passed = 0u;
        @unroll for (var k = 0u; k < 7u; k++) {
            let probe = start + (k + 1u) * step - 1u;
            let key = intersection_keys[min(probe, max(intersections.count, 1u) - 1u)];
            passed += u32(probe < intersections.count) & u32(key % MAX_BINS < bin);
        }
        start += passed * step;
    }
    return start;
}

fn run(at: Invocation) {
    let view = at.group % frame.views;
    let tile = at.group / frame.views * TILES_PER_GROUP + at.thread / 2u;
    let bin_shift = frame.cell_shift + intersections.coarsening + 2u;
    let tile_bound = bin_index(view, (tile_at(tile) * TILE_SIZE) >> vec2u(bin_shift)) + at.thread % 2u;
    let view_bound = bin_index(view + at.thread % 2u, vec2u(0u));
    ends[at.thread] = first_intersection_of(select(tile_bound, view_bound, at.thread >= 2u * TILES_PER_GROUP));
    workgroupBarrier();
    if at.thread % 2u == 1u || at.thread >= 2u * TILES_PER_GROUP || tile >= tiles_per_view() {
        return;
    }

    // Segments are as short as the spare ones allow. Where a bin has several tiles, each goes through the bin's list.
    let tiles_in_bin = min(vec2u((1u << bin_shift) / TILE_SIZE), tile_counts());
    let total_length = f32(ends[THREADS - 1u] - ends[THREADS - 2u]) * f32(tiles_in_bin.x * tiles_in_bin.y);
    let max_length = max(MIN_CUT_LENGTH, u32(min(1.001 * total_length / f32(frame.spare_segments), 1e9)) + 1u);
    let length = ends[at.thread + 1u] - ends[at.thread];
    let segment_count = clamp(ceil_div(length, max_length), 1u, segments_in(CLASSES - 1u));
    let uncut_class = min(ceil_div(length, max_length / UNCUT_CLASSES), UNCUT_CLASSES - 1u);
    let size_class = select(uncut_class, UNCUT_CLASSES + segment_count - 2u, segment_count > 1u);
    let rank_in_class = atomicAdd(&class_counts[view * CLASSES + size_class], 1u);
    tile_lists[view * tiles_per_view() + tile] = TileList(ends[at.thread], length, size_class, rank_in_class);
}
