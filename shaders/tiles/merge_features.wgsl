// Finishes the features of the cut tiles, by adding up their segments' partial sums.
// A workgroup takes THREADS pixels of one tile, and neighbouring threads take neighbouring vectors of one pixel.

#import tiles/cut_pixels
#import tiles/feature_sums

fn run(at: Invocation) {
    let own = cut_pixel_of(at);
    if own.segment_count == 0u {
        return;
    }
    let corner = tile_of(own.first_segment) * TILE_SIZE;
    let first_in_tile = index_in_tile(own.pixel) - at.thread;
    for (var index = at.thread; index < THREADS * FEATURE_VECTORS; index += THREADS) {
        let in_tile = first_in_tile + index / FEATURE_VECTORS;
        let pixel = corner + vec2u(in_tile % TILE_SIZE, in_tile / TILE_SIZE);
        let vector = index % FEATURE_VECTORS;
        if all(pixel < frame.size) {
            var sum = vec4f(0.0);
            for (var number = 0u; number < own.segment_count; number++) {
                sum += feature_sums[first_vector_of_partial_sum(own.view, own.first_segment, number, pixel) + vector];
            }
            feature_sums[first_vector_of_texel(own.view, pixel) + vector] = sum;
        }
    }
}
