// The tile rasterizer's COVERAGE_HOOK: a vertex shader for render/composite.wgsl.
// It draws two triangles for each tile that has splats, because a GPU that is built for compute fills pixels slowly.

#import tiles/tile_lists

@bind var<storage> tile_lists: array<TileList>;

@vertex
fn vertex(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
    // Bit n of each constant is the x or the y of vertex n. An empty tile's vertices all fall on one point.
    let corner = (vec2u(0x32u, 0x2cu) >> vec2u(index % 6u)) & vec2u(1u);
    let pixel = (tile_at(index / 6u) + corner * u32(tile_lists[index / 6u].length > 0u)) * TILE_SIZE;
    return vec4f((vec2f(min(pixel, frame.size)) / vec2f(frame.size) - 0.5) * vec2f(2.0, -2.0), 0.0, 1.0);
}
