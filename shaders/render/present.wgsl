// Draws an image that the CPU method has made onto a host's target. The image is premultiplied and sRGB-encoded.
// With LINEAR_TARGET it is decoded to linear light.

#import frame/srgb

@bind var image: texture_2d<f32>;

struct Corner {
    @builtin(position) position: vec4f,
    @location(0) fraction: vec2f,  // Of the image's width and height.
}

// One triangle covers the viewport.
@vertex
fn vertex(@builtin(vertex_index) index: u32) -> Corner {
    let fraction = 2.0 * vec2f(vec2u(index, index >> 1u) & vec2u(1u));
    return Corner(vec4f((fraction - 0.5) * vec2f(2.0, -2.0), 0.0, 1.0), fraction);
}

@fragment
fn fragment(corner: Corner) -> @location(0) vec4f {
    let splats = textureLoad(image, vec2u(corner.fraction * vec2f(textureDimensions(image))), 0);
    if LINEAR_TARGET && splats.a > 0.0 {
        return vec4f(linear_from_srgb(splats.rgb / splats.a) * splats.a, splats.a);
    }
    return splats;
}
