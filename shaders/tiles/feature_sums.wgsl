// The buffer into which one group of an attribute's channels is blended. A group has FEATURE_VECTORS vectors of four.
// The finished image comes first, with each texel's vectors side by side. The cut tiles' partial sums follow it.

#import tiles/segments

@bind var<storage, read_write> feature_sums: array<vec4f>;

fn first_vector_of_texel(view: u32, pixel: vec2u) -> u32 {
    return (texel_of(view, pixel).y * frame.size.x + pixel.x) * FEATURE_VECTORS;
}

fn first_vector_of_partial_sum(view: u32, segment: Segment, number: u32, pixel: vec2u) -> u32 {
    let texels = frame.size.x * frame.size.y * frame.views;
    return (texels + first_partial_sum(view, segment) + number * TILE_PIXELS + index_in_tile(pixel)) * FEATURE_VECTORS;
}
