// The stream of shapes. A splat has two vectors:
//   the mean and the largest scale, as f32;
//   the quaternion as snorm16, and as unorm16 the square roots of the scales over the largest, and the opacity.

#import streams/splat

const SHAPE_VECTORS = 2u;

fn load_shape(source: Source) -> Splat {
    let first = source.cluster.stream_starts[SHAPE_STREAM] + SHAPE_VECTORS * source.offset;
    let mean_and_size = bitcast<vec4f>(page[first]);
    let packed = page[first + 1u];
    let quat = vec4f(unpack2x16snorm(packed.x), unpack2x16snorm(packed.y));
    let fractions = vec4f(unpack2x16unorm(packed.z), unpack2x16unorm(packed.w));
    return Splat(mean_and_size.xyz, quat, fractions.xyz * fractions.xyz * mean_and_size.w, fractions.w, false);
}
