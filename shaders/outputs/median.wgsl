// Median depth: the depth of the surface splat's hit on the pixel's ray.

#import frame/projected_splat

fn median_value(splat: ProjectedSplat, slot: u32) -> f32 {
    return splat.depth;
}

#if SHOWING
#import frame/depth_ramp

fn show_median(texel: vec4f) -> vec3f {
    return depth_ramp(texel.x) * f32(texel.x != 0.0);
}
#endif
