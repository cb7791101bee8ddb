// Gives each thread one pixel of a cut tile, for the shaders that combine partial sums.
// The first segments of the cut tiles lead the array of segments, and GROUPS_PER_TILE workgroups take each.

#import common/invocation
#import tiles/tile_lists

@bind var<storage> segments: array<Segment>;
@bind var<storage> tile_lists: array<TileList>;

const THREADS = 256u;
const GROUPS_PER_TILE = TILE_PIXELS / THREADS;

struct CutPixel {
    segment_count: u32,  // It is zero if the thread has no pixel.
    first_segment: Segment,
    view: u32,
    pixel: vec2u,
}

fn cut_pixel_of(at: Invocation) -> CutPixel {
    let index = at.group / GROUPS_PER_TILE;
    if index >= tiles_per_view() * frame.views {
        return CutPixel();
    }
    let segment = segments[index];
    if segment.cut == UNCUT || number_of(segment) > 0u {
        return CutPixel();
    }
    let view = index % frame.views;
    let tile = tile_of(segment);
    let list = tile_lists[view * tiles_per_view() + tile.y * tile_counts().x + tile.x];
    let in_tile = at.group % GROUPS_PER_TILE * THREADS + at.thread;
    return CutPixel(segments_in(list.size_class), segment, view, tile * TILE_SIZE + vec2u(in_tile % TILE_SIZE, in_tile / TILE_SIZE));
}
