// Where blend and merge leave their pixels.

#import render/segments

@group(0) @binding(10) var<storage, read_write> sheets: array<vec2u>;
@group(0) @binding(11) var<storage, read_write> shade: array<atomic<u32>>;
@group(0) @binding(12) var layer: texture_storage_2d<rgba16float, write>;
#if DEPTH
@group(0) @binding(13) var<storage, read_write> depth_sheets: array<f32>;
@group(0) @binding(14) var depth_layer: texture_storage_2d<r32float, write>;
#endif

fn finish_pixel(pixel: vec2u, light: vec4f, weighted_depth: f32) {
    if all(pixel < frame.size) {
        textureStore(layer, pixel, vec4f(light.rgb, 1.0 - light.a));
#if DEPTH
        textureStore(depth_layer, pixel, vec4f(weighted_depth));
#endif
    }
}
