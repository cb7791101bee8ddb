// The three projections: where a camera-space point lands, and the Jacobian there.

#import render/frame

struct Landing {
    pixel: vec2f,
    x_row: vec3f,
    y_row: vec3f,
}

fn land(point: vec3f) -> Landing {
    var plane = point.xy;
    var x_row = vec3f(1.0, 0.0, 0.0);
    var y_row = vec3f(0.0, 1.0, 0.0);
    if frame.projection == PERSPECTIVE {
        let inverse_depth = 1.0 / point.z;
        plane *= inverse_depth;
        let slope = clamp(plane, frame.least_slope, frame.most_slope);
        x_row = vec3f(1.0, 0.0, -slope.x) * inverse_depth;
        y_row = vec3f(0.0, 1.0, -slope.y) * inverse_depth;
    } else if frame.projection == FISHEYE {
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
    return Landing(frame.focal * plane + frame.centre, frame.focal.x * x_row, frame.focal.y * y_row);
}
