// The pinhole lens, with OpenCV's distortion. lenses/lens.wgsl says what each function is for.

#import lenses/radial

const BENDS_LINES = DISTORTED;
const MAX_RAY_SLOPE = 16.0;
// As in the trainers, the Jacobian stops changing beyond this fraction of the image's size, on each side.
const JACOBIAN_MARGIN = 0.15;

fn project_point(point: vec3f, intrinsics: vec4f) -> ImagePoint {
    let inverse_depth = 1.0 / point.z;
    let plane = point.xy * inverse_depth;
    let margin = JACOBIAN_MARGIN * vec2f(frame.size);
    let bounds = (vec4f(-margin, vec2f(frame.size) + margin) - intrinsics.zwzw) / intrinsics.xyxy;
    let distorted = distort(plane);
    let clamped = clamp(distorted.point, bounds.xy, bounds.zw);
    let slope = select(clamped / distorted.gain, plane, vec2(DISTORTED) & (clamped == distorted.point));
    let seen = ImagePoint(plane, vec3f(1.0, 0.0, -slope.x) * inverse_depth, vec3f(0.0, 1.0, -slope.y) * inverse_depth);
    return in_pixels(distort_with_jacobian(seen, slope), intrinsics);
}

fn sample_at(pixel: vec2f, intrinsics: vec4f) -> Sample {
    if !DISTORTED {
        return Sample(pixel, pixel, vec3f((pixel - intrinsics.zw) / intrinsics.xy, 1.0), true);
    }
    let plane = undistort((pixel - intrinsics.zw) / intrinsics.xy);
    let slope = select(vec2f(0.0), plane.point, plane.found);
    return Sample(pixel, select(pixel, slope * intrinsics.xy + intrinsics.zw, plane.found), vec3f(slope, 1.0), plane.found);
}

fn box_of_angles(longitudes: vec2f, latitudes: vec2f, intrinsics: vec4f) -> vec4f {
    // A ray at nearly a right angle to the axis, or more, lands far outside any image.
    let radii = select(cos(latitudes.yx) / sin(latitudes.yx), vec2f(1e6), latitudes.yx < vec2f(1e-3));
    return box_of_ring_sector(longitudes, max(radii, vec2f(0.0)), intrinsics);
}

// Distortion bends the sides of the view, so they then cull nothing.
fn is_box_out_of_view(centre: vec3f, reach: vec3f, intrinsics: vec4f, margin: f32) -> bool {
    // Distances from the sides are in pixels times depth.
    let half_size = 0.5 * vec2f(frame.size);
    let off_centre = intrinsics.zw - half_size;
    let sides = half_size + margin;
    let steepest = sides + abs(off_centre) + 2.0 * JACOBIAN_MARGIN * half_size;
    let beyond_sides = abs(intrinsics.xy * centre.xy + off_centre * centre.z) - sides * centre.z;
    let is_beside = any(beyond_sides > intrinsics.xy * reach.xy + steepest * reach.z);
    return (is_beside & !DISTORTED) | is_outside_depth_range(centre, reach);
}
