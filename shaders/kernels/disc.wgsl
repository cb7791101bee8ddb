// The kernel of 2DGS (Huang et al., 2024): a flat Gaussian, evaluated where the pixel's ray meets its plane.
//
// As in that paper, a small round Gaussian on screen is a lower bound on it, so that a disc still shows edge-on.
// kernel_data is the centre of that low-pass Gaussian. A disc's third scale is uploaded as zero.

#import kernels/traced

const disc_blends_hits = true;
const LOW_PASS_FALLOFF = 2.0 * HALF_LOG2_E;  // The power falls by this for each square pixel of distance.

fn project_disc(gaussian: Gaussian) -> Projection {
    let traced = trace(gaussian);
    var splat = traced.projection.splat;
    splat.kernel_data = traced.outline_centre;
    let radius = sqrt(max(splat.log_opacity, 0.0) / LOW_PASS_FALLOFF);
    let extent = traced.projection.extent;
    return Projection(splat, vec4f(min(extent.xy, splat.kernel_data - radius), max(extent.zw, splat.kernel_data + radius)));
}

fn low_pass_falloff(splat: ProjectedSplat, pixel: vec2f) -> f32 {
    return LOW_PASS_FALLOFF * dot(pixel - splat.kernel_data, pixel - splat.kernel_data);
}

fn disc_power(splat: ProjectedSplat, sample: Sample) -> f32 {
    return splat.log_opacity - min(traced_falloff(splat, 0.0, sample), low_pass_falloff(splat, sample.pixel));
}

fn disc_hit(splat: ProjectedSplat, sample: Sample) -> f32 {
    return traced_hit(splat, 0.0, sample);
}

fn disc_touches(splat: ProjectedSplat, pixels: vec4f) -> bool {
    let nearest_pixel = clamp(splat.kernel_data, pixels.xy, pixels.zw);
    return low_pass_falloff(splat, nearest_pixel) <= splat.log_opacity || traced_touches(splat, 0.0, pixels);
}
