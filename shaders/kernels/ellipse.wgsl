// The kernel of 3DGS (Kerbl et al., 2023). The Gaussian is flattened by the lens's Jacobian at its centre, and blurred.
//
// A pixel's power is log_opacity - u² - v², where ProjectedSplat's three factors give (u, v). Unlike the conic
// itself, this factored form keeps its precision for long, thin splats.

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

fn project_ellipse(gaussian: Gaussian) -> Projection {
    let seen = project_point(gaussian.centre, gaussian.intrinsics);
    return ellipse_of(gaussian, seen.pixel, dot_with_axes(gaussian, seen.x_gradient), dot_with_axes(gaussian, seen.y_gradient));
}

fn uv_at(splat: ProjectedSplat, pixel: vec2f) -> vec2f {
    let offset = pixel - splat.centre;
    return vec2f(splat.u_per_x * offset.x + splat.u_per_y * offset.y, splat.v_per_y * offset.y);
}

fn power_at(log_opacity: f32, uv: vec2f) -> f32 {
    return log_opacity - dot(uv, uv);
}

fn ellipse_power(splat: ProjectedSplat, sample: Sample) -> f32 {
    return power_at(splat.log_opacity, uv_at(splat, sample.pixel));
}

// Returns the powers at two pixels of one row. columns and row are offsets from a reference point nearby, so they are
// small enough for half precision. row_terms is u_per_y and v_per_y, and then u and v at that point.
fn ellipse_powers(u_per_x: Real, log_opacity: Real, row_terms: vec4<Real>, columns: vec2<Real>, row: Real) -> vec2<Real> {
    let uv = fma(row_terms.xy, vec2(row), row_terms.zw);
    let u = fma(vec2(u_per_x), columns, uv.xx);
    return fma(-u, u, fma(-uv.yy, uv.yy, vec2(log_opacity)));
}

// The ellipse's greatest power within a box lies on the box's row that is nearest to its centre, or on the nearest
// column. So two points settle whether it shows there.
fn ellipse_touches(splat: ProjectedSplat, pixels: vec4f) -> bool {
    let box = pixels - splat.centre.xyxy;
    let nearest = clamp(vec2f(0.0), box.xy, box.zw);
    let conic_yy = splat.u_per_y * splat.u_per_y + splat.v_per_y * splat.v_per_y;
    let x = vec2f(clamp(-splat.u_per_y * nearest.y / splat.u_per_x, box.x, box.z), nearest.x);
    let y = vec2f(nearest.y, clamp(-splat.u_per_x * splat.u_per_y * nearest.x / conic_yy, box.y, box.w));
    let u = splat.u_per_x * x + splat.u_per_y * y;
    let v = splat.v_per_y * y;
    let falloff = u * u + v * v;
    return min(falloff.x, falloff.y) <= splat.log_opacity + 0.01;
}

// Returns one corner of the smallest parallelogram around the ellipse that has a level top and bottom.
// Each component of side is -1 or 1. Far-off corners would cost precision when the GPU clips the quad, so a very wide
// parallelogram becomes a strip as wide as the image.
fn ellipse_corner(splat: ProjectedSplat, side: vec2f, size: vec2f) -> vec2f {
    let radius = sqrt(splat.log_opacity);
    let rows = clamp(splat.centre.y + vec2f(side.y, -side.y) * radius / splat.v_per_y, vec2f(0.0), size.yy);
    let middles = splat.centre.x - splat.u_per_y * (rows - splat.centre.y) / splat.u_per_x;
    if max(abs(middles.x), abs(middles.y)) + radius / splat.u_per_x > 8.0 * (size.x + size.y) {
        return vec2f(max(side.x, 0.0) * size.x, clamp(round(rows.x + side.y), 0.0, size.y));
    }
    return vec2f(middles.x + side.x * radius / splat.u_per_x, rows.x);
}
