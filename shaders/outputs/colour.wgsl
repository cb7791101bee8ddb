// Colour and alpha. Light is premultiplied colour, and the fraction of the background that gets through.

#import frame/frame
#import frame/sums

#if PICTURE
@bind_late var picture: texture_2d<f32>;  // for each view, or one for all
#endif

fn finish_colour(light: vec4f, texel: vec2u) -> vec4f {
#if PICTURE
    let background = textureLoad(picture, texel % textureDimensions(picture), 0).rgb;
#else
    let background = frame.background.rgb;
#endif
    let coverage = 1.0 - light.a;
    var colour = select(light.rgb + light.a * background, light.rgb * per(coverage), frame.straight != 0u);
    if BYTES {
        colour = rounded_to_bytes(colour);
    }
    return vec4f(select(saturate(colour), colour, HDR), max(saturate(coverage), frame.background.a));
}

// Adapters differ in how they round to 8 bits, most of all through an sRGB curve.
fn rounded_to_bytes(colour: vec3f) -> vec3f {
    return round(saturate(colour) * 255.0) / 255.0;
}
