// Colour and alpha. Light is premultiplied colour, and the fraction of the background that gets through.

#import frame/frame

fn finish_colour(light: vec4f, pixel: vec2u) -> vec4f {
    let coverage = 1.0 - light.a;
    var colour = select(light.rgb + light.a * frame.background.rgb, light.rgb * per(coverage), frame.straight != 0u);
    if BYTES {
        colour = rounded_to_bytes(colour);
    }
    return vec4f(select(saturate(colour), colour, HDR), max(saturate(coverage), frame.background.a));
}

fn per(amount: f32) -> f32 {
    return select(0.0, 1.0 / amount, amount > 0.0);
}

// Adapters differ in how they round to 8 bits, most of all through an sRGB curve.
fn rounded_to_bytes(colour: vec3f) -> vec3f {
    return round(saturate(colour) * 255.0) / 255.0;
}
