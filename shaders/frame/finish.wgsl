// Turns a pixel's sums into its texel in the image of each blended output. Every rasterizer ends with this.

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
    let texel = texel_of(view, pixel);
    let viewport_corner = select(vec2u(0u), frame.origin, WRITES_HOST_TARGET);
    textureStore(colour_image, texel + viewport_corner, finish_colour(sums.colour, sums.transmittance, texel));
#for BLENDED
    textureStore(${name}_image, texel, finish_$name(sums.$name));
#endfor
}
