// Each tile's list of intersections, and its class. Classes order the tiles by how much work they have.
// The first UNCUT_CLASSES are for lists of one segment, by length. The others are for cut lists, by their segments.

#import tiles/segments

const CLASSES = 256u;
const UNCUT_CLASSES = 32u;

struct TileList {
    start: u32,  // A position in the sorted intersections.
    length: u32,
    size_class: u32,
    rank_in_class: u32,  // Its number among the tiles of that class in its view.
}

fn segments_in(size_class: u32) -> u32 {
    return max(size_class + 2u, UNCUT_CLASSES + 1u) - UNCUT_CLASSES;
}
