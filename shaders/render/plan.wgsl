// Cut the tiles' lists into segments, and list those in the order they should start. One workgroup.
// Every tile's first segment comes before any second one, so that later segments can often be skipped.

#import common/scan
#import render/status
#import render/footprint
#import render/segments

@group(0) @binding(1) var<storage> status: Status;
@group(0) @binding(2) var<storage> bin_starts: array<u32>;
@group(0) @binding(3) var<storage, read_write> segments: array<Segment>;
@group(0) @binding(4) var<storage, read_write> tile_plans: array<TilePlan>;

const_assert THREADS == MOST_SEGMENTS;

var<workgroup> tiles_with: array<atomic<u32>, MOST_SEGMENTS>;  // by segment count less one
var<workgroup> level_starts: array<u32, MOST_SEGMENTS>;
var<workgroup> sheets_taken: atomic<u32>;

fn list_of(tile: vec2u) -> vec2u {
    let bin = bin_index((tile * TILE) >> vec2u(frame.cell_shift + status.coarsening + 2u));
    return vec2u(bin_starts[bin], bin_starts[bin + 1u]);
}

fn segment_count(list: vec2u, longest: u32) -> u32 {
    return min(ceil_div(list.y - list.x, longest), MOST_SEGMENTS);
}

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let tiles = tile_counts().x * tile_counts().y;
    atomicStore(&tiles_with[at.thread], 0u);
    atomicStore(&sheets_taken, 0u);

    // Segments are as short as the spare ones allow. The total comes in two parts, lest it wrap.
    var listed = vec2u(0u);
    for (var index = at.thread; index < tiles; index += THREADS) {
        let list = list_of(tile_at(index));
        listed += vec2u((list.y - list.x) >> 12u, (list.y - list.x) & 4095u);
    }
    let total = vec2f(workgroup_scan(at, listed).total);
    let fair = 1.001 * (total.x * 4096.0 + total.y) / f32(frame.spare_segments);
    let longest = max(SHORTEST_CUT, u32(min(fair, 1e9)) + 1u);

    for (var index = at.thread; index < tiles; index += THREADS) {
        let count = segment_count(list_of(tile_at(index)), longest);
        if count > 0u {
            atomicAdd(&tiles_with[count - 1u], 1u);
        }
    }
    workgroupBarrier();

    // Thread n finds how many tiles have a segment n. Tiles are ranked with the longest lists first.
    let exactly = atomicLoad(&tiles_with[at.thread]);
    let fewer = workgroup_scan(at, vec2u(exactly, 0u));
    let reaching = fewer.total.x - fewer.before.x;
    let levels = workgroup_scan(at, vec2u(reaching, 0u));
    level_starts[at.thread] = levels.before.x;
    atomicStore(&tiles_with[at.thread], reaching - exactly);
    workgroupBarrier();

    for (var index = at.thread; index < tiles; index += THREADS) {
        let tile = tile_at(index);
        let list = list_of(tile);
        let count = segment_count(list, longest);
        var sheets = UNCUT;
        if count > 0u {
            let rank = atomicAdd(&tiles_with[count - 1u], 1u);
            if count > 1u {
                sheets = atomicAdd(&sheets_taken, count) | (rank << 16u);
            }
            let length = ceil_div(list.y - list.x, count);
            let place = tile.x | (tile.y << 10u) | ((frame.cell_shift + status.coarsening) << 20u);
            for (var n = 0u; n < count; n++) {
                let start = list.x + n * length;
                let end = min(start + length, list.y);
                segments[level_starts[n] + rank] = Segment(start, end, place | (n << 24u), sheets);
            }
        }
        tile_plans[index] = TilePlan(count, sheets);
    }
    for (var unused = levels.total.x + at.thread; unused < tiles + frame.spare_segments; unused += THREADS) {
        segments[unused].end = 0u;
    }
}
