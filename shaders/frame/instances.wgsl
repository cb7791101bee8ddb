// The table of instances. It has a row for each instance in each view, because a row includes the view's camera.

#import frame/frame

// The value of hidden_start or selected_start for an instance that has no such mask.
const NO_MASK = 4294967295u;

struct Instance {
    to_camera: mat3x4f,  // Its columns are the rows of the object-to-camera matrix.
    intrinsics: vec4f,  // fx, fy, cx, cy
    crop_low: vec3f,
    blur: f32,
    crop_high: vec3f,
    sh_degree: u32,
    tint: vec4f,
    kernel: u32,
    antialiased: u32,
    visible: u32,
    linear_light: u32,  // Whether its colours are linear light, rather than sRGB.
    time: f32,  // The moment at which moving splats are drawn.
    hidden_start: u32,  // The first word of each mask; see streams/masks.wgsl.
    selected_start: u32,
}

@bind var<storage> instances: array<Instance>;

fn instance_in(view: u32, number: u32) -> Instance {
    return instances[view * frame.instances_per_view + number];
}

fn intrinsics_of(view: u32) -> vec4f {
    return instances[view * frame.instances_per_view].intrinsics;
}
