// A footprint is the box of cells that a splat may touch: low x, low y, high x, high y, a byte each.
// The image is at most CELLS_ACROSS cells a side, and a bin is 4 x 4 cells.

#import frame/frame

const CELLS_ACROSS = 256u;
const BINS = 4096u;  // of all views

// Where the pairs of usual bins do not fit, cells grow by these powers of two. The last makes one bin.
const COARSE = 2u;
const WHOLE = 6u;

fn pack_footprint(cells: vec4u) -> u32 {
    return cells.x | (cells.y << 8u) | (cells.z << 16u) | (cells.w << 24u);
}

fn cells_of(footprint: u32, coarsening: u32) -> vec4u {
    return ((vec4u(footprint) >> vec4u(0u, 8u, 16u, 24u)) & vec4u(255u)) >> vec4u(coarsening);
}

fn bins_under(footprint: u32, coarsening: u32) -> u32 {
    let bins = cells_of(footprint, coarsening + 2u);
    return (bins.z - bins.x + 1u) * (bins.w - bins.y + 1u);
}

fn bin_index(view: u32, bin: vec2u) -> u32 {
    let bins = ((frame.size - 1u) >> vec2u(frame.cell_shift + 2u)) + 1u;
    return (view * bins.y + bin.y) * bins.x + bin.x;
}
