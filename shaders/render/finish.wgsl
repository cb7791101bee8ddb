// Reading the blended layer, which is premultiplied and in the scene's own encoding.

#import render/frame

@group(0) @binding(1) var layer: texture_2d<f32>;
#if DEPTH
@group(0) @binding(2) var depth_layer: texture_2d<f32>;

fn expected_depth(pixel: vec2u, alpha: f32) -> f32 {
    return textureLoad(depth_layer, pixel, 0).r * per(alpha);
}
#endif

fn per(alpha: f32) -> f32 {
    return select(0.0, 1.0 / alpha, alpha > 0.0);
}

fn over_background(splats: vec4f) -> vec3f {
    return splats.rgb + (1.0 - splats.a) * frame.background.rgb;
}

// Adapters differ in how they round to 8 bits, most of all through an sRGB curve.
fn rounded_to_bytes(colour: vec3f) -> vec3f {
    return round(saturate(colour) * 255.0) / 255.0;
}
