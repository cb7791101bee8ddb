// How every splat is drawn through a wide lens: by the Gaussian's greatest value along the pixel's ray, with no blur.
//
// No single pinhole image can hold such a view. So each splat gets one of its own, which faces it, and in which
// kernels/footprint.wgsl gives u, v and w. These are linear in the ray's direction, so a splat is stored as three
// camera-space vectors, whose dot products with that direction are u, v and w. Nothing here knows of seams or poles.

#import kernels/footprint

const wide_blends_hits = true;
const FACING_FOCAL_LENGTH = 1000.0;  // Of a splat's own pinhole. It keeps the numbers in the range of an ordinary image's.
const ANGLE_MARGIN = 2e-4;  // In radians. It covers the error of a driver's trigonometry.

// The vectors are scaled so that w is 1 at the splat's centre.
struct RayTerms {
    u: vec3f,
    v: vec3f,
    w: vec3f,
    bend: f32,
}

// A projected splat has room for nine of these ten numbers. Only u² + v² matters, so the two are turned until u.x is 0.
fn with_ray_terms(given: ProjectedSplat, terms: RayTerms) -> ProjectedSplat {
    let turn = safe_normalize(vec3f(terms.v.x + 1.0 / MAX_FINITE, terms.u.x, 0.0));
    let v = turn.y * terms.u + turn.x * terms.v;
    var splat = given;
    splat.centre = turn.x * terms.u.yz - turn.y * terms.v.yz;
    splat.u_per_x = v.x;
    splat.u_per_y = v.y;
    splat.v_per_y = v.z;
    splat.tilt = terms.w.xy;
    splat.kernel_data = vec2f(terms.w.z, terms.bend);
    return splat;
}

// Returns f and w for a ray. f is never quite zero, or the ray that points straight away would see the centre.
fn trace_direction(splat: ProjectedSplat, direction: vec3f) -> vec2f {
    let u = dot(splat.centre, direction.yz);
    let v = dot(vec3f(splat.u_per_x, splat.u_per_y, splat.v_per_y), direction);
    let w = dot(vec3f(splat.tilt, splat.kernel_data.x), direction);
    return vec2f(fma(u, u, fma(v, v, 1e-24)), max(w, 0.0));
}

// Returns the least and the greatest angle at which the eye sees an ellipse in a plane, measured from its centre.
// The centre is at `distance`. `radial` and `sideways` say how far each of the ellipse's axes reaches in those directions.
fn tangent_angles(distance: f32, radial: vec3f, sideways: vec3f) -> vec2f {
    let area = cross(radial, sideways);
    let squared_width = dot(sideways, sideways);
    let discriminant = distance * distance * squared_width - dot(area, area);
    let surrounds_eye = !(discriminant > 0.0) && distance * distance <= dot(radial, radial);
    let root = sqrt(max(discriminant, 0.0)) + 1e-20;
    let skew = dot(radial, sideways);
    let angles = vec2f(-atan2(squared_width, root - skew), atan2(squared_width, root + skew));
    return select(angles, vec2f(-PI, PI), surrounds_eye) + vec2f(-ANGLE_MARGIN, ANGLE_MARGIN);
}

// Returns the greatest latitude in a wedge of the sphere. Along the splat's meridian, the wedge spans the angles from
// `from_angle` to `to_angle`, which may go on past a pole. To either side, it spans up to the angle `aside`.
fn max_latitude(from_angle: f32, to_angle: f32, aside: f32) -> f32 {
    let on_meridian = min(max(to_angle, -PI - from_angle), 0.5 * PI);
    // The wedge's edge is a great circle, which bends towards the equator as it leaves the meridian.
    let sine = sin(on_meridian);
    let at_side = atan2(sine * cos(aside), length(vec2f(cos(on_meridian), sine * sin(aside))));
    return select(on_meridian, at_side, on_meridian < 0.0);
}

fn project_wide(gaussian: Gaussian) -> Projection {
    // The splat's pinhole looks along `ahead`. Its other axes point east and north, about the lens's pole.
    let inverse_range = inverseSqrt(dot(gaussian.centre, gaussian.centre));
    let ahead = gaussian.centre * inverse_range;
    let polar = ahead * POLAR_AXES;
    let from_pole = length(polar.xy);
    let outward = select(vec2f(1.0, 0.0), polar.xy / from_pole, from_pole > 1e-10);
    let east = POLAR_AXES * vec3f(-outward.y, outward.x, 0.0);
    let north = POLAR_AXES * vec3f(-polar.z * outward, from_pole);
    let x = dot_with_axes(gaussian, east * inverse_range);
    let y = dot_with_axes(gaussian, north * inverse_range);
    let z = dot_with_axes(gaussian, ahead * inverse_range);

    var splat = sharp_footprint(gaussian, PinholeView(vec2f(0.0), FACING_FOCAL_LENGTH * x, FACING_FOCAL_LENGTH * y, z));
    let to_pixels = mat2x3f(east, north) * (FACING_FOCAL_LENGTH * inverse_range);
    let terms = RayTerms(
        to_pixels * vec2f(splat.u_per_x, splat.u_per_y),
        to_pixels * vec2f(0.0, splat.v_per_y),
        ahead * inverse_range + to_pixels * splat.tilt,
        splat.kernel_data.x,
    );
    if !is_finite(vec4f(terms.w, terms.bend)) {
        splat.log_opacity = -1.0;
    }

    // The splat shows within an ellipsoid, which planes through the eye enclose.
    let sigmas = sqrt(max(splat.log_opacity, 0.0) / HALF_LOG2_E);
    let longitudes = atan2(outward.y, outward.x) + tangent_angles(from_pole, sigmas * (from_pole * z - polar.z * y), sigmas * x);
    let along = atan2(polar.z, from_pole) + tangent_angles(1.0, sigmas * z, sigmas * y);
    let across = tangent_angles(1.0, sigmas * z, sigmas * x);
    let aside = min(max(-across.x, across.y), 0.5 * PI);
    let latitudes = vec2f(-max_latitude(-along.y, -along.x, aside), max_latitude(along.x, along.y, aside));
    return Projection(with_ray_terms(splat, terms), box_of_angles(longitudes, latitudes, gaussian.intrinsics));
}

fn wide_power(splat: ProjectedSplat, sample: Sample) -> f32 {
    let traced = trace_direction(splat, sample.direction);
    let falloff = traced.x / fma(traced.y, traced.y, fma(splat.kernel_data.y, traced.x, 1.0 / MAX_FINITE));
    return select(-MAX_FINITE, splat.log_opacity - min(falloff, MAX_FINITE), sample.has_ray);
}

// With no blur, a splat shows only where the hit lies within it.
fn wide_hit(splat: ProjectedSplat, sample: Sample) -> f32 {
    let traced = trace_direction(splat, sample.direction);
    return max(traced.y / fma(traced.y, traced.y, fma(splat.kernel_data.y, traced.x, 1.0 / MAX_FINITE)), frame.near);
}

fn wide_touches(splat: ProjectedSplat, pixels: vec4f) -> bool {
    return true;  // Its box of pixels is tight enough.
}
