// Copies a texture to the canvas: the picture of the scene, or a box of text.
// Each fragment takes exactly one texel, unless the texture is smaller than the viewport and is stretched.

@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var smoothing: sampler;

struct Corner {
    @builtin(position) position: vec4<f32>,
    @location(0) fraction: vec2<f32>,
}

// The three vertices make one triangle that covers the viewport.
@vertex
fn vertex(@builtin(vertex_index) index: u32) -> Corner {
    let fraction = 2.0 * vec2<f32>(f32(index & 1u), f32(index >> 1u));
    return Corner(vec4<f32>(2.0 * fraction.x - 1.0, 1.0 - 2.0 * fraction.y, 0.0, 1.0), fraction);
}

@fragment
fn fragment(corner: Corner) -> @location(0) vec4<f32> {
    return textureSampleLevel(picture, smoothing, corner.fraction, 0.0);
}
