// The parameters of one frame, as every stage sees them.

const CHUNK = 256u;  // slots that one workgroup projects; an instance starts a new chunk

struct Frame {
    slots: u32,  // first, so that the sort can read it as its count
    max_degree: u32,
    size: vec2u,
    near: f32,
    far: f32,
    origin: vec2u,  // the viewport's corner in the target, or the pixel to pick
    background: vec4f,  // its alpha is the least that the image may have
    occluder_decoding: vec3f,  // for a stored d, x + y |d - z| is 1 / depth, or depth if orthographic
    straight: u32,  // whether colour is divided by alpha, and not laid over the background
    cell_shift: u32,  // log2 of a footprint cell's side in pixels
    pair_capacity: u32,
    pair_ceiling: u32,  // the most that the capacity may grow to
    spare_segments: u32,  // how many times in all the tiles' lists may be cut
}

@bind var<uniform> frame: Frame;

// An instance, as the camera sees it.
struct Instance {
    to_camera: mat3x4f,  // its columns are the rows of the object-to-camera matrix
    intrinsics: vec4f,  // fx, fy, cx, cy
    crop_low: vec3f,
    blur: f32,
    crop_high: vec3f,
    degree: u32,
    antialiased: u32,
    visible: u32,
}
