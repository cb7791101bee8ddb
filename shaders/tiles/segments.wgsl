// Tiles, and the segments of their lists.
//
// A tile of 32 x 32 pixels blends the list of its bin: that bin's tile intersections, nearest first. A long list is
// cut into segments. These are blended side by side into partial sums, which tiles/merge.wgsl then combines.

#import frame/frame

const TILE_SIZE = 32u;
const BLOCK_SIZE = 8u;  // One workgroup blends a square block of a tile.
const TILE_PIXELS = TILE_SIZE * TILE_SIZE;
const UNCUT = 0xffffffffu;

// As in the trainers, a pixel is saturated, and takes no more splats, once its transmittance is below this.
const MIN_TRANSMITTANCE = 1e-4;

struct Segment {
    start: u32,  // Both are positions in the sorted intersections.
    end: u32,
    // From the low end: 10 bits each of the tile's x and y, 4 of the cell shift, and 8 of the segment's number in its
    // list. It is zero if the segment is unused.
    address: u32,
    // UNCUT if the segment is a whole list. Otherwise the low 16 bits count the segments of all earlier cut tiles,
    // and the high 16 count those tiles.
    cut: u32,
}

fn tile_counts() -> vec2u {
    return (frame.size + TILE_SIZE - 1u) / TILE_SIZE;
}

fn tiles_per_view() -> u32 {
    return tile_counts().x * tile_counts().y;
}

fn tile_at(index: u32) -> vec2u {
    return vec2u(index % tile_counts().x, index / tile_counts().x);
}

fn tile_of(segment: Segment) -> vec2u {
    return vec2u(segment.address, segment.address >> 10u) & vec2u(1023u);
}

fn cell_shift_of(segment: Segment) -> u32 {
    return (segment.address >> 20u) & 15u;
}

fn number_of(segment: Segment) -> u32 {
    return segment.address >> 24u;
}

fn max_cut_tiles() -> u32 {
    return min(tiles_per_view(), frame.spare_segments);
}

// A cut tile has TILE_PIXELS partial sums for each of its segments in turn. This returns the index of the first.
fn first_partial_sum(view: u32, segment: Segment) -> u32 {
    return (view * (frame.spare_segments + max_cut_tiles()) + (segment.cut & 0xffffu)) * TILE_PIXELS;
}

// A cut tile has a word of tiles/saturation.wgsl for each pixel. This returns the index of the first.
fn first_saturation_word(view: u32, segment: Segment) -> u32 {
    return (view * max_cut_tiles() + (segment.cut >> 16u)) * TILE_PIXELS;
}

fn index_in_tile(pixel: vec2u) -> u32 {
    return pixel.y % TILE_SIZE * TILE_SIZE + pixel.x % TILE_SIZE;
}
