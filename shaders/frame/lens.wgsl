// The three projections and OpenCV's distortion: where a camera-space point lands, with the Jacobian there,
// and which ray lands on a pixel. camera/lens.py is the twin of the distortion.

#import frame/frame
#import frame/gaussian

const JACOBIAN_MARGIN = 0.15;  // of the image, on each side; beyond it, a perspective Jacobian stops changing
const NEWTON_STEPS = 10u;
const WARPED = DISTORTED || FISHEYE;  // straight lines bend

struct Distorted {
    point: vec2f,
    gain: f32,
    jacobian: mat2x2f,  // symmetric
}

fn distort(plane: vec2f) -> Distorted {
    if !DISTORTED {
        return Distorted(plane, 1.0, mat2x2f(1.0, 0.0, 0.0, 1.0));
    }
    let beyond = max(length(plane) / frame.lens_fold, 1.0);
    let p = plane / beyond;
    let s = min(dot(p, p), 1e6);
    let powers = vec4f(1.0, s, s * s, s * s * s);
    let bottom = 1.0 + s * dot(frame.lens_denominator, powers);
    let gain = (1.0 + s * dot(frame.lens_numerator, powers)) / bottom;
    let growth = dot(frame.lens_numerator - gain * frame.lens_denominator, powers * vec4f(1.0, 2.0, 3.0, 4.0)) / bottom;
    let skew = frame.lens_tangential.yx;
    let scale = gain + 2.0 * dot(p, skew);
    let along = 2.0 * (growth * p + skew);
    let jacobian = mat2x2f(
        vec2f(scale, 0.0) + p * along.x + 2.0 * skew * p.x,
        vec2f(0.0, scale) + p * along.y + 2.0 * skew * p.y,
    );
    return Distorted((p * scale + skew * s) * beyond, gain, jacobian);
}

fn sample_at(pixel: vec2f, intrinsics: vec4f) -> Sample {
    if !WARPED {
        return Sample(pixel, pixel, true);
    }
    let wanted = (pixel - intrinsics.zw) / intrinsics.xy;
    var plane = select(wanted, vec2f(0.0), DISTORTED);
    for (var step = 0u; step < NEWTON_STEPS && DISTORTED; step++) {
        let here = distort(plane);
        let j = here.jacobian;
        plane += mat2x2f(j[1].y, -j[0].y, -j[1].x, j[0].x) * (wanted - here.point) / determinant(j);
        plane /= max(length(plane) / (0.999 * frame.lens_fold), 1.0);
    }
    var has_ray = are_tame(plane.xyxy) && distance(distort(plane).point, wanted) < 1e-4;
    if FISHEYE {
        let angle = max(length(plane), 1e-20);
        has_ray = has_ray && angle < 1.57;
        // Near the axis, a driver's tan is too coarse to divide by the angle.
        plane *= select(tan(angle) / angle, 1.0 + angle * angle * (1.0 / 3.0 + angle * angle * 2.0 / 15.0), angle < 0.1);
    }
    return Sample(pixel, select(pixel, plane * intrinsics.xy + intrinsics.zw, has_ray), has_ray);
}

struct ImagePoint {
    pixel: vec2f,
    x_row: vec3f,
    y_row: vec3f,
}

fn project_point(point: vec3f, intrinsics: vec4f) -> ImagePoint {
    var plane = point.xy;
    var x_row = vec3f(1.0, 0.0, 0.0);
    var y_row = vec3f(0.0, 1.0, 0.0);
    var jacobian_at = plane;
    if PERSPECTIVE {
        let inverse_depth = 1.0 / point.z;
        plane *= inverse_depth;
        let margin = JACOBIAN_MARGIN * vec2f(frame.size);
        let bounds = (vec4f(-margin, vec2f(frame.size) + margin) - intrinsics.zwzw) / intrinsics.xyxy;
        let moved = distort(plane);
        let within = clamp(moved.point, bounds.xy, bounds.zw);
        let slope = select(within / moved.gain, plane, vec2(DISTORTED) & (within == moved.point));
        jacobian_at = slope;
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
        jacobian_at = plane;
        let radial = vec3f(outward * point.z, -radius) / dot(point, point);
        let around = vec3f(-outward.y, outward.x, 0.0) * angle_per_radius;
        x_row = outward.x * radial - outward.y * around;
        y_row = outward.y * radial + outward.x * around;
    }
    if DISTORTED {
        let rows = mat2x3f(x_row, y_row) * distort(jacobian_at).jacobian;
        plane = distort(plane).point;
        x_row = rows[0];
        y_row = rows[1];
    }
    return ImagePoint(intrinsics.xy * plane + intrinsics.zw, intrinsics.x * x_row, intrinsics.y * y_row);
}
