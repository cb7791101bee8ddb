// Blends colour and the other blended outputs, front to back.
// A workgroup takes one segment for one block of 8 x 8 pixels, and a thread takes two pixels; see tiles/walk.wgsl.
// It writes finished pixels or, if the tile's list was cut, partial sums.
//
// Each round of splats is summed from zero, and then added to the pixels in float32. So half precision is enough
// within a round, and it handles both pixels with each instruction, as gsplat's HiGS renderer does.

#if HALF_PRECISION
enable f16;
#endif

#import frame/finish
#import tiles/partial_sums
#import tiles/saturation
#import tiles/walk

const PARTS_PER_ROUND = 1u;

struct Payload {
    blue: Real,
#if ONLY_ELLIPSES
#for BLENDED
    $name: $value_type,
#endfor
#endif
}

// The sums of this round, for the two pixels. The coverage is true; the others are divided by MAX_ALPHA.
var<private> red: vec2<Real>;
var<private> green: vec2<Real>;
var<private> blue: vec2<Real>;
var<private> coverage: vec2<Real>;
#for BLENDED
var<private> ${name}_sums: array<$value_type, 2>;
#endfor

// The sums of all earlier rounds. Their colour is divided by MAX_ALPHA until the walk ends.
var<private> sums: array<Sums, 2>;

fn payload_of(splat: ProjectedSplat, slot: u32) -> Payload {
    var payload: Payload;
    payload.blue = Real(splat.colour.b);
#if ONLY_ELLIPSES
#for BLENDED
    payload.$name = ${name}_value(splat);
#endfor
#endif
    return payload;
}

fn take(position: u32, splat: StagedSplat, payload: Payload, alphas: vec2<Real>) {
    let weights = fma(-alphas, coverage, alphas);
    // No sum is negative. The abs is free, and keeps NVIDIA's compiler from splitting each sum into two and an addition.
    red = fma(weights, splat.terms.zz, abs(red));
    green = fma(weights, splat.terms.ww, abs(green));
    blue = fma(weights, vec2(payload.blue), abs(blue));
    coverage = fma(weights, vec2(Real(MAX_ALPHA)), coverage);
#for BLENDED
    @unroll for (var p = 0u; p < 2u; p++) {
#if ONLY_ELLIPSES
        let value = payload.$name;
#else
        let value = ${name}_value(as_blended(splat.splat, samples[p]));
#endif
        ${name}_sums[p] = fma($value_type(weights[p]), value, ${name}_sums[p]);
    }
#endfor
}

fn end_part(at: Invocation, start: u32, end: u32) {
    @unroll for (var p = 0u; p < 2u; p++) {
        let before = sums[p].transmittance;
#for BLENDED
        sums[p].$name += before * vec4f(vec3f(${name}_sums[p]) * MAX_ALPHA, f32(coverage[p]));
        ${name}_sums[p] = $value_type();
#endfor
        sums[p].colour += before * vec3f(vec3(red[p], green[p], blue[p]));
        let after = before - before * f32(coverage[p]);
        sums[p].transmittance = select(0.0, after, after >= MIN_TRANSMITTANCE);
    }
    red = vec2<Real>();
    green = vec2<Real>();
    blue = vec2<Real>();
    coverage = vec2<Real>();
}

fn unsaturated() -> vec2<bool> {
    return vec2f(sums[0].transmittance, sums[1].transmittance) > vec2f(0.0);
}

fn run(at: Invocation) {
    let block = block_of(at);
    let segment = block.segment;
    // If nobody wants the image, only the transmittances at the cuts are of use.
    if segment.address == 0u || (!WANTS_IMAGES && segment.cut == UNCUT) {
        return;
    }
    let number = number_of(segment);
    let first_word = first_saturation_word(block.view, segment);
    var needed: array<bool, 2>;
    @unroll for (var p = 0u; p < 2u; p++) {
        let pixel = block.pixel + vec2u(p, 0u);
        needed[p] = number == 0u || !is_hidden(first_word + index_in_tile(pixel), number);
        sums[p].transmittance = f32(all(pixel < frame.size));
    }
    if segment.start < segment.end {
        if !walk(at, block, vec2(needed[0], needed[1])) {
            return;
        }
    }
    @unroll for (var p = 0u; p < 2u; p++) {
        let pixel = block.pixel + vec2u(p, 0u);
        sums[p].colour *= MAX_ALPHA;
        if segment.cut == UNCUT {
            finish_pixel(block.view, pixel, sums[p]);
        } else {
            store_partial_sums(first_partial_sum(block.view, segment) + number * TILE_PIXELS + index_in_tile(pixel), sums[p]);
            add_absorption(first_word + index_in_tile(pixel), number, sums[p].transmittance);
        }
    }
}
