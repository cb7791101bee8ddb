// The partial sums: what each segment of a cut list has blended, for each pixel of its tile.
//
// One pixel's sums take PARTIAL_SUM_STRIDE elements. Colour and transmittance come first: one element in half
// precision, or two with PRECISE_SUMS. Each other blended output then takes two.

#import frame/sums
#import tiles/segments

@bind var<storage, read_write> partial_sums: array<vec2u>;

const COLOUR_ELEMENTS = select(1u, 2u, PRECISE_SUMS);

fn store_floats(element: u32, floats: vec4f) {
    partial_sums[element] = bitcast<vec2u>(floats.xy);
    partial_sums[element + 1u] = bitcast<vec2u>(floats.zw);
}

fn load_floats(element: u32) -> vec4f {
    return bitcast<vec4f>(vec4u(partial_sums[element], partial_sums[element + 1u]));
}

fn store_partial_sums(index: u32, sums: Sums) {
    let first = index * PARTIAL_SUM_STRIDE;
    let colour = vec4f(sums.colour, sums.transmittance);
    if PRECISE_SUMS {
        store_floats(first, colour);
    } else {
        partial_sums[first] = vec2u(pack2x16float(colour.rg), pack2x16float(colour.ba));
    }
#for BLENDED
    store_floats(first + COLOUR_ELEMENTS + 2u * $nth, sums.$name);
#endfor
}

fn load_partial_sums(index: u32) -> Sums {
    let first = index * PARTIAL_SUM_STRIDE;
    var colour: vec4f;
    if PRECISE_SUMS {
        colour = load_floats(first);
    } else {
        colour = vec4f(unpack2x16float(partial_sums[first].x), unpack2x16float(partial_sums[first].y));
    }
    var sums: Sums;
    sums.colour = colour.rgb;
    sums.transmittance = colour.a;
#for BLENDED
    sums.$name = load_floats(first + COLOUR_ELEMENTS + 2u * $nth);
#endfor
    return sums;
}

// Returns the transmittance with which a pixel comes to a segment, or zero if that has fallen below `limit`.
// It stops there, because the partial sums behind a saturated pixel may be left over from another frame.
fn transmittance_before(view: u32, segment: Segment, pixel: vec2u, limit: f32) -> f32 {
    var transmittance = f32(all(pixel < frame.size));
    for (var number = 0u; number < number_of(segment) && transmittance > 0.0; number++) {
        transmittance *= load_partial_sums(first_partial_sum(view, segment) + number * TILE_PIXELS + index_in_tile(pixel)).transmittance;
        transmittance = select(0.0, transmittance, transmittance >= limit);
    }
    return transmittance;
}
