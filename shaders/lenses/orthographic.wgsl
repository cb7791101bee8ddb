// The lens whose rays are parallel. lenses/lens.wgsl says what each function is for.

const BENDS_LINES = false;
const MAX_RAY_SLOPE = 0.0;

fn project_point(point: vec3f, intrinsics: vec4f) -> ImagePoint {
    return in_pixels(ImagePoint(point.xy, vec3f(1.0, 0.0, 0.0), vec3f(0.0, 1.0, 0.0)), intrinsics);
}

fn sample_at(pixel: vec2f, intrinsics: vec4f) -> Sample {
    return Sample(pixel, pixel, vec3f(0.0, 0.0, 1.0), true);
}

fn is_box_out_of_view(centre: vec3f, reach: vec3f, intrinsics: vec4f, margin: f32) -> bool {
    let half_size = 0.5 * vec2f(frame.size);
    let beyond_sides = abs(intrinsics.xy * centre.xy + (intrinsics.zw - half_size)) - (half_size + margin);
    return any(beyond_sides > intrinsics.xy * reach.xy) | is_outside_depth_range(centre, reach);
}
