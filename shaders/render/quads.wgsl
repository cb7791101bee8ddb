// In: the sorted splats. Out: the layers, with a quad for each splat blended into them, back to front.
// One instance is a batch of quads: instances of four vertices would leave the GPU mostly idle.

#import frame/counts
#import frame/records
#import kernels/ellipse
#if OCCLUDED
#import frame/occluder
#endif
#import outputs/colour
#for BLENDED
#import outputs/$name
#endfor

@bind var<storage> visible: Visible;
@bind var<storage> order: array<u32>;

struct Corner {
    @builtin(position) position: vec4f,
    @location(0) @interpolate(flat, either) colour_and_peak: vec4f,
#for BLENDED
    @location(1 + $nth) @interpolate(flat, either) $name: $kind,
#endfor
    @location(8) uv: vec2f,
#if OCCLUDED
    @location(9) @interpolate(flat, either) centre_depth: f32,
#endif
}

@vertex
fn vertex(@builtin(vertex_index) index: u32, @builtin(instance_index) batch: u32) -> Corner {
    var corner: Corner;
    let nth = batch * QUADS_PER_BATCH + index / 4u;
    if nth >= visible.count {
        corner.position = vec4f(2.0, 2.0, 0.0, 1.0);
        return corner;
    }
    let splat = load_record(order[visible.count - 1u - nth]);
    let side = vec2f(vec2u(index, index >> 1u) & vec2u(1u)) * 2.0 - 1.0;
    let pixel = ellipse_corner(splat, side, vec2f(frame.size));
    corner.position = vec4f((pixel / vec2f(frame.size) - 0.5) * vec2f(2.0, -2.0), 0.0, 1.0);
    corner.uv = uv_at(splat, pixel);
    corner.colour_and_peak = vec4f(splat.colour, splat.peak);
#for BLENDED
    corner.$name = ${name}_of(splat);
#endfor
#if OCCLUDED
    corner.centre_depth = splat.depth;
#endif
    return corner;
}

struct Layers {
    @location(0) colour: vec4f,
#for BLENDED
    @location(1 + $nth) $name: vec4f,
#endfor
}

@fragment
fn fragment(corner: Corner) -> Layers {
    let alpha = alpha_from(power_at(corner.colour_and_peak.w, corner.uv));
    if alpha == 0.0 {
        discard;
    }
#if OCCLUDED
    if corner.centre_depth > occluder_at(vec2u(corner.position.xy)) {
        discard;
    }
#endif
    var layers: Layers;
    layers.colour = vec4f(corner.colour_and_peak.rgb, 1.0) * alpha;
#for BLENDED
    layers.$name = vec4f(vec3f(corner.$name), 1.0) * alpha;
#endfor
    return layers;
}
