// The tile rasterizer's PROJECTION_HOOK, which render/project.wgsl calls for each visible splat.
// It stores the splat's box of cells apart, so that binning reads 4 bytes a splat and not 32.

#import frame/projected_splat
#import tiles/grid

@bind var<storage, read_write> cell_boxes: array<u32>;

fn after_projection(slot: u32, splat: ProjectedSplat) {
    var cells = vec4u(splat.pixel_box) >> vec4u(frame.cell_shift);
    if crosses_seam(splat) && cells.x == cells.z {  // It starts and ends in one cell, so it touches the whole row.
        cells = vec4u(0u, cells.y, (frame.size.x - 1u) >> frame.cell_shift, cells.w);
    }
    cell_boxes[slot] = pack_cell_box(cells);
}
