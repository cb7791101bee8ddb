// The depth of the host's meshes. A splat is hidden at a pixel where its centre lies behind that depth.
//
// A capture's occluder holds depths, and frame.occluder_decoding.y is then zero. A host's depth buffer holds clip
// depths. For such a value d, the decoding's x + y |d - z| is the depth if the rays are parallel, and else its reciprocal.

#import frame/frame
#import lenses/lens

const NO_OCCLUDER = 3e38;

// It holds an image for each view, or one image that all views share.
@bind_late var occluder: texture_2d<f32>;

fn occluder_depth_at(texel: vec2u) -> f32 {
    let stored = textureLoad(occluder, (frame.origin + texel) % textureDimensions(occluder), 0).r;
    if frame.occluder_decoding.y == 0.0 {
        return stored;
    }
    let decoded = frame.occluder_decoding.x + frame.occluder_decoding.y * abs(stored - frame.occluder_decoding.z);
    return select(select(NO_OCCLUDER, 1.0 / decoded, decoded > 0.0), decoded, PARALLEL_RAYS);
}
