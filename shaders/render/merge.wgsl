// Finish the pixels of the cut tiles, by laying their sheets over each other. Their first segments lead the list.

#import common/invocation
#import frame/finish
#import frame/plans
#import frame/sheets
#import frame/saturation

@bind var<storage> segments: array<Segment>;
@bind var<storage> tile_plans: array<TilePlan>;

const THREADS = 256u;
const GROUPS_PER_TILE = TILE_PIXELS / THREADS;
const LOADS = 4u;  // sheets fetched at once, to overlap their latency

fn run(at: Invocation) {
    let index = at.group / GROUPS_PER_TILE;
    if index >= tile_count() * frame.views {
        return;
    }
    let segment = segments[index];
    if segment.sheets == UNCUT || number_of(segment) > 0u {
        return;
    }
    let view = index % frame.views;
    let tile = tile_of(segment);
    let count = segments_in(tile_plans[view * tile_count() + tile.y * tile_counts().x + tile.x].kind);
    let within = at.group % GROUPS_PER_TILE * THREADS + at.thread;
    let first = first_texel(view, segment.sheets) + within;
    var sums = Sums();
    sums.light.a = 1.0;
    for (var number = 0u; number < count && sums.light.a > 0.0; number += LOADS) {
        var behind: array<Sums, LOADS>;
        @unroll for (var k = 0u; k < LOADS; k++) {
            behind[k] = load_sums(first + min(number + k, count - 1u) * TILE_PIXELS);
        }
        @unroll for (var k = 0u; k < LOADS; k++) {
            // Behind a saturated pixel, a sheet may be stale.
            if number + k < count && sums.light.a > 0.0 {
#for BLENDED
                sums.$name += sums.light.a * behind[k].$name;
#endfor
                sums.light = vec4f(sums.light.rgb, 0.0) + sums.light.a * behind[k].light;
                sums.light.a = select(0.0, sums.light.a, sums.light.a >= SATURATED);
            }
        }
    }
    finish_pixel(view, tile * TILE + vec2u(within % TILE, within / TILE), sums);
    atomicStore(&saturation[first_word(view, segment.sheets) + within], 0u);
}
