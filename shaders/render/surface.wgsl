// Find each pixel's surface splat: the one that takes its coverage to one half. Out: the SURFACE outputs.
// It walks the segments again. In a cut list, the sheets tell in which segment that splat lies.

#import frame/walk
#import frame/sheets
#for SURFACE
#import outputs/$name
@bind var ${name}_image: texture_storage_2d<$format, write>;
#endfor

var<private> through: vec2f;
var<private> surface: vec2u = vec2u(NO_SLOT);  // the last splat that showed while through was over one half

fn take(splat: Staged, rest: Rest, alphas: vec2f) {
    surface = select(surface, vec2u(rest.slot), (through > vec2f(0.5)) & (alphas > vec2f(0.0)));
    through *= 1.0 - MOST_ALPHA * alphas;
}

fn settle() -> vec2<bool> {
    return through > vec2f(0.5);
}

// The light that comes to the block's segment, or zero if the surface lies in another.
fn light_before(block: Block, pixel: vec2u) -> f32 {
    if block.segment.sheets == UNCUT {
        return 1.0;
    }
    let first = first_texel(block.view, block.segment.sheets) + in_tile(pixel);
    var light = 1.0;
    for (var number = 0u; number < block.number && light > 0.5; number++) {
        light *= load_sums(first + number * TILE_PIXELS).light.a;
    }
    return select(0.0, light, light * load_sums(first + block.number * TILE_PIXELS).light.a <= 0.5);
}

fn run(at: Invocation) {
    let block = block_of(at);
    if block.segment.start == block.segment.end {
        return;
    }
    @unroll for (var p = 0u; p < 2u; p++) {
        let pixel = block.pixel + vec2u(p, 0u);
        through[p] = light_before(block, pixel) * f32(all(pixel < frame.size));
    }
    if !walk(at, block, vec2(true)) {
        return;
    }
    @unroll for (var p = 0u; p < 2u; p++) {
        // A sheet is rounded, so the walk may end just short of the half that the sheet promised.
        if surface[p] != NO_SLOT && (through[p] <= 0.5 || block.segment.sheets != UNCUT) {
            let splat = load_record(surface[p]);
            let texel = stacked(block.view, block.pixel + vec2u(p, 0u));
#for SURFACE
            textureStore(${name}_image, texel, vec4(${name}_at(splat, surface[p])));
#endfor
        }
    }
}
