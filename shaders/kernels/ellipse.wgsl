// The kernel of 3DGS (Kerbl et al., 2023). The Gaussian is flattened by the lens's Jacobian at its centre, and blurred.
//
// A pixel's power is log_opacity - u² - v², where ProjectedSplat's three factors give (u, v). Unlike the conic
// itself, this factored form keeps its precision for long, thin splats.

#import kernels/footprint

const ellipse_blends_hits = false;  // Its trainers' expected depth is that of the centres.

// For its hits, kernel_data.x is the bend, and kernel_data.y is tilt · d at the ellipse's centre. That is not zero if
// the lens moves the centre away from where a pinhole would put it.
fn project_ellipse(gaussian: Gaussian) -> Projection {
    let seen = project_point(gaussian.centre, gaussian.intrinsics);
    var projection = ellipse_of(gaussian, seen.pixel, dot_with_axes(gaussian, seen.x_gradient), dot_with_axes(gaussian, seen.y_gradient));
    if FINDS_HITS {
        let sharp = sharp_footprint(gaussian, pinhole_view(gaussian));
        let at_centre = select(0.0, dot(sharp.tilt, seen.pixel - sharp.centre), BENDS_LINES);
        // Where the terms overflow, they stay zero, and the hit is the centre.
        if is_finite(vec4f(sharp.tilt, sharp.kernel_data.x, at_centre)) {
            projection.splat.tilt = sharp.tilt;
            projection.splat.kernel_data = vec2f(sharp.kernel_data.x, at_centre);
            projection.splat.depth_reach = sharp.depth_reach;
        }
    }
    return projection;
}

// The blurred ellipse stands in for f, which only counts for thick splats.
fn ellipse_hit(splat: ProjectedSplat, sample: Sample) -> f32 {
    let uv = uv_at(splat, sample.pixel);
    let tilted = splat.kernel_data.y + dot(splat.tilt, sample.pinhole_pixel - splat.centre);
    return select(splat.depth, depth_of_hit(splat, tilted, splat.kernel_data.x, dot(uv, uv)), sample.has_ray);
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

// Three steps find the point of a box at which the ellipse's power is greatest: take the row that is nearest to its
// centre, then the best column in that row, and then the best row in that column.
fn ellipse_touches(splat: ProjectedSplat, pixels: vec4f) -> bool {
    let box = pixels - splat.centre.xyxy;
    let nearest_y = clamp(0.0, box.y, box.w);
    let x = clamp(-splat.u_per_y * nearest_y / splat.u_per_x, box.x, box.z);
    let conic_yy = splat.u_per_y * splat.u_per_y + splat.v_per_y * splat.v_per_y;
    let y = clamp(-splat.u_per_x * x * splat.u_per_y / conic_yy, box.y, box.w);
    let uv = vec2f(splat.u_per_x * x + splat.u_per_y * y, splat.v_per_y * y);
    return power_at(splat.log_opacity + 0.01, uv) >= 0.0;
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
