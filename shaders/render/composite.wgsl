// Put the finished layer, premultiplied and in the scene's own encoding, on the target.

#import render/frame
#import render/status
#import render/depth_key

@group(0) @binding(1) var layer: texture_2d<f32>;
#if DEPTH
@group(0) @binding(2) var depth_layer: texture_2d<f32>;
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

@vertex
fn vertex(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
    return vec4f(vec2f(vec2u(index, index >> 1u) & vec2u(1u)) * 4.0 - 1.0, 0.0, 1.0);
}

fn linear_light(encoded: vec3f) -> vec3f {
    return select(pow((encoded + 0.055) / 1.055, vec3f(2.4)), encoded / 12.92, encoded <= vec3f(0.04045));
}

struct Targets {
#if FLOAT_BITS
    @location(0) colour: vec4u,
#else
    @location(0) colour: vec4f,
#endif
#if DEPTH_TARGET
    @location(1) depth: u32,
#endif
}

@fragment
fn fragment(@builtin(position) position: vec4f) -> Targets {
    var targets: Targets;
    let pixel = vec2u(position.xy) - frame.origin;
    let splats = textureLoad(layer, pixel, 0);
    var colour = splats.rgb;
    let per_alpha = select(0.0, 1.0 / splats.a, splats.a > 0.0);
#if DEPTH
    let depth = textureLoad(depth_layer, pixel, 0).r * per_alpha * select(1.0, status.depth_unit, DEPTH_IN_UNITS);
#if DEPTH_TARGET
    targets.depth = bitcast<u32>(depth);
#else
    colour = depth_colour(depth) * splats.a;
#endif
#endif
    if BACKGROUND {
        colour += (1.0 - splats.a) * frame.background.rgb;
        if ROUND_TO_BYTES {
            colour = round(saturate(colour) * 255.0) / 255.0;
        }
        if LINEAR {
            colour = linear_light(colour);
        }
    } else if CAPTURE {
        colour *= per_alpha;
    } else if LINEAR {
        colour = linear_light(colour * per_alpha) * splats.a;
    }
#if FLOAT_BITS
    targets.colour = bitcast<vec4u>(saturate(vec4f(colour, splats.a)));
#else
    targets.colour = vec4f(colour, select(splats.a, 1.0, BACKGROUND && !CAPTURE));
#endif
    return targets;
}
