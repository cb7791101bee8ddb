// Cut the tiles' lists into segments, and list those in the order they should start. A workgroup for each view.
// First segments and long uncut lists come first, so that later segments can often be skipped. Short lists
// come last, the longest first, so that the GPU runs dry on short work.

#import common/scan
#import frame/counts
#import frame/footprint
#import frame/segments

@bind var<storage> pairs: Pairs;
@bind var<storage> bin_starts: array<u32>;
@bind var<storage, read_write> segments: array<Segment>;
@bind var<storage, read_write> tile_plans: array<TilePlan>;

const THREADS = 256u;
const SHORTEST_CUT = 1536u;

// Tiles fall in classes, a thread for each: uncut ones by their length, then cut ones by their segments.
const UNCUT_CLASSES = 32u;
const FIRST_LONG_CLASS = 16u;
const MOST_SEGMENTS = THREADS - UNCUT_CLASSES + 1u;

var<workgroup> class_counters: array<atomic<u32>, THREADS>;
var<workgroup> level_starts: array<u32, THREADS>;
var<workgroup> sheets_taken: atomic<u32>;

fn list_of(view: u32, tile: vec2u) -> vec2u {
    let bin = bin_index(view, (tile * TILE) >> vec2u(frame.cell_shift + pairs.coarsening + 2u));
    return vec2u(bin_starts[bin], bin_starts[bin + 1u]);
}

fn segment_count(list: vec2u, longest: u32) -> u32 {
    return min(ceil_div(list.y - list.x, longest), MOST_SEGMENTS);
}

fn class_of(list: vec2u, longest: u32) -> u32 {
    let count = segment_count(list, longest);
    let fullness = min((list.y - list.x) / (longest / UNCUT_CLASSES), UNCUT_CLASSES - 1u);
    return select(fullness, UNCUT_CLASSES + count - 2u, count > 1u);
}

fn run(at: Invocation) {
    let view = at.group;
    let tiles = tile_count();
    atomicStore(&class_counters[at.thread], 0u);
    atomicStore(&sheets_taken, 0u);

    // Segments are as short as the spare ones allow. The total comes in two parts, lest it wrap.
    var listed = vec2u(0u);
    for (var index = at.thread; index < tiles; index += THREADS) {
        let list = list_of(view, tile_at(index));
        listed += vec2u((list.y - list.x) >> 12u, (list.y - list.x) & 4095u);
    }
    let total = vec2f(workgroup_scan(at, listed).total);
    let fair = 1.001 * (total.x * 4096.0 + total.y) / f32(frame.spare_segments);
    let longest = max(SHORTEST_CUT, u32(min(fair, 1e9)) + 1u);

    for (var index = at.thread; index < tiles; index += THREADS) {
        let list = list_of(view, tile_at(index));
        if list.y > list.x {
            atomicAdd(&class_counters[class_of(list, longest)], 1u);
        }
    }
    workgroupBarrier();

    // Rank the tiles from the highest class down. The tiles that have a segment n are then the first so many.
    let members = atomicLoad(&class_counters[at.thread]);
    let lower = workgroup_scan(at, vec2u(members, 0u));
    let higher = lower.total.x - lower.before.x - members;
    let first_level = select(0u, higher + members, at.thread == FIRST_LONG_CLASS);
    let levels = workgroup_scan(at, vec2u(select(first_level, higher + members, at.thread >= UNCUT_CLASSES), first_level));
    let later_segments = levels.total.x - levels.total.y;
    level_starts[at.thread] = levels.before.x;
    atomicStore(&class_counters[at.thread], higher);
    workgroupBarrier();

    for (var index = at.thread; index < tiles; index += THREADS) {
        let tile = tile_at(index);
        let list = list_of(view, tile);
        let count = segment_count(list, longest);
        var sheets = UNCUT;
        if count > 0u {
            var rank = atomicAdd(&class_counters[class_of(list, longest)], 1u);
            if count > 1u {
                sheets = atomicAdd(&sheets_taken, count) | (rank << 16u);
            } else if class_of(list, longest) < FIRST_LONG_CLASS {
                rank += later_segments;
            }
            let length = ceil_div(list.y - list.x, count);
            let place = tile.x | (tile.y << 10u) | ((frame.cell_shift + pairs.coarsening) << 20u);
            for (var n = 0u; n < count; n++) {
                let start = list.x + n * length;
                let end = min(start + length, list.y);
                let nth = select(level_starts[UNCUT_CLASSES - 1u + n], 0u, n == 0u) + rank;
                segments[nth * frame.views + view] = Segment(start, end, place | (n << 24u), sheets);
            }
        }
        tile_plans[view * tiles + index] = TilePlan(count, sheets);
    }
    for (var unused = later_segments + lower.total.x + at.thread; unused < tiles + frame.spare_segments; unused += THREADS) {
        segments[unused * frame.views + view].end = 0u;
    }
}
