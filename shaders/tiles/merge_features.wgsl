// Finishes the features of the cut tiles, by adding up their segments' partial sums. A thread takes one pixel.

#import tiles/cut_pixels
#import tiles/feature_sums

fn run(at: Invocation) {
    let own = cut_pixel_of(at);
    if own.segment_count == 0u || any(own.pixel >= frame.size) {
        return;
    }
    var sums = array<vec4f, FEATURE_VECTORS>();
    for (var number = 0u; number < own.segment_count; number++) {
        let first = first_vector_of_partial_sum(own.view, own.first_segment, number, own.pixel);
        @unroll for (var v = 0u; v < FEATURE_VECTORS; v++) {
            sums[v] += feature_sums[first + v];
        }
    }
    @unroll for (var v = 0u; v < FEATURE_VECTORS; v++) {
        feature_sums[first_vector_of_texel(own.view, own.pixel) + v] = sums[v];
    }
}
