// The parameters of one frame, as every stage sees them.

const PERSPECTIVE = 0u;
const ORTHOGRAPHIC = 1u;
const FISHEYE = 2u;

const CHUNK = 256u;  // slots that one workgroup projects; an instance starts a new chunk

struct Frame {
    chunks: u32,  // first, so that a PrefixSum can read it as its count
    footprints_at: u32,  // where the footprints start in slot_words, after the depths
    size: vec2u,
    focal: vec2f,
    centre: vec2f,
    least_slope: vec2f,  // x/z and y/z are clamped to these for the Jacobian
    most_slope: vec2f,
    near: f32,
    far: f32,
    projection: u32,
    max_degree: u32,
    sample_weight: f32,  // the weight that one count in the depth histogram stands for
    cell_shift: u32,  // log2 of a footprint cell's side in pixels
    pair_capacity: u32,
    pair_ceiling: u32,  // the most that the capacity may grow to
    spare_segments: u32,  // how many times in all the tiles' lists may be cut
    origin: vec2u,  // the viewport's corner in the target, or the pixel to pick
    background: vec4f,
    host_decode: vec4f,  // for a host's depth d, x + y |d - z| is 1 / depth, or depth if orthographic
}

@group(0) @binding(0) var<uniform> frame: Frame;
