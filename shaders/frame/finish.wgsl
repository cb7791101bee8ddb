// From a pixel's blended sums to its texel in each output's image.

#import frame/sums
#import outputs/colour

@bind_late var colour_image: texture_storage_2d<$COLOUR_FORMAT, write>;
#for BLENDED
#import outputs/$name
@bind var ${name}_image: texture_storage_2d<$format, write>;
#endfor

fn finish_pixel(view: u32, pixel: vec2u, sums: Sums) {
    if any(pixel >= frame.size) {
        return;
    }
    let texel = stacked(view, pixel);
    textureStore(colour_image, texel + frame.origin * u32(DIRECT), finish_colour(sums.light, texel));
#for BLENDED
    textureStore(${name}_image, texel, finish_$name(sums.$name));
#endfor
}
