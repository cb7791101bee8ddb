// Draws the finished image onto a host's target that a compute shader cannot write.
// The image is premultiplied and sRGB-encoded. With SHOWN, another output is drawn as colours in its place.
// With OVER_TARGET it is blended over what the target holds, and with LINEAR_TARGET it is decoded to linear light.

#import outputs/colour

@bind var colour_image: texture_2d<f32>;
#for SHOWN
#import outputs/$name
@bind var ${name}_image: texture_2d<$scalar>;
#endfor

#if COVERAGE_HOOK
// The rasterizer knows which parts of the image are empty, and its vertex shader leaves them out.
#import $COVERAGE_HOOK
#else
// One triangle covers the viewport.
@vertex
fn vertex(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
    return vec4f(vec2f(vec2u(index, index >> 1u) & vec2u(1u)) * 4.0 - 1.0, 0.0, 1.0);
}
#endif

@fragment
fn fragment(@builtin(position) position: vec4f) -> @location(0) vec4f {
    let pixel = vec2u(position.xy) - frame.origin;
    var splats = textureLoad(colour_image, pixel, 0);
#for SHOWN
    splats = finish_colour(show_$name(textureLoad(${name}_image, pixel, 0)) * splats.a, 1.0 - splats.a, pixel);
#endfor
    let alpha = select(1.0, splats.a, OVER_TARGET);
    let linear = linear_from_srgb(splats.rgb * reciprocal_or_zero(alpha)) * alpha;
    return vec4f(select(splats.rgb, linear, LINEAR_TARGET), alpha);
}
