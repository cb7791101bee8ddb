// Cut the tiles' lists into segments, and list those in the order they should start. A thread for each tile.
// First segments and long uncut lists come first, so that later segments can often be skipped. Short lists
// come last, the longest first, so that the GPU runs dry on short work.

#import common/scan
#import frame/counts
#import frame/plans

@bind var<storage> pairs: Pairs;
@bind var<storage> classes: array<u32>;
@bind var<storage> tile_plans: array<TilePlan>;
@bind var<storage, read_write> segments: array<Segment>;

const THREADS = CLASSES;
const FIRST_LONG_CLASS = 16u;

var<workgroup> above: array<vec2u, CLASSES>;  // the tiles of the higher classes, and their segments
var<workgroup> level_starts: array<u32, CLASSES>;

fn run(at: Invocation) {
    let view = at.group % frame.views;
    let index = at.group / frame.views * THREADS + at.thread;
    let tiles = tile_count();
    let plan = tile_plans[view * tiles + min(index, tiles - 1u)];

    // Rank the tiles from the highest class down. The tiles that have a segment n are then the first so many.
    let own = classes[view * CLASSES + at.thread] * vec2u(1u, segments_in(at.thread));
    let lower = workgroup_scan(at, own);
    let from_here = lower.total - lower.before;
    let is_level = at.thread == FIRST_LONG_CLASS || at.thread >= UNCUT_CLASSES;
    level_starts[at.thread] = workgroup_scan(at, vec2u(from_here.x * u32(is_level), 0u)).before.x;
    above[at.thread] = from_here - own;
    workgroupBarrier();

    let used = lower.total.y;
    for (var unused = used + index; unused < tiles + frame.spare_segments; unused += ceil_div(tiles, THREADS) * THREADS) {
        segments[unused * frame.views + view] = Segment();
    }
    if index >= tiles {
        return;
    }
    let count = segments_in(plan.kind);
    let before = above[plan.kind] + plan.ticket * vec2u(1u, count);
    let rank = before.x + select(0u, used - tiles, plan.kind < FIRST_LONG_CLASS);
    let sheets = select(UNCUT, before.y | (rank << 16u), count > 1u);
    let length = ceil_div(plan.length, count);
    let tile = tile_at(index);
    let place = tile.x | (tile.y << 10u) | ((frame.cell_shift + pairs.coarsening) << 20u);
    for (var n = 0u; n < count; n++) {
        let ends = plan.start + min(vec2u(n, n + 1u) * length, vec2u(plan.length));
        let nth = select(level_starts[UNCUT_CLASSES - 1u + n], 0u, n == 0u) + rank;
        segments[nth * frame.views + view] = Segment(ends.x, ends.y, place | (n << 24u), sheets);
    }
}
