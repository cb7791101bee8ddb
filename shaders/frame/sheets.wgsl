// A sheet holds the sums that one segment of a cut tile has blended, for each of the tile's pixels.

#import frame/segments
#import frame/sums

@bind var<storage, read_write> sheets: array<vec2u>;

fn put_floats(index: u32, floats: vec4f) {
    sheets[index] = bitcast<vec2u>(floats.xy);
    sheets[index + 1u] = bitcast<vec2u>(floats.zw);
}

fn get_floats(index: u32) -> vec4f {
    return bitcast<vec4f>(vec4u(sheets[index], sheets[index + 1u]));
}

// A texel takes SHEET_STRIDE elements: light, in half precision unless the image is FLOATS, then the rest.
fn store_sums(texel: u32, sums: Sums) {
    var index = texel * SHEET_STRIDE;
    if FLOATS {
        put_floats(index, sums.light);
    } else {
        sheets[index] = vec2u(pack2x16float(sums.light.rg), pack2x16float(sums.light.ba));
    }
    index += SHEET_STRIDE;
#for BLENDED
    index -= 2u;
    put_floats(index, sums.$name);
#endfor
}

fn load_sums(texel: u32) -> Sums {
    var index = texel * SHEET_STRIDE;
    var sums: Sums;
    if FLOATS {
        sums.light = get_floats(index);
    } else {
        sums.light = vec4f(unpack2x16float(sheets[index].x), unpack2x16float(sheets[index].y));
    }
    index += SHEET_STRIDE;
#for BLENDED
    index -= 2u;
    sums.$name = get_floats(index);
#endfor
    return sums;
}
