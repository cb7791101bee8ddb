// The equidistant fisheye, with OpenCV's distortion: a point lands as far from the centre as its angle from the axis.
// lenses/lens.wgsl says what each function is for.

#import lenses/radial

const BENDS_LINES = true;
const MAX_RAY_SLOPE = 1e4;

fn project_point(point: vec3f, intrinsics: vec4f) -> ImagePoint {
    let radius = length(point.xy);
    let slope = radius / point.z;
    let outward = select(vec2f(1.0, 0.0), point.xy / radius, slope > 1e-12);
    // Near the axis, a driver's atan is too coarse to divide by the radius, so a series takes its place.
    let series = (1.0 - slope * slope * (1.0 / 3.0 - slope * slope / 5.0)) / point.z;
    let angle_per_radius = select(atan2(radius, point.z) / radius, series, slope < 0.1);
    let plane = point.xy * angle_per_radius;
    let radial = vec3f(outward * point.z, -radius) / dot(point, point);
    let tangential = vec3f(-outward.y, outward.x, 0.0) * angle_per_radius;
    let seen = ImagePoint(plane, outward.x * radial - outward.y * tangential, outward.y * radial + outward.x * tangential);
    return in_pixels(distort_with_jacobian(seen, plane), intrinsics);
}

fn sample_at(pixel: vec2f, intrinsics: vec4f) -> Sample {
    let plane = undistort((pixel - intrinsics.zw) / intrinsics.xy);
    let angle = max(length(plane.point), 1e-20);
    if WIDE_LENS {
        let is_in_circle = plane.found && angle <= PI;
        // Near the axis, a driver's sin is too coarse to divide by the angle, so a series takes its place.
        let sinc = select(sin(angle) / angle, 1.0 - angle * angle * (1.0 / 6.0 - angle * angle / 120.0), angle < 0.1);
        return Sample(pixel, pixel, select(vec3f(0.0), vec3f(plane.point * sinc, cos(angle)), is_in_circle), is_in_circle);
    }
    let has_ray = plane.found && angle < 1.57;
    // Near the axis, a driver's tan is too coarse to divide by the angle, so a series takes its place.
    let series = 1.0 + angle * angle * (1.0 / 3.0 + angle * angle * 2.0 / 15.0);
    let slope = plane.point * select(tan(angle) / angle, series, angle < 0.1);
    return Sample(pixel, select(pixel, slope * intrinsics.xy + intrinsics.zw, has_ray), vec3f(slope, 1.0), has_ray);
}

fn box_of_angles(longitudes: vec2f, latitudes: vec2f, intrinsics: vec4f) -> vec4f {
    return box_of_ring_sector(longitudes, 0.5 * PI - latitudes.yx, intrinsics);
}

fn is_box_out_of_view(centre: vec3f, reach: vec3f, intrinsics: vec4f, margin: f32) -> bool {
    return is_outside_depth_range(centre, reach);
}
