// The lens of 360° panoramas: a point lands at its longitude and latitude. lenses/lens.wgsl says what each part is for.

const POLAR_AXES = mat3x3f(vec3f(0.0, 0.0, 1.0), vec3f(1.0, 0.0, 0.0), vec3f(0.0, 1.0, 0.0));

fn sample_at(pixel: vec2f, intrinsics: vec4f) -> Sample {
    let angles = (pixel - intrinsics.zw) / intrinsics.xy;
    let level = cos(angles.y);
    return Sample(pixel, pixel, vec3f(level * sin(angles.x), sin(angles.y), level * cos(angles.x)), true);
}

fn box_of_angles(longitudes: vec2f, latitudes: vec2f, intrinsics: vec4f) -> vec4f {
    return vec4f(longitudes.x, latitudes.x, longitudes.y, latitudes.y) * intrinsics.xyxy + intrinsics.zwzw;
}

fn is_box_out_of_view(centre: vec3f, reach: vec3f, intrinsics: vec4f, margin: f32) -> bool {
    return is_outside_depth_range(centre, reach);
}
