// The camera-space depth of the host's picture, behind which splats are hidden.

#import frame/frame

const UNHIDDEN = 3e38;

@bind_late var occluder: texture_2d<f32>;

fn occluder_at(pixel: vec2u) -> f32 {
    let stored = textureLoad(occluder, frame.origin + min(pixel, frame.size - 1u), 0).r;
    let decoded = frame.occluder_decoding.x + frame.occluder_decoding.y * abs(stored - frame.occluder_decoding.z);
    return select(select(UNHIDDEN, 1.0 / decoded, decoded > 0.0), decoded, ORTHOGRAPHIC);
}
