// In: the finished image, premultiplied and in the scene's own encoding. Out: the host's target.

#import outputs/colour

@bind var colour_image: texture_2d<f32>;
#for SHOWN
#import outputs/$name
@bind var ${name}_image: texture_2d<$scalar>;
#endfor

#if USED_TILES
#import frame/plans

@bind var<storage> tile_plans: array<TilePlan>;

// Two triangles for each tile that has splats: a GPU built for compute fills pixels slowly.
@vertex
fn vertex(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
    let corner = (vec2u(0x32u, 0x2cu) >> vec2u(index % 6u)) & vec2u(1u);
    let pixel = (tile_at(index / 6u) + corner * u32(tile_plans[index / 6u].length > 0u)) * TILE;
    return vec4f((vec2f(min(pixel, frame.size)) / vec2f(frame.size) - 0.5) * vec2f(2.0, -2.0), 0.0, 1.0);
}
#else
@vertex
fn vertex(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
    return vec4f(vec2f(vec2u(index, index >> 1u) & vec2u(1u)) * 4.0 - 1.0, 0.0, 1.0);
}
#endif

fn linear_light(encoded: vec3f) -> vec3f {
    return select(pow((encoded + 0.055) / 1.055, vec3f(2.4)), encoded / 12.92, encoded <= vec3f(0.04045));
}

@fragment
fn fragment(@builtin(position) position: vec4f) -> @location(0) vec4f {
    let pixel = vec2u(position.xy) - frame.origin;
    var splats = textureLoad(colour_image, pixel, 0);
#for SHOWN
    splats = finish_colour(vec4f(show_$name(textureLoad(${name}_image, pixel, 0)) * splats.a, 1.0 - splats.a), pixel);
#endfor
    let alpha = select(1.0, splats.a, OVER);
    return vec4f(select(splats.rgb, linear_light(splats.rgb * per(alpha)) * alpha, LINEAR), alpha);
}
