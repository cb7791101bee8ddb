// What all kernels share: a Gaussian's flattened footprint, and the terms that say how it differs from that in 3D.
//
// Those terms belong to a pinhole image. At an offset d from the splat's centre there, let f be the footprint's
// u² + v², and w = 1 + tilt · d. Along that pixel's ray, the Gaussian's density is greatest at the *hit*, where
//   the power has fallen by   f / (w² + bend f),
//   and the depth is          w / (w² + bend f)  times the centre's.
// `tilt` is the effect of perspective, and `bend` that of the Gaussian's thickness; a disc has no bend.
// Where w < 0, the hit lies behind the camera. With parallel rays the power falls by f alone, and the hit's depth is
// the centre's minus tilt · d.

#import frame/gaussian

// Returns the ellipse whose covariance is A Aᵀ + blur I, where A has the rows x_row and y_row.
fn ellipse_of(gaussian: Gaussian, centre: vec2f, x_row: vec3f, y_row: vec3f) -> Projection {
    let variance = vec2f(dot(x_row, x_row), dot(y_row, y_row)) + gaussian.blur;

    // Both determinants are divided by variance.y. They come from a cross product, so that nothing cancels.
    let inverse_height = inverseSqrt(variance.y);
    let y_unit = y_row * inverse_height;
    let normal = cross(x_row, y_unit);
    let sharp_determinant = dot(normal, normal);
    let determinant = sharp_determinant + gaussian.blur * (variance.x * inverse_height * inverse_height + dot(y_unit, y_unit));
    // This is the opacity compensation of Mip-Splatting (Yu et al., 2024).
    let opacity = gaussian.opacity * select(1.0, sqrt(sharp_determinant / determinant), gaussian.antialiased);
    let is_valid = is_finite(vec4f(variance, centre)) && min(determinant, variance.y) > 1.0 / MAX_FINITE;

    var splat = ProjectedSplat();
    splat.centre = centre;
    splat.depth = depth_of_point(gaussian.centre);
    splat.u_per_x = sqrt(HALF_LOG2_E) * inverseSqrt(determinant);
    splat.u_per_y = -splat.u_per_x * dot(x_row, y_unit) * inverse_height;
    splat.v_per_y = sqrt(HALF_LOG2_E) * inverse_height;
    splat.log_opacity = select(-1.0, log2(255.0 * max(opacity, 1e-9)), is_valid);
    let radii = sqrt(variance * (max(splat.log_opacity, 0.0) / HALF_LOG2_E));
    return Projection(splat, vec4f(centre - radii, centre + radii));
}

fn uv_at(splat: ProjectedSplat, pixel: vec2f) -> vec2f {
    let offset = pixel - splat.centre;
    return vec2f(splat.u_per_x * offset.x + splat.u_per_y * offset.y, splat.v_per_y * offset.y);
}

// A Gaussian in a pinhole image. Each vector has a component for each of the Gaussian's three scaled axes.
struct PinholeView {
    centre: vec2f,
    x: vec3f,  // How far a step along each axis moves a point in the image.
    y: vec3f,
    z: vec3f,  // How much it changes the point's depth: as a fraction of the centre's, unless the rays are parallel.
}

// Returns the view in the image that the camera would take if its lens kept lines straight.
fn pinhole_view(gaussian: Gaussian) -> PinholeView {
    let inverse_depth = select(1.0 / gaussian.centre.z, 1.0, PARALLEL_RAYS);
    let slope = gaussian.centre.xy * inverse_depth;
    let shrinking = vec3f(0.0, 0.0, select(inverse_depth, 0.0, PARALLEL_RAYS));
    return PinholeView(
        slope * gaussian.intrinsics.xy + gaussian.intrinsics.zw,
        dot_with_axes(gaussian, gaussian.intrinsics.x * (vec3f(inverse_depth, 0.0, 0.0) - slope.x * shrinking)),
        dot_with_axes(gaussian, gaussian.intrinsics.y * (vec3f(0.0, inverse_depth, 0.0) - slope.y * shrinking)),
        dot_with_axes(gaussian, vec3f(0.0, 0.0, inverse_depth)),
    );
}

// Returns the footprint with no blur. It has its tilt and its depth_reach, and its bend in kernel_data.x.
fn sharp_footprint(given: Gaussian, view: PinholeView) -> ProjectedSplat {
    var gaussian = given;
    gaussian.blur = 1e-10;  // This only keeps a flat splat from dividing by zero.
    gaussian.antialiased = false;
    var splat = ellipse_of(gaussian, view.centre, view.x, view.y).splat;
    let inverse_area = splat.u_per_x * splat.v_per_y / HALF_LOG2_E;
    let normal = cross(view.x, view.y) * inverse_area;
    splat.tilt = -vec2f(dot(cross(view.z, view.y) * inverse_area, normal), dot(cross(view.x, view.z) * inverse_area, normal));
    splat.kernel_data.x = select(dot(view.z, normal) * dot(view.z, normal) / HALF_LOG2_E, 0.0, PARALLEL_RAYS);
    splat.depth_reach = MAX_SIGMAS * length(view.z) * select(splat.depth, 1.0, PARALLEL_RAYS);
    return splat;
}

// Returns the depth of the hit, from tilt · d, the bend and f. A blurred splat also shows at pixels whose rays pass it
// by, and may meet its plane far away. So the hit is kept within the splat's own range of depths.
fn depth_of_hit(splat: ProjectedSplat, tilted: f32, bend: f32, flat_falloff: f32) -> f32 {
    let w = clamp(1.0 + tilted, 1e-6, 1e6);
    let hit = select(splat.depth * w / fma(w, w, bend * min(flat_falloff, 1e12)), splat.depth - tilted, PARALLEL_RAYS);
    return clamp(hit, max(splat.depth - splat.depth_reach, frame.near), splat.depth + splat.depth_reach);
}
