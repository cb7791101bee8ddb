// The kernel of 3DGS: the Gaussian, flattened by the lens's Jacobian at its centre, and blurred.
// At an offset d from that centre,
//   u = across * d.x + shear * d.y,  v = down * d.y,  power = peak - u² - v².
// This factored form of the inverse covariance keeps its precision on needles.

#import frame/gaussian
#import frame/lens

// The ellipse whose covariance is A Aᵀ + blur I, where A has the rows x_row and y_row.
fn ellipse_of(gaussian: Gaussian, centre: vec2f, x_row: vec3f, y_row: vec3f) -> Projected {
    let variance = vec2f(dot(x_row, x_row), dot(y_row, y_row)) + gaussian.blur;

    // Determinants over variance.y, from a cross product so that nothing cancels.
    let inverse_height = inverseSqrt(variance.y);
    let y_unit = y_row * inverse_height;
    let normal = cross(x_row, y_unit);
    let sharp = dot(normal, normal);
    let blurred = sharp + gaussian.blur * (variance.x * inverse_height * inverse_height + dot(y_unit, y_unit));
    let opacity = gaussian.opacity * select(1.0, sqrt(sharp / blurred), gaussian.antialiased);
    let sound = are_tame(vec4f(variance, centre)) && min(blurred, variance.y) > 1.0 / LARGEST;

    var record = Record();
    record.centre = centre;
    record.depth = gaussian.centre.z;
    record.across = sqrt(HALF_LOG2_E) * inverseSqrt(blurred);
    record.shear = -record.across * dot(x_row, y_unit) * inverse_height;
    record.down = sqrt(HALF_LOG2_E) * inverse_height;
    record.peak = select(-1.0, log2(255.0 * max(opacity, 1e-9)), sound);
    let radii = sqrt(variance * (max(record.peak, 0.0) / HALF_LOG2_E));
    return Projected(record, vec4f(centre - radii, centre + radii));
}

fn project_ellipse(gaussian: Gaussian) -> Projected {
    let seen = project_point(gaussian.centre, gaussian.intrinsics);
    return ellipse_of(gaussian, seen.pixel, along_axes(gaussian, seen.x_row), along_axes(gaussian, seen.y_row));
}

fn uv_at(splat: Record, pixel: vec2f) -> vec2f {
    let offset = pixel - splat.centre;
    return vec2f(splat.across * offset.x + splat.shear * offset.y, splat.down * offset.y);
}

fn power_at(peak: f32, uv: vec2f) -> f32 {
    return peak - dot(uv, uv);
}

// The same at two pixels of a row, given from a place nearby. by_row is shear and down, then u and v there.
fn ellipse_powers(across: Real, peak: Real, by_row: vec4<Real>, columns: vec2<Real>, row: Real) -> vec2<Real> {
    let uv = fma(by_row.xy, vec2(row), by_row.zw);
    let u = fma(vec2(across), columns, uv.xx);
    return fma(-u, u, fma(-uv.yy, uv.yy, vec2(peak)));
}

fn ellipse_power(splat: Record, sample: Sample) -> f32 {
    return power_at(splat.peak, uv_at(splat, sample.pixel));
}

// Whether the ellipse shows in a box of the image. Its peak within the box lies on the row or on the
// column of the box that is nearest to its centre.
fn ellipse_meets(splat: Record, pixels: vec4f) -> bool {
    let box = pixels - splat.centre.xyxy;
    let nearest = clamp(vec2f(0.0), box.xy, box.zw);
    let steepness = splat.shear * splat.shear + splat.down * splat.down;
    let x = vec2f(clamp(-splat.shear * nearest.y / splat.across, box.x, box.z), nearest.x);
    let y = vec2f(nearest.y, clamp(-splat.across * splat.shear * nearest.x / steepness, box.y, box.w));
    let u = splat.across * x + splat.shear * y;
    let v = splat.down * y;
    let falloff = u * u + v * v;
    return min(falloff.x, falloff.y) <= splat.peak + 0.01;
}

// A corner, by its side of -1 or 1, of the smallest parallelogram around the ellipse's rows on screen.
// Far-off corners would cost precision in the clipper, so a very wide one becomes the image's width.
fn ellipse_corner(splat: Record, side: vec2f, size: vec2f) -> vec2f {
    let radius = sqrt(splat.peak);
    let rows = clamp(splat.centre.y + vec2f(side.y, -side.y) * radius / splat.down, vec2f(0.0), size.yy);
    let middles = splat.centre.x - splat.shear * (rows - splat.centre.y) / splat.across;
    if max(abs(middles.x), abs(middles.y)) + radius / splat.across > 8.0 * (size.x + size.y) {
        return vec2f(max(side.x, 0.0) * size.x, clamp(round(rows.x + side.y), 0.0, size.y));
    }
    return vec2f(middles.x + side.x * radius / splat.across, rows.x);
}
