// The colour output. Its fourth channel is alpha: the share of the pixel that the splats cover.

#import frame/frame
#import frame/srgb
#import frame/sums

#if BACKGROUND_IMAGE
// It holds an image for each view, or one image that all views share.
@bind_late var background_image: texture_2d<f32>;
#endif

// Returns the texel for a pixel whose blended colour and remaining transmittance are these.
fn finish_colour(blended: vec3f, transmittance: f32, texel: vec2u) -> vec4f {
#if BACKGROUND_IMAGE
    let background = textureLoad(background_image, texel % textureDimensions(background_image), 0).rgb;
#else
    let background = frame.background.rgb;
#endif
    let alpha = 1.0 - transmittance;
#if LINEAR_LIGHT
    var colour = srgb_from_linear(blended + transmittance * linear_from_srgb(background));
    if frame.alpha_mode != OVER_BACKGROUND {
        let straight = srgb_from_linear(blended * reciprocal_or_zero(alpha));
        colour = straight * select(alpha, 1.0, frame.alpha_mode == STRAIGHT_ALPHA);
    }
#else
    var colour = select(blended + transmittance * background, blended * reciprocal_or_zero(alpha), frame.alpha_mode == STRAIGHT_ALPHA);
#endif
    if BYTE_COLOUR {
        // Adapters differ in how they round to 8 bits, most of all through an sRGB curve.
        colour = round(saturate(colour) * 255.0) / 255.0;
    }
    return vec4f(select(saturate(colour), colour, HDR_COLOUR), max(saturate(alpha), frame.background.a));
}
