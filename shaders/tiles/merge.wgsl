// Finishes the pixels of the cut tiles, by blending their segments' partial sums front to back.
// A thread takes one pixel. It also zeroes the pixel's word of saturation for the next frame.

#import frame/finish
#import tiles/cut_pixels
#import tiles/partial_sums
#import tiles/saturation

const SUMS_PER_LOAD = 4u;  // A thread loads this many at once, so that their latencies overlap.

fn run(at: Invocation) {
    let own = cut_pixel_of(at);
    let count = own.segment_count;
    if count == 0u {
        return;
    }
    let first = first_partial_sum(own.view, own.first_segment) + index_in_tile(own.pixel);
    var sums = Sums();
    sums.transmittance = 1.0;
    for (var number = 0u; number < count && sums.transmittance > 0.0; number += SUMS_PER_LOAD) {
        var behind: array<Sums, SUMS_PER_LOAD>;
        @unroll for (var k = 0u; k < SUMS_PER_LOAD; k++) {
            behind[k] = load_partial_sums(first + min(number + k, count - 1u) * TILE_PIXELS);
        }
        @unroll for (var k = 0u; k < SUMS_PER_LOAD; k++) {
            // Behind a saturated pixel, the partial sums may be left over from another frame.
            if number + k < count && sums.transmittance > 0.0 {
#for BLENDED
                sums.$name += sums.transmittance * behind[k].$name;
#endfor
                sums.colour += sums.transmittance * behind[k].colour;
                let after = sums.transmittance * behind[k].transmittance;
                sums.transmittance = select(0.0, after, after >= MIN_TRANSMITTANCE);
            }
        }
    }
    finish_pixel(own.view, own.pixel, sums);
    atomicStore(&saturation[first_saturation_word(own.view, own.first_segment) + index_in_tile(own.pixel)], 0u);
}
