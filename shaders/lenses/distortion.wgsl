// OpenCV's lens distortion on the image plane, and its inverse. splatview/camera/lenses/distortion.py is its twin.
//
// A point at radius r moves outwards by the gain (1 + numerator · powers) / (1 + denominator · powers), where the
// powers are r², r⁴, r⁶ and r⁸, and then sideways by the tangential terms. Beyond the radius `fold`, the polynomials
// would turn the image back on itself, so a point there keeps going outwards.

#import frame/frame
#import frame/vectors

const NEWTON_STEPS = 10u;

struct Distorted {
    point: vec2f,
    gain: f32,
    jacobian: mat2x2f,  // It is symmetric.
}

fn distort(plane: vec2f) -> Distorted {
    if !DISTORTED {
        return Distorted(plane, 1.0, mat2x2f(1.0, 0.0, 0.0, 1.0));
    }
    let beyond_fold = max(length(plane) / frame.lens_fold, 1.0);
    let p = plane / beyond_fold;
    let r2 = min(dot(p, p), 1e6);
    let powers = vec4f(1.0, r2, r2 * r2, r2 * r2 * r2);
    let bottom = 1.0 + r2 * dot(frame.lens_denominator, powers);
    let gain = (1.0 + r2 * dot(frame.lens_numerator, powers)) / bottom;
    let gain_slope = dot(frame.lens_numerator - gain * frame.lens_denominator, powers * vec4f(1.0, 2.0, 3.0, 4.0)) / bottom;
    let skew = frame.lens_tangential.yx;
    let scale = gain + 2.0 * dot(p, skew);
    let scale_gradient = 2.0 * (gain_slope * p + skew);
    let jacobian = mat2x2f(
        vec2f(scale, 0.0) + p * scale_gradient.x + 2.0 * skew * p.x,
        vec2f(0.0, scale) + p * scale_gradient.y + 2.0 * skew * p.y,
    );
    return Distorted((p * scale + skew * r2) * beyond_fold, gain, jacobian);
}

// Distorts a point of the image plane. Its Jacobian takes the distortion's at `jacobian_at`.
fn distort_with_jacobian(seen: ImagePoint, jacobian_at: vec2f) -> ImagePoint {
    if !DISTORTED {
        return seen;
    }
    let gradients = mat2x3f(seen.x_gradient, seen.y_gradient) * distort(jacobian_at).jacobian;
    return ImagePoint(distort(seen.pixel).point, gradients[0], gradients[1]);
}

struct Undistorted {
    point: vec2f,
    found: bool,  // Whether any point lands where it was asked to.
}

// Inverts `distort` by Newton's method.
fn undistort(wanted: vec2f) -> Undistorted {
    var plane = select(wanted, vec2f(0.0), DISTORTED);
    for (var step = 0u; step < NEWTON_STEPS && DISTORTED; step++) {
        let here = distort(plane);
        let j = here.jacobian;
        plane += mat2x2f(j[1].y, -j[0].y, -j[1].x, j[0].x) * (wanted - here.point) / determinant(j);
        plane /= max(length(plane) / (0.999 * frame.lens_fold), 1.0);
    }
    return Undistorted(plane, is_finite(plane.xyxy) && distance(distort(plane).point, wanted) < 1e-4);
}
