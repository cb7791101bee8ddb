// A Gaussian as the pixels' rays meet it, with no flattening. Discs and rays are built on this.
// At an offset d from the centre, in the image without a lens, the falloff at a ray's nearest point is
//   f / (w² + bend f),  where f is the ellipse's u² + v², and w = 1 + tilt · d.
// A ray with w < 0 has that point behind the camera.

#import kernels/ellipse

const STEEPEST = select(16.0, 1e4, FISHEYE);  // slope of a ray that the lens is asked about

struct Traced {
    projected: Projected,  // its extra.x is the bend
    middle: vec2f,  // of the box round the outline at one standard deviation
}

fn through_lens(ideal: vec2f, intrinsics: vec4f) -> vec2f {
    if !WARPED {
        return ideal;
    }
    let slope = clamp((ideal - intrinsics.zw) / intrinsics.xy, vec2f(-STEEPEST), vec2f(STEEPEST));
    return project_point(vec3f(slope, 1.0), intrinsics).pixel;
}

// A lens moves points outwards or inwards, so a box's extremes are at its corners or on the lens's axes.
fn box_through_lens(box: vec4f, intrinsics: vec4f) -> vec4f {
    if !WARPED {
        return box;
    }
    var stops = array(box.xy, clamp(intrinsics.zw, box.xy, box.zw), box.zw);
    var bounds = vec4f(LARGEST, LARGEST, -LARGEST, -LARGEST);
    for (var nth = 0u; nth < 9u; nth++) {
        let pixel = through_lens(vec2f(stops[nth % 3u].x, stops[nth / 3u].y), intrinsics);
        bounds = vec4f(min(bounds.xy, pixel), max(bounds.zw, pixel));
    }
    return bounds + vec4f(-1.0, -1.0, 1.0, 1.0) * 0.01 * (bounds.zwzw - bounds.xyxy);
}

fn trace(given: Gaussian) -> Traced {
    var gaussian = given;
    gaussian.blur = 1e-10;  // only so that nothing is divided by zero
    gaussian.antialiased = false;
    let per_depth = select(1.0 / gaussian.centre.z, 1.0, ORTHOGRAPHIC);
    let slope = gaussian.centre.xy * per_depth;
    let receding = vec3f(0.0, 0.0, select(per_depth, 0.0, ORTHOGRAPHIC));
    let x = along_axes(gaussian, gaussian.intrinsics.x * (vec3f(per_depth, 0.0, 0.0) - slope.x * receding));
    let y = along_axes(gaussian, gaussian.intrinsics.y * (vec3f(0.0, per_depth, 0.0) - slope.y * receding));
    let z = along_axes(gaussian, receding);
    var record = ellipse_of(gaussian, slope * gaussian.intrinsics.xy + gaussian.intrinsics.zw, x, y).record;

    let per_area = record.across * record.down / HALF_LOG2_E;
    let normal = cross(x, y) * per_area;
    record.tilt = -vec2f(dot(cross(z, y) * per_area, normal), dot(cross(x, z) * per_area, normal));
    record.extra.x = dot(z, normal) * dot(z, normal) / HALF_LOG2_E;

    // The tangents from the camera. Where the Gaussian crosses the camera's plane, a side may have none.
    let squared_radius = max(record.peak, 0.0) / HALF_LOG2_E;
    let leaning = vec2f(dot(x, z), dot(y, z));
    let half_b = squared_radius * leaning;
    let c = squared_radius * vec2f(dot(x, x), dot(y, y));
    let discriminant = half_b * half_b + (1.0 - squared_radius * dot(z, z)) * c;
    let root = sqrt(max(discriminant, vec2f(0.0)));
    let divisors = vec4f(root - half_b, root + half_b) + 1.0 / LARGEST;
    let bounded = (divisors > vec4f(0.0)) & (discriminant.xyxy >= vec4f(0.0)) & vec4(are_tame(discriminant.xyxy));
    let box = record.centre.xyxy + vec4f(-1.0, -1.0, 1.0, 1.0) * select(vec4f(1e9), min(c.xyxy / divisors, vec4f(1e9)), bounded);
    let middle = record.centre + select(vec2f(0.0), leaning / (dot(z, z) - 1.0), dot(z, z) < 0.99);
    return Traced(Projected(record, box_through_lens(box, gaussian.intrinsics)), through_lens(middle, gaussian.intrinsics));
}

fn traced_falloff(splat: Record, bend: f32, sample: Sample) -> f32 {
    let uv = uv_at(splat, sample.ideal);
    let flat = min(dot(uv, uv), LARGEST);
    let w = max(1.0 + dot(splat.tilt, sample.ideal - splat.centre), 0.0);
    return select(LARGEST, min(flat / fma(w, w, fma(bend, flat, 1.0 / LARGEST)), LARGEST), sample.has_ray);
}

// It lies within the ellipse that the box's largest w gives.
fn traced_meets(splat: Record, bend: f32, pixels: vec4f) -> bool {
    let ends = splat.tilt.xyxy * (pixels - splat.centre.xyxy);
    let w = 1.0 + max(ends.x, ends.z) + max(ends.y, ends.w);
    var widened = splat;
    widened.peak *= w * w / (1.0 - splat.peak * bend);
    return WARPED || splat.peak * bend > 0.99 || ellipse_meets(widened, pixels);
}
