// The camera-space depth of the host's picture, behind which splats are hidden.

#import frame/frame

const UNHIDDEN = 3e38;

@bind_late var occluder: texture_2d<f32>;  // for each view, or one for all

fn occluder_at(texel: vec2u) -> f32 {
    let stored = textureLoad(occluder, (frame.origin + texel) % textureDimensions(occluder), 0).r;
    if frame.occluder_decoding.y == 0.0 {
        return stored;
    }
    let decoded = frame.occluder_decoding.x + frame.occluder_decoding.y * abs(stored - frame.occluder_decoding.z);
    return select(select(UNHIDDEN, 1.0 / decoded, decoded > 0.0), decoded, ORTHOGRAPHIC);
}
