// The kernel of 2DGS (Huang et al., 2024): a flat Gaussian, taken where the pixel's ray meets its plane.
// A small round Gaussian on screen, centred at extra, is its floor, so that it still shows edge-on.
// Its third scale is uploaded as zero.

#import frame/rays

const FLOOR_FALLOFF = 2.0 * HALF_LOG2_E;  // for a square pixel

fn project_disc(gaussian: Gaussian) -> Projected {
    let traced = trace(gaussian);
    var record = traced.projected.record;
    record.extra = traced.middle;
    let radius = sqrt(max(record.peak, 0.0) / FLOOR_FALLOFF);
    let extent = traced.projected.extent;
    return Projected(record, vec4f(min(extent.xy, record.extra - radius), max(extent.zw, record.extra + radius)));
}

fn floor_falloff(splat: Record, pixel: vec2f) -> f32 {
    return FLOOR_FALLOFF * dot(pixel - splat.extra, pixel - splat.extra);
}

fn disc_power(splat: Record, sample: Sample) -> f32 {
    return splat.peak - min(traced_falloff(splat, 0.0, sample), floor_falloff(splat, sample.pixel));
}

fn disc_meets(splat: Record, pixels: vec4f) -> bool {
    return floor_falloff(splat, clamp(splat.extra, pixels.xy, pixels.zw)) <= splat.peak || traced_meets(splat, 0.0, pixels);
}
