// Put the layer on a host's target.

#import render/finish

#if DEPTH
#import render/status
#import render/depth_key

@group(0) @binding(3) var<storage> status: Status;
@group(0) @binding(4) var<storage> bands: array<Band, BANDS>;

// Near is warm and far is cool. The sort keys already spread the depths in view evenly.
fn depth_colour(depth: f32) -> vec3f {
    let ordered = clamp(ordered_depth(depth), status.nearest, status.farthest);
    let part = f32(key_in(bands[ordered >> BAND_SHIFT], ordered)) / f32(1u << KEY_BITS);
    let warm = mix(vec3f(0.99, 0.91, 0.35), vec3f(0.80, 0.27, 0.42), saturate(2.0 * part));
    return mix(warm, vec3f(0.10, 0.12, 0.50), saturate(2.0 * part - 1.0));
}
#endif

#if USED_TILES
#import render/segments

@group(0) @binding(5) var<storage> tile_plans: array<TilePlan>;

// Two triangles for each tile that has splats: a GPU built for compute fills pixels slowly.
@vertex
fn vertex(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
    let corner = (vec2u(0x32u, 0x2cu) >> vec2u(index % 6u)) & vec2u(1u);
    let pixel = (tile_at(index / 6u) + corner * u32(tile_plans[index / 6u].segments > 0u)) * TILE;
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
    var splats = textureLoad(layer, pixel, 0);
#if DEPTH
    splats = vec4f(depth_colour(expected_depth(pixel, splats.a)), 1.0) * splats.a;
#endif
    if BACKGROUND {
        let colour = select(over_background(splats), rounded_to_bytes(over_background(splats)), BYTES);
        return vec4f(select(colour, linear_light(colour), LINEAR), 1.0);
    }
    return vec4f(select(splats.rgb, linear_light(splats.rgb * per(splats.a)) * splats.a, LINEAR), splats.a);
}
