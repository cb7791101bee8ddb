// The parameters of one frame, as every stage sees them.
// A frame may be a batch of views. Each has its own slots and instance rows, and their images are stacked.

const CHUNK = 256u;  // slots that one workgroup projects; an instance starts a new chunk

struct Frame {
    slots: u32,  // of all views; first, so that the sort can read it as its count
    max_degree: u32,
    size: vec2u,  // of one view
    near: f32,
    far: f32,
    origin: vec2u,  // the viewport's corner in the target, or the pixel to pick
    background: vec4f,  // its alpha is the least that the image may have
    occluder_decoding: vec3f,  // for a stored d, x + y |d - z| is 1 / depth, or depth if orthographic; y = 0: d is depth
    straight: u32,  // whether colour is divided by alpha, and not laid over the background
    cell_shift: u32,  // log2 of a footprint cell's side in pixels
    pair_capacity: u32,
    pair_ceiling: u32,  // the most that the capacity may grow to
    spare_segments: u32,  // how many times in all a view's lists may be cut
    views: u32,
    view_slots: u32,
    view_rows: u32,
    lens_fold: f32,  // from here, the Lens of camera/lens.py; unused unless DISTORTED
    lens_numerator: vec4f,
    lens_denominator: vec4f,
    lens_tangential: vec2f,
}

@bind var<uniform> frame: Frame;

fn view_of(slot: u32) -> u32 {
    var view = 0u;
    if frame.views > 1u {  // which spares a single view the division
        view = slot / frame.view_slots;
    }
    return view;
}

fn stacked(view: u32, pixel: vec2u) -> vec2u {
    return pixel + vec2u(0u, view * frame.size.y);
}

// An instance, as one view sees it.
struct Instance {
    to_camera: mat3x4f,  // its columns are the rows of the object-to-camera matrix
    intrinsics: vec4f,  // fx, fy, cx, cy
    crop_low: vec3f,
    blur: f32,
    crop_high: vec3f,
    degree: u32,
    tint: vec4f,
    kernel: u32,
    antialiased: u32,
    visible: u32,
}
