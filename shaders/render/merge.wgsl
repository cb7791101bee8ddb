// Finish the pixels that blend did not: lay a cut tile's sheets over each other, and clear empty tiles.

#import common/invocation
#import render/layer_output

@group(0) @binding(1) var<storage> tile_plans: array<TilePlan>;

const GROUPS_PER_TILE = TILE_PIXELS / THREADS;

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let tile = group_index(at) / GROUPS_PER_TILE;
    if tile >= tile_counts().x * tile_counts().y {
        return;
    }
    let plan = tile_plans[tile];
    if plan.segments == 1u {
        return;
    }
    let in_tile = group_index(at) % GROUPS_PER_TILE * THREADS + at.thread;
    let first = (plan.sheets & 0xffffu) * TILE_PIXELS + in_tile;
    var light = vec4f(0.0, 0.0, 0.0, 1.0);
    var weighted_depth = 0.0;
    for (var number = 0u; number < plan.segments && light.a > 0.0; number += 4u) {
        var packed: array<vec2u, 4>;
        @unroll for (var k = 0u; k < 4u; k++) {
            packed[k] = sheets[first + min(number + k, plan.segments - 1u) * TILE_PIXELS];
        }
        @unroll for (var k = 0u; k < 4u; k++) {
            // Behind a saturated pixel, a sheet may be stale.
            if number + k < plan.segments && light.a > 0.0 {
#if DEPTH
                weighted_depth += light.a * depth_sheets[first + (number + k) * TILE_PIXELS];
#endif
                light = vec4f(light.rgb, 0.0) + light.a * unpack_light(packed[k]);
                light.a = select(0.0, light.a, light.a >= SATURATED);
            }
        }
    }
    finish_pixel(tile_at(tile) * TILE + vec2u(in_tile % TILE, in_tile / TILE), light, weighted_depth);
    if plan.segments > 1u {
        atomicStore(&shade[(plan.sheets >> 16u) * TILE_PIXELS + in_tile], 0u);
    }
}
