// In: the sorted splats. Out: the layers, with a quad for each splat blended into them, back to front.
// One instance is a batch of quads: instances of four vertices would leave the GPU mostly idle.

#import frame/counts
#import frame/records
#import frame/kernel
#if OCCLUDED
#import frame/occluder
#endif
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
#if ONLY_ELLIPSES
    @location(8) uv: vec2f,
#else
    // The record travels with the quad: a CPU would take several times as long to load it at every pixel.
    @location(4) @interpolate(flat, either) kernel_and_top: vec2u,  // and its view's first row
    @location(5) @interpolate(flat, either) intrinsics: vec4f,
    @location(6) @interpolate(flat, either) centre_and_tilt: vec4f,
    @location(7) @interpolate(flat, either) factors: vec3f,
    @location(8) @interpolate(flat, either) extra: vec2f,
#endif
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
    let slot = order[visible.count - 1u - nth];
    let splat = load_record(slot);
    let side = vec2f(vec2u(index, index >> 1u) & vec2u(1u)) * 2.0 - 1.0;
#if ONLY_ELLIPSES
    let pixel = ellipse_corner(splat, side, vec2f(frame.size));
    corner.uv = uv_at(splat, pixel);
#else
    let pixel = select(splat.box.xy, splat.box.zw + 1.0, side > vec2f(0.0));
    corner.kernel_and_top = vec2u(splat.kernel, view_of(slot) * frame.size.y);
    corner.intrinsics = intrinsics_of(view_of(slot));
    corner.centre_and_tilt = vec4f(splat.centre, splat.tilt);
    corner.factors = vec3f(splat.across, splat.shear, splat.down);
    corner.extra = splat.extra;
#endif
    let in_image = (pixel + vec2f(stacked(view_of(slot), vec2u(0u)))) / vec2f(frame.size * vec2u(1u, frame.views));
    corner.position = vec4f((in_image - 0.5) * vec2f(2.0, -2.0), 0.0, 1.0);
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
#if ONLY_ELLIPSES
    let alpha = alpha_from(power_at(corner.colour_and_peak.w, corner.uv));
#else
    var splat = Record();
    splat.kernel = corner.kernel_and_top.x;
    splat.centre = corner.centre_and_tilt.xy;
    splat.tilt = corner.centre_and_tilt.zw;
    splat.across = corner.factors.x;
    splat.shear = corner.factors.y;
    splat.down = corner.factors.z;
    splat.extra = corner.extra;
    splat.peak = corner.colour_and_peak.w;
    let pixel = floor(corner.position.xy) + vec2f(0.5, 0.5 - f32(corner.kernel_and_top.y));
    let alpha = alpha_from(power_of(splat, sample_at(pixel, corner.intrinsics)));
#endif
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
