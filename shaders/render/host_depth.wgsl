// The camera-space depth of the host's picture, behind which splats are hidden.

#import render/frame

const UNHIDDEN = 3e38;

#if HOST_DEPTH
@group(1) @binding(0) var host_depth: texture_2d<f32>;

fn host_depth_at(pixel: vec2u) -> f32 {
    let stored = textureLoad(host_depth, frame.origin + min(pixel, frame.size - 1u), 0).r;
    let fraction = frame.host_decode.xz + frame.host_decode.yw * stored;
    return select(UNHIDDEN, fraction.x / fraction.y, fraction.y > 0.0);
}
#else
fn host_depth_at(pixel: vec2u) -> f32 {
    return UNHIDDEN;
}
#endif
