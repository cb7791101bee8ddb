// A tile of 32 x 32 pixels blends its bin's list. A long list is cut into segments that blend
// independently, each into a sheet of its own, and are merged afterwards.

#import frame/frame

const TILE = 32u;
const BLOCK = 8u;  // the side of the part of a tile that one workgroup blends
const TILE_PIXELS = TILE * TILE;
const UNCUT = 0xffffffffu;

// As in the trainers, a pixel is finished once less light than this gets through.
const SATURATED = 1e-4;

struct Segment {
    start: u32,  // in the sorted pairs
    end: u32,
    place: u32,  // 10 bits each of the tile's x and y, 4 of the cell shift, 8 of the number in the list; 0 if unused
    sheets: u32,  // UNCUT, or 16 bits of the tile's first sheet and 16 of its rank among the cut tiles
}

fn tile_counts() -> vec2u {
    return (frame.size + TILE - 1u) / TILE;
}

fn tile_count() -> u32 {
    return tile_counts().x * tile_counts().y;
}

fn tile_at(index: u32) -> vec2u {
    return vec2u(index % tile_counts().x, index / tile_counts().x);
}

fn tile_of(segment: Segment) -> vec2u {
    return vec2u(segment.place, segment.place >> 10u) & vec2u(1023u);
}

fn number_of(segment: Segment) -> u32 {
    return segment.place >> 24u;
}

// The first texel of a cut tile's first sheet, and of its words of saturation.
fn first_texel(view: u32, sheets: u32) -> u32 {
    return (view * (frame.spare_segments + min(tile_count(), frame.spare_segments)) + (sheets & 0xffffu)) * TILE_PIXELS;
}

fn first_word(view: u32, sheets: u32) -> u32 {
    return (view * min(tile_count(), frame.spare_segments) + (sheets >> 16u)) * TILE_PIXELS;
}

fn in_tile(pixel: vec2u) -> u32 {
    return pixel.y % TILE * TILE + pixel.x % TILE;
}
