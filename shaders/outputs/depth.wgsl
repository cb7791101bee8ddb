// Expected depth: the centres' camera-space z, averaged by the blend weights.

#import frame/record
#import frame/sums

fn depth_of(splat: Record) -> f32 {
    return splat.depth;
}

fn finish_depth(sum: vec4f) -> vec4f {
    return vec4f(sum.x * per(sum.w));
}

#if SHOWING
#import frame/depth_ramp

fn show_depth(texel: vec4f) -> vec3f {
    return depth_ramp(texel.x);
}
#endif
