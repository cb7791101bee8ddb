// The depth sort's key for an ordered depth.

#import frame/frame
#import frame/depth_key

@bind var<storage> bands: array<Band>;

fn make_key(depth: u32, slot: u32) -> u32 {
    return select(key_in(bands[view_of(slot) * BANDS + (depth >> BAND_SHIFT)], depth), depth, KEY_BITS == 32u);
}
