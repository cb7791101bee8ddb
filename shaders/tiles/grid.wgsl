// The grid of cells and bins that splats are sorted into.
//
// A view is at most MAX_CELLS_ACROSS cells a side; up to 2048 pixels, a cell is 8 x 8 pixels. A bin is 4 x 4 cells.
// A tile intersection says that one splat may show in one bin. Its key holds the bin's index in the low bits, and in
// the high 16 a mask of the bin's cells that the splat may touch.

#import frame/frame

const MAX_CELLS_ACROSS = 256u;
const MAX_BINS = 4096u;  // This counts the bins of all views.

// If the intersections do not fit their buffers, the frame's cells and bins grow by one of these powers of two.
const COARSE_BINS = 2u;
const ONE_BIN = 6u;  // The whole view is one bin, so each splat has one intersection. That always fits.

// What tiles/emit_intersections.wgsl reports to later stages and to the host.
struct Intersections {
    count: u32,  // It comes first, so that the sort can read it as its count.
    coarsening: u32,  // 0, COARSE_BINS or ONE_BIN.
    wanted: u32,  // The count with the finest bins that the buffers could ever grow to hold.
    max_wanted: u32,  // The greatest `wanted` of all frames so far.
}

// A cell box is the first and the last cell that a splat may touch: low x, low y, high x, high y, a byte each.
// If it crosses a panorama's seam, its low x is greater than its high x.
fn pack_cell_box(cells: vec4u) -> u32 {
    return cells.x | (cells.y << 8u) | (cells.z << 16u) | (cells.w << 24u);
}

fn bins_across(coarsening: u32) -> u32 {
    return ((frame.size.x - 1u) >> (frame.cell_shift + coarsening + 2u)) + 1u;
}

// A box that crosses the seam comes out with its columns running on past the last bin.
fn unpack_cell_box(cell_box: u32, coarsening: u32) -> vec4u {
    let finest = (vec4u(cell_box) >> vec4u(0u, 8u, 16u, 24u)) & vec4u(255u);
    var cells = finest >> vec4u(coarsening);
    if PANORAMIC && finest.x > finest.z {
        // No bin may get the splat twice, so a box that would end in the bin where it starts takes the whole row.
        if cells.x / 4u == cells.z / 4u {
            cells = vec4u(0u, cells.y, 4u * bins_across(coarsening) - 1u, cells.w);
        } else {
            cells.z += 4u * bins_across(coarsening);
        }
    }
    return cells;
}

fn bins_under(cell_box: u32, coarsening: u32) -> u32 {
    let bins = unpack_cell_box(cell_box, coarsening) >> vec4u(2u);
    return (bins.z - bins.x + 1u) * (bins.w - bins.y + 1u);
}

fn bin_index(view: u32, bin: vec2u) -> u32 {
    let bins = ((frame.size - 1u) >> vec2u(frame.cell_shift + 2u)) + 1u;
    return (view * bins.y + bin.y) * bins.x + bin.x;
}
