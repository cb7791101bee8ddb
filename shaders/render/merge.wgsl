// Finish the pixels that blend did not: lay a cut tile's sheets over each other, and fill empty tiles.

#import common/invocation
#import frame/finish
#import frame/sheets
#import frame/saturation

@bind var<storage> tile_plans: array<TilePlan>;

const THREADS = 256u;
const GROUPS_PER_TILE = TILE_PIXELS / THREADS;
const LOADS = 4u;  // sheets fetched at once, to overlap their latency

fn run(at: Invocation) {
    let tile = at.group / GROUPS_PER_TILE;
    if tile >= tile_count() * frame.views || tile_plans[tile].segments == 1u {
        return;
    }
    let plan = tile_plans[tile];
    let view = tile / tile_count();
    let within = at.group % GROUPS_PER_TILE * THREADS + at.thread;
    let first = first_texel(view, plan.sheets) + within;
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
    finish_pixel(view, tile_at(tile - view * tile_count()) * TILE + vec2u(within % TILE, within / TILE), sums);
    if plan.segments > 1u {
        atomicStore(&saturation[first_word(view, plan.sheets) + within], 0u);
    }
}
