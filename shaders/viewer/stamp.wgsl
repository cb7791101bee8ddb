// Puts a picture on the canvas: the scene, or a box of text.
// In: a texture, and a viewport of the same size. Out: its texels, one to a pixel.

@group(0) @binding(0) var picture: texture_2d<f32>;

struct Corner {
    @builtin(position) position: vec4<f32>,
    @location(0) fraction: vec2<f32>,
}

// One triangle that covers the viewport.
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
