// From a pixel's blended sums to its texel in each output's image.

#import outputs/colour

struct Sums {
    light: vec4f,
#for BLENDED
    $name: vec4f,  // the weighted sum of its values, and the sum of the weights
#endfor
}

@bind_late var colour_image: texture_storage_2d<$COLOUR_FORMAT, write>;
#for BLENDED
#import outputs/$name
@bind var ${name}_image: texture_storage_2d<$format, write>;
#endfor

fn finish_pixel(pixel: vec2u, sums: Sums) {
    if any(pixel >= frame.size) {
        return;
    }
    textureStore(colour_image, pixel + frame.origin * u32(DIRECT), finish_colour(sums.light, pixel));
#for BLENDED
    textureStore(${name}_image, pixel, finish_$name(sums.$name));
#endfor
}
