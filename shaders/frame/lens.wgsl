// The three projections: where a camera-space point lands, and the Jacobian there.

#import frame/frame

const JACOBIAN_MARGIN = 0.15;  // of the image, on each side; beyond it, a perspective Jacobian stops changing

struct ImagePoint {
    pixel: vec2f,
    x_row: vec3f,
    y_row: vec3f,
}

fn project_point(point: vec3f, intrinsics: vec4f) -> ImagePoint {
    var plane = point.xy;
    var x_row = vec3f(1.0, 0.0, 0.0);
    var y_row = vec3f(0.0, 1.0, 0.0);
    if PERSPECTIVE {
        let inverse_depth = 1.0 / point.z;
        plane *= inverse_depth;
        let margin = JACOBIAN_MARGIN * vec2f(frame.size);
        let bounds = (vec4f(-margin, vec2f(frame.size) + margin) - intrinsics.zwzw) / intrinsics.xyxy;
        let slope = clamp(plane, bounds.xy, bounds.zw);
        x_row = vec3f(1.0, 0.0, -slope.x) * inverse_depth;
        y_row = vec3f(0.0, 1.0, -slope.y) * inverse_depth;
    } else if FISHEYE {
        let radius = length(point.xy);
        let slope = radius / point.z;
        let outward = select(vec2f(1.0, 0.0), point.xy / radius, slope > 1e-12);
        // Near the axis, a driver's atan is too coarse to divide by the radius.
        let series = (1.0 - slope * slope * (1.0 / 3.0 - slope * slope / 5.0)) / point.z;
        let angle_per_radius = select(atan2(radius, point.z) / radius, series, slope < 0.1);
        plane *= angle_per_radius;
        let radial = vec3f(outward * point.z, -radius) / dot(point, point);
        let around = vec3f(-outward.y, outward.x, 0.0) * angle_per_radius;
        x_row = outward.x * radial - outward.y * around;
        y_row = outward.y * radial + outward.x * around;
    }
    return ImagePoint(intrinsics.xy * plane + intrinsics.zw, intrinsics.x * x_row, intrinsics.y * y_row);
}
