// Expected depth: the splats' depths, averaged by the blend weights. Each kernel says whether that is the depth of a
// splat's centre, or of its hit on the pixel's ray.

#import frame/projected_splat
#import frame/sums

fn depth_value(splat: ProjectedSplat) -> f32 {
    return splat.depth;
}

fn finish_depth(sum: vec4f) -> vec4f {
    return vec4f(sum.x * reciprocal_or_zero(sum.w));
}

#if SHOWING
#import frame/depth_ramp

fn show_depth(texel: vec4f) -> vec3f {
    return depth_ramp(texel.x);
}
#endif
