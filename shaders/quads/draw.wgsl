// Draws a quad for each visible splat, back to front. The raster units blend the quads into a layer for each output.
// A vertex is one corner of a quad, and a fragment is one splat at one pixel.

#import frame/kernel
#import frame/projected_buffer
#import frame/visible
#import quads/grouping
#if OCCLUDED
#import frame/occluder
#endif
#for BLENDED
#import outputs/$name
#endfor

@bind var<storage> visible: Visible;
@bind var<storage> sorted_slots: array<u32>;

struct Corner {
    @builtin(position) position: vec4f,
    @location(0) @interpolate(flat, either) colour_and_log_opacity: vec4f,
#if ONLY_ELLIPSES
#for BLENDED
    @location(1 + $nth) @interpolate(flat, either) $name: $value_type,
#endfor
    @location(8) uv: vec2f,
#else
    // The projected splat travels with the quad: a CPU would take several times as long to load it at every pixel.
    @location(2) @interpolate(flat, either) depth_and_reach: vec2f,
    @location(3) @interpolate(flat, either) normal: vec3f,
    @location(4) @interpolate(flat, either) kernel_and_view_top: vec2u,
    @location(5) @interpolate(flat, either) intrinsics: vec4f,
    @location(6) @interpolate(flat, either) centre_and_tilt: vec4f,
    @location(7) @interpolate(flat, either) factors: vec3f,
    @location(8) @interpolate(flat, either) kernel_data: vec2f,
#endif
#if OCCLUDED
    @location(9) @interpolate(flat, either) centre_depth: f32,
#endif
}

@vertex
fn vertex(@builtin(vertex_index) index: u32, @builtin(instance_index) group: u32) -> Corner {
    var corner: Corner;
    let quad = group * QUADS_PER_GROUP + index / 4u;
    if quad >= visible.count {
        corner.position = vec4f(2.0, 2.0, 0.0, 1.0);  // The last group's spare quads lie off screen.
        return corner;
    }
    let slot = sorted_slots[visible.count - 1u - quad];
    let splat = load_projected(slot);
    let side = vec2f(vec2u(index, index >> 1u) & vec2u(1u)) * 2.0 - 1.0;
#if ONLY_ELLIPSES
    let pixel = ellipse_corner(splat, side, vec2f(frame.size));
    corner.uv = uv_at(splat, pixel);
#for BLENDED
    corner.$name = ${name}_value(splat);
#endfor
#else
    var pixel = select(splat.pixel_box.xy, splat.pixel_box.zw + 1.0, side > vec2f(0.0));
    if crosses_seam(splat) {  // One quad must then cover both ends of the rows.
        pixel.x = max(side.x, 0.0) * f32(frame.size.x);
    }
    corner.depth_and_reach = vec2f(splat.depth, splat.depth_reach);
    corner.normal = splat.normal;
    corner.kernel_and_view_top = vec2u(splat.kernel, view_of(slot) * frame.size.y);
    corner.intrinsics = intrinsics_of(view_of(slot));
    corner.centre_and_tilt = vec4f(splat.centre, splat.tilt);
    corner.factors = vec3f(splat.u_per_x, splat.u_per_y, splat.v_per_y);
    corner.kernel_data = splat.kernel_data;
#endif
    let in_layer = (pixel + vec2f(texel_of(view_of(slot), vec2u(0u)))) / vec2f(frame.size * vec2u(1u, frame.views));
    corner.position = vec4f((in_layer - 0.5) * vec2f(2.0, -2.0), 0.0, 1.0);
    corner.colour_and_log_opacity = vec4f(splat.colour, splat.log_opacity);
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
    let alpha = alpha_from(power_at(corner.colour_and_log_opacity.w, corner.uv));
#else
    var splat = ProjectedSplat();
    splat.kernel = corner.kernel_and_view_top.x;
    splat.centre = corner.centre_and_tilt.xy;
    splat.tilt = corner.centre_and_tilt.zw;
    splat.u_per_x = corner.factors.x;
    splat.u_per_y = corner.factors.y;
    splat.v_per_y = corner.factors.z;
    splat.kernel_data = corner.kernel_data;
    splat.log_opacity = corner.colour_and_log_opacity.w;
    splat.depth = corner.depth_and_reach.x;
    splat.depth_reach = corner.depth_and_reach.y;
    splat.normal = corner.normal;
    let pixel = floor(corner.position.xy) + vec2f(0.5, 0.5 - f32(corner.kernel_and_view_top.y));
    let sample = sample_at(pixel, corner.intrinsics);
    let alpha = alpha_from(power_of(splat, sample));
#endif
    if alpha == 0.0 {
        discard;
    }
#if OCCLUDED
    if corner.centre_depth > occluder_depth_at(vec2u(corner.position.xy)) {
        discard;
    }
#endif
    var layers: Layers;
    layers.colour = vec4f(corner.colour_and_log_opacity.rgb, 1.0) * alpha;
#for BLENDED
#if ONLY_ELLIPSES
    layers.$name = vec4f(vec3f(corner.$name), 1.0) * alpha;
#else
    layers.$name = vec4f(vec3f(${name}_value(as_blended(splat, sample))), 1.0) * alpha;
#endif
#endfor
    return layers;
}
