// In: one segment of a tile's list, for one block. Out: finished pixels or, if the list was cut, a sheet.
// Each batch is summed from zero and then added to the pixels, so that half precision is enough for it.

#if HALF
enable f16;
#endif

#import frame/walk
#import frame/finish
#import frame/sheets
#import frame/saturation

// Of the batch, for the two pixels. All but covered are over MOST_ALPHA.
var<private> red: vec2<Real>;
var<private> green: vec2<Real>;
var<private> blue: vec2<Real>;
var<private> covered: vec2<Real>;
#for BLENDED
var<private> ${name}_sums: array<$kind, 2>;
#endfor

var<private> sums: array<Sums, 2>;  // before the batch

fn take(splat: Staged, rest: Rest, alphas: vec2<Real>) {
    let shares = fma(-alphas, covered, alphas);
    red = fma(shares, splat.terms.zz, red);
    green = fma(shares, splat.terms.ww, green);
    blue = fma(shares, rest.blue, blue);
    covered = fma(shares, vec2(Real(MOST_ALPHA)), covered);
#for BLENDED
    ${name}_sums[0] = fma($kind(shares.x), rest.$name, ${name}_sums[0]);
    ${name}_sums[1] = fma($kind(shares.y), rest.$name, ${name}_sums[1]);
#endfor
}

// Add the batch to the pixels, and close those that are saturated.
fn settle() -> vec2<bool> {
    @unroll for (var p = 0u; p < 2u; p++) {
        let through = sums[p].light.a;
#for BLENDED
        let ${name}_sum = vec3f(vec3<Real>(${name}_sums[p])) * (${name}_scale.unit * MOST_ALPHA);
        sums[p].$name += through * vec4f(${name}_sum + ${name}_scale.zero * f32(covered[p]), f32(covered[p]));
        ${name}_sums[p] = $kind();
#endfor
        let light = sums[p].light + through * vec4f(vec4(red[p], green[p], blue[p], -covered[p]));
        sums[p].light = vec4f(light.rgb, select(0.0, light.a, light.a >= SATURATED));
    }
    red = vec2<Real>();
    green = vec2<Real>();
    blue = vec2<Real>();
    covered = vec2<Real>();
    return vec2f(sums[0].light.a, sums[1].light.a) > vec2f(0.0);
}

fn run(at: Invocation) {
    let block = block_of(at);
    if block.segment.place == 0u {
        return;
    }
    let words = first_word(block.view, block.segment.sheets);
    var needed: array<bool, 2>;
    @unroll for (var p = 0u; p < 2u; p++) {
        let pixel = block.pixel + vec2u(p, 0u);
        needed[p] = block.number == 0u || !is_hidden(words + in_tile(pixel), block.number);
        sums[p].light.a = f32(all(pixel < frame.size));
    }
    if block.segment.start < block.segment.end {
        if !walk(at, block, vec2(needed[0], needed[1])) {
            return;
        }
    }
    @unroll for (var p = 0u; p < 2u; p++) {
        let pixel = block.pixel + vec2u(p, 0u);
        sums[p].light *= vec4f(vec3f(MOST_ALPHA), 1.0);
        if block.segment.sheets == UNCUT {
            finish_pixel(block.view, pixel, sums[p]);
        } else {
            store_sums(first_texel(block.view, block.segment.sheets) + block.number * TILE_PIXELS + in_tile(pixel), sums[p]);
            add_absorption(words + in_tile(pixel), block.number, sums[p].light.a);
        }
    }
}
