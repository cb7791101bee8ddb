// Find each tile's list among the sorted pairs, and from its length, the tile's segments and class.
// Two threads search for the two ends of a list. A workgroup's last two take all the pairs of its view.

#import common/invocation
#import frame/counts
#import frame/footprint
#import frame/plans

@bind var<storage> pairs: Pairs;
@bind var<storage> pair_keys: array<u32>;
@bind var<storage, read_write> tile_plans: array<TilePlan>;
@bind var<storage, read_write> classes: array<atomic<u32>>;

const TILES = 31u;
const THREADS = 2u * (TILES + 1u);
const SHORTEST_CUT = 1536u;

var<workgroup> ends: array<u32, THREADS>;

// A search by eighths: its seven probes overlap, where halving would wait for each.
fn start_of(bin: u32) -> u32 {
    var start = 0u;
    for (var step = 1u << (highest_bit(pairs.count | 1u) / 3u * 3u); step > 0u; step /= 8u) {
        var passed = 0u;
        @unroll for (var k = 0u; k < 7u; k++) {
            let probe = start + (k + 1u) * step - 1u;
            let key = pair_keys[min(probe, max(pairs.count, 1u) - 1u)];
            passed += u32(probe < pairs.count) & u32(key % BINS < bin);
        }
        start += passed * step;
    }
    return start;
}

fn run(at: Invocation) {
    let view = at.group % frame.views;
    let index = at.group / frame.views * TILES + at.thread / 2u;
    let bin_shift = frame.cell_shift + pairs.coarsening + 2u;
    let own = bin_index(view, (tile_at(index) * TILE) >> vec2u(bin_shift)) + at.thread % 2u;
    ends[at.thread] = start_of(select(own, bin_index(view + at.thread % 2u, vec2u(0u)), at.thread >= 2u * TILES));
    workgroupBarrier();
    if at.thread % 2u == 1u || at.thread >= 2u * TILES || index >= tile_count() {
        return;
    }

    // Segments are as short as the spare ones allow. The tiles of a bin each go through its list.
    let in_bin = min(vec2u((1u << bin_shift) / TILE), tile_counts());
    let listed = f32(ends[THREADS - 1u] - ends[THREADS - 2u]) * f32(in_bin.x * in_bin.y);
    let longest = max(SHORTEST_CUT, u32(min(1.001 * listed / f32(frame.spare_segments), 1e9)) + 1u);
    let length = ends[at.thread + 1u] - ends[at.thread];
    let count = clamp(ceil_div(length, longest), 1u, segments_in(CLASSES - 1u));
    let fullness = min(ceil_div(length, longest / UNCUT_CLASSES), UNCUT_CLASSES - 1u);
    let kind = select(fullness, UNCUT_CLASSES + count - 2u, count > 1u);
    let ticket = atomicAdd(&classes[view * CLASSES + kind], 1u);
    tile_plans[view * tile_count() + index] = TilePlan(ends[at.thread], length, kind, ticket);
}
