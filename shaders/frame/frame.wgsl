// The parameters of one frame, which every stage can read.
//
// A frame may be a batch of views. Each view has its own slots and its own row for each instance, and the views'
// images lie one below the other in the same texture. A slot is the place of one splat of one instance in one view.

// Splats are culled and projected in clusters of this many slots. Each instance starts a new cluster.
const CLUSTER_SIZE = 256u;

// The values of Frame.alpha_mode.
const OVER_BACKGROUND = 0u;  // The colour is laid over the background.
const STRAIGHT_ALPHA = 1u;  // There is no background, and the colour is divided by alpha.
const PREMULTIPLIED_ALPHA = 2u;  // There is no background, and a later draw lays the image over the host's.

struct Frame {
    slots: u32,  // The slots of all views. It comes first, so that the sort can read it as its count.
    max_sh_degree: u32,
    size: vec2u,  // The size of one view in pixels.
    near: f32,
    far: f32,
    origin: vec2u,  // The viewport's corner in the host's target, or the pixel to pick.
    background: vec4f,  // Its alpha is the least alpha that the image may have.
    occluder_decoding: vec3f,  // See frame/occluder.wgsl.
    alpha_mode: u32,
    views: u32,
    slots_per_view: u32,
    instances_per_view: u32,
    // Only the tile rasterizer uses the next four.
    cell_shift: u32,  // The log2 of a cell's side in pixels.
    intersection_capacity: u32,  // How many tile intersections the buffers hold.
    max_intersection_capacity: u32,  // How many they may ever grow to hold.
    spare_segments: u32,  // How many cuts the tile lists of one view may have in all.
    // The lens's distortion; see lenses/distortion.wgsl. It comes last, and is sent only if there is any.
    lens_fold: f32,
    lens_numerator: vec4f,
    lens_denominator: vec4f,
    lens_tangential: vec2f,
}

@bind var<uniform> frame: Frame;

fn view_of(slot: u32) -> u32 {
    var view = 0u;
    // The test spares a single view the division.
    if frame.views > 1u {
        view = slot / frame.slots_per_view;
    }
    return view;
}

// Returns the texel that holds a view's pixel.
fn texel_of(view: u32, pixel: vec2u) -> vec2u {
    return pixel + vec2u(0u, view * frame.size.y);
}
