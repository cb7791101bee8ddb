// Turn the layer into finished images: colour over the background or straight, the splats' coverage, and depth.

#import common/invocation
#import render/finish

#if FLOATS
@group(0) @binding(3) var image: texture_storage_2d<rgba32float, write>;
#else
@group(0) @binding(3) var image: texture_storage_2d<rgba8unorm, write>;
#endif
#if DEPTH
@group(0) @binding(4) var depth_image: texture_storage_2d<r32float, write>;
#endif

@compute @workgroup_size(SIDE * SIDE)
fn main(at: Invocation) {
    let columns = ceil_div(frame.size.x, SIDE);
    let square = vec2u(group_index(at) % columns, group_index(at) / columns);
    let pixel = square * SIDE + vec2u(at.thread % SIDE, at.thread / SIDE);
    if any(pixel >= frame.size) {
        return;
    }
    let splats = textureLoad(layer, pixel, 0);
    let colour = select(splats.rgb * per(splats.a), over_background(splats), frame.background.a > 0.0);
    let result = vec4f(select(rounded_to_bytes(colour), colour, FLOATS), select(splats.a, 1.0, OPAQUE));
    textureStore(image, frame.origin + pixel, saturate(result));
#if DEPTH
    textureStore(depth_image, pixel, vec4f(expected_depth(pixel, splats.a)));
#endif
}
