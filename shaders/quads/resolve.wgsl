// Turns the layers that the quads were blended into, into the finished images.
// A workgroup takes a square of texels, and a thread takes one texel.

#import common/invocation
#import frame/finish

@bind var colour_layer: texture_2d<f32>;
#for BLENDED
@bind var ${name}_layer: texture_2d<f32>;
#endfor

const SIDE = 16u;
const THREADS = SIDE * SIDE;

fn run(at: Invocation) {
    let columns = ceil_div(frame.size.x, SIDE);
    let texel = vec2u(at.group % columns, at.group / columns) * SIDE + vec2u(at.thread % SIDE, at.thread / SIDE);
    let inside = min(texel, textureDimensions(colour_layer) - 1u);
    let colour = textureLoad(colour_layer, inside, 0);
    var sums: Sums;
    sums.colour = colour.rgb;
    sums.transmittance = 1.0 - colour.a;
#for BLENDED
    sums.$name = vec4f(textureLoad(${name}_layer, inside, 0).rgb, colour.a);
#endfor
    if texel.y == inside.y {
        finish_pixel(texel.y / frame.size.y, vec2u(texel.x, texel.y % frame.size.y), sums);
    }
}
