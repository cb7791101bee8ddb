// The camera-space depth of the host's picture, behind which splats are hidden.

#import render/frame

const UNHIDDEN = 3e38;

#if HOST_DEPTH
@group(1) @binding(0) var host_depth: texture_2d<f32>;

fn host_depth_at(pixel: vec2u) -> f32 {
    let stored = textureLoad(host_depth, frame.origin + min(pixel, frame.size - 1u), 0).r;
    let decoded = frame.host_decode.x + frame.host_decode.y * abs(stored - frame.host_decode.z);
    return select(select(UNHIDDEN, 1.0 / decoded, decoded > 0.0), decoded, frame.projection == ORTHOGRAPHIC);
}
#else
fn host_depth_at(pixel: vec2u) -> f32 {
    return UNHIDDEN;
}
#endif
