// The depth sort's key for an ordered depth.

#import frame/depth_key

@bind var<storage> bands: array<Band, BANDS>;

fn make_key(depth: u32) -> u32 {
    return select(key_in(bands[depth >> BAND_SHIFT], depth), depth, KEY_BITS == 32u);
}
