// Draw the sorted splats back to front, each as the smallest parallelogram around its visible ellipse.
// One instance is a batch of quads: instances of four vertices would leave the GPU mostly idle.

#import render/status
#import render/record
#import render/host_depth

@group(0) @binding(3) var<storage> status: Status;
@group(0) @binding(4) var<storage> order: array<u32>;

struct Corner {
    @builtin(position) position: vec4f,
    @location(0) uv: vec2f,
    @location(1) @interpolate(flat, either) colour_and_reach: vec4f,
#if NEEDS_DEPTH
    @location(2) @interpolate(flat, either) depth: f32,
#endif
}

@vertex
fn vertex(@builtin(vertex_index) index: u32, @builtin(instance_index) batch: u32) -> Corner {
    var corner: Corner;
    let nth = batch * QUADS_PER_BATCH + index / 4u;
    if nth >= status.visible {
        corner.position = vec4f(2.0, 2.0, 0.0, 1.0);
        return corner;
    }
    let splat = load_record(order[status.visible - 1u - nth]);
    let side = vec2f(vec2u(index, index >> 1u) & vec2u(1u)) * 2.0 - 1.0;
    // Only the rows on screen: far-off corners would cost precision in the clipper.
    let radius = sqrt(splat.reach);
    let y = clamp(splat.centre.y + side.y * radius / splat.down, -1.0, f32(frame.size.y) + 1.0);
    let rise = y - splat.centre.y;
    let x = splat.centre.x + (side.x * radius - splat.shear * rise) / splat.across;
    corner.position = vec4f((vec2f(x, y) / vec2f(frame.size) - 0.5) * vec2f(2.0, -2.0), 0.0, 1.0);
    corner.uv = vec2f(side.x * radius, rise * splat.down);
    corner.colour_and_reach = vec4f(splat.colour, splat.reach);
#if NEEDS_DEPTH
    corner.depth = splat.depth;
#endif
    return corner;
}

struct Layers {
    @location(0) colour: vec4f,
#if DEPTH
    @location(1) depth: vec4f,
#endif
}

@fragment
fn fragment(corner: Corner) -> Layers {
    let alpha = alpha_from(corner.colour_and_reach.w - dot(corner.uv, corner.uv));
    if alpha == 0.0 {
        discard;
    }
#if HOST_DEPTH
    if corner.depth > host_depth_at(vec2u(corner.position.xy)) {
        discard;
    }
#endif
    var layers: Layers;
    layers.colour = vec4f(corner.colour_and_reach.rgb, 1.0) * alpha;
#if DEPTH
    layers.depth = vec4f(corner.depth, 0.0, 0.0, 1.0) * alpha;
#endif
    return layers;
}
