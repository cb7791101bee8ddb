// Expected depth: the centres' camera-space z, averaged by the blend weights.

#import frame/record
#import frame/sums

fn depth_of(splat: Record) -> f32 {
    return splat.depth;
}

// No depth is farther from this zero than from the camera, so rounding stays small beside the depth itself.
fn scale_depth(first: f32, last: f32) -> Scale {
    return Scale(min(max(first, 0.0), last), max(max(abs(first), abs(last)) / 8192.0, 1e-30));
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
