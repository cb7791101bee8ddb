// Copies a texture to the canvas: the picture of the scene, or a box of text.
// The viewport has the texture's size, so each fragment takes exactly one texel.

@group(0) @binding(0) var picture: texture_2d<f32>;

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
    let texel = vec2<i32>(corner.fraction * vec2<f32>(textureDimensions(picture)));
    return textureLoad(picture, texel, 0);
}
