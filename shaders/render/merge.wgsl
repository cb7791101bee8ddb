// Finish the pixels that blend did not: lay a cut tile's sheets over each other, and fill empty tiles.

#import common/invocation
#import frame/sheets
#import frame/saturation

@bind var<storage> tile_plans: array<TilePlan>;

const THREADS = 256u;
const GROUPS_PER_TILE = TILE_PIXELS / THREADS;
const LOADS = 4u;  // sheets fetched at once, to overlap their latency

fn run(at: Invocation) {
    let tile = at.group / GROUPS_PER_TILE;
    if tile >= tile_counts().x * tile_counts().y {
        return;
    }
    let plan = tile_plans[tile];
    if plan.segments == 1u {
        return;
    }
    let in_tile = at.group % GROUPS_PER_TILE * THREADS + at.thread;
    let first = (plan.sheets & 0xffffu) * TILE_PIXELS + in_tile;
    var sums = Sums();
    sums.light.a = 1.0;
    for (var number = 0u; number < plan.segments && sums.light.a > 0.0; number += LOADS) {
        var behind: array<Sums, LOADS>;
        @unroll for (var k = 0u; k < LOADS; k++) {
            behind[k] = load_sums(first + min(number + k, plan.segments - 1u) * TILE_PIXELS);
        }
        @unroll for (var k = 0u; k < LOADS; k++) {
            // Behind a saturated pixel, a sheet may be stale.
            if number + k < plan.segments && sums.light.a > 0.0 {
#for BLENDED
                sums.$name += sums.light.a * behind[k].$name;
#endfor
                sums.light = vec4f(sums.light.rgb, 0.0) + sums.light.a * behind[k].light;
                sums.light.a = select(0.0, sums.light.a, sums.light.a >= SATURATED);
            }
        }
    }
    finish_pixel(tile_at(tile) * TILE + vec2u(in_tile % TILE, in_tile / TILE), sums);
    if plan.segments > 1u {
        atomicStore(&saturation[(plan.sheets >> 16u) * TILE_PIXELS + in_tile], 0u);
    }
}
