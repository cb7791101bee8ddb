// A projected splat. Its kernel gives the fields their meaning.

const MOST_ALPHA = 0.999;

struct Record {
    centre: vec2f,
    across: f32,
    shear: f32,
    down: f32,
    depth: f32,
    colour: vec3f,
    peak: f32,  // log2(255 opacity)
    // The rest is kept only in WIDE_RECORDS.
    normal: vec3f,
    kernel: u32,
    box: vec4f,  // the first and last pixel at which it may show
    tilt: vec2f,
    extra: vec2f,
}

// A kernel's power at a pixel is log2(255 alpha), before alpha's cap. Below zero, the splat does not show.
fn alpha_from(power: f32) -> f32 {
    return select(0.0, min(MOST_ALPHA, exp2(power) / 255.0), power >= 0.0);
}

// What blending computes in, for values that are relative to one block and one batch.
#if HALF
alias Real = f16;
#else
alias Real = f32;
#endif
