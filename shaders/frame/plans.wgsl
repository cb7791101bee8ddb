// What a tile has to blend. Tiles fall in classes: uncut ones by their length, then cut ones by their segments.

#import frame/segments

const CLASSES = 256u;
const UNCUT_CLASSES = 32u;

struct TilePlan {
    start: u32,  // of its list, in the sorted pairs
    length: u32,
    kind: u32,  // its class
    ticket: u32,  // its number among the tiles of that class in its view
}

fn segments_in(kind: u32) -> u32 {
    return max(kind + 2u, UNCUT_CLASSES + 1u) - UNCUT_CLASSES;
}
