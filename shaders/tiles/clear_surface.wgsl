// Fills the images of the surface outputs with the value that means "no surface". A thread takes one texel.

#import common/invocation
#import frame/frame

#for SURFACE
@bind var ${name}_image: texture_storage_2d<$format, write>;
#endfor

const THREADS = 256u;

fn run(at: Invocation) {
    let index = at.group * THREADS + at.thread;
    let texel = vec2u(index % frame.size.x, index / frame.size.x);
    if texel.y < frame.size.y * frame.views {
#for SURFACE
        textureStore(${name}_image, texel, vec4<$scalar>($empty_value));
#endfor
    }
}
