// A splat after projection: all that a rasterizer needs to draw it.
//
// A kernel's "power" at a pixel is log2(255 alpha), before alpha is capped. So the splat shows, with an alpha of
// at least 1/255, exactly where its power is not negative.
//
// Through a wide lens, the fields that describe the shape hold other numbers; see kernels/wide.wgsl.

const MAX_ALPHA = 0.999;

struct ProjectedSplat {
    centre: vec2f,  // In pixels.
    // These three are the Cholesky factor of the conic. They map a pixel's offset from the centre to (u, v), in
    // which the ellipse is round: u = u_per_x * x + u_per_y * y, and v = v_per_y * y.
    u_per_x: f32,
    u_per_y: f32,
    v_per_y: f32,
    depth: f32,
    colour: vec3f,
    log_opacity: f32,  // log2(255 opacity), which is the power at the centre.
    // The rest is stored only with FULL_SPLATS.
    normal: vec3f,
    kernel: u32,
    pixel_box: vec4f,  // The first and the last pixel at which it may show; see crosses_seam.
    depth_reach: f32,  // How far it extends in depth, to either side of its centre.
    tilt: vec2f,  // See kernels/footprint.wgsl.
    kernel_data: vec2f,  // Each kernel gives it its own meaning.
}

// A splat that lies across a panorama's seam starts near the right edge, and ends near the left one.
fn crosses_seam(splat: ProjectedSplat) -> bool {
    return PANORAMIC && splat.pixel_box.x > splat.pixel_box.z;
}

fn alpha_from(power: f32) -> f32 {
    return select(0.0, min(MAX_ALPHA, exp2(power) / 255.0), power >= 0.0);
}

// The type in which tiles blend. Values of this type are relative to one block of pixels and one round of splats.
#if HALF_PRECISION
alias Real = f16;
#else
alias Real = f32;
#endif
