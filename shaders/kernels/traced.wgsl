// A Gaussian as the pixels' rays meet it, with no flattening. The disc and ray kernels are built on this.
//
// The maths of kernels/footprint.wgsl is done in the image that the camera would take if its lens kept lines straight.

#import kernels/ellipse

struct Traced {
    projection: Projection,  // Its splat's kernel_data.x is the bend.
    outline_centre: vec2f,  // The centre of the box around the outline at one standard deviation.
}

// Moves a point from the pinhole image to the real one.
fn through_lens(pinhole_pixel: vec2f, intrinsics: vec4f) -> vec2f {
    if !BENDS_LINES {
        return pinhole_pixel;
    }
    let slope = clamp((pinhole_pixel - intrinsics.zw) / intrinsics.xy, vec2f(-MAX_RAY_SLOPE), vec2f(MAX_RAY_SLOPE));
    return project_point(vec3f(slope, 1.0), intrinsics).pixel;
}

// A lens moves points outwards or inwards, so a box's extremes are at its corners or on the lens's axes.
fn box_through_lens(box: vec4f, intrinsics: vec4f) -> vec4f {
    if !BENDS_LINES {
        return box;
    }
    var stops = array(box.xy, clamp(intrinsics.zw, box.xy, box.zw), box.zw);
    var bounds = vec4f(MAX_FINITE, MAX_FINITE, -MAX_FINITE, -MAX_FINITE);
    for (var index = 0u; index < 9u; index++) {
        let pixel = through_lens(vec2f(stops[index % 3u].x, stops[index / 3u].y), intrinsics);
        bounds = vec4f(min(bounds.xy, pixel), max(bounds.zw, pixel));
    }
    return bounds + vec4f(-1.0, -1.0, 1.0, 1.0) * 0.01 * (bounds.zwzw - bounds.xyxy);
}

fn trace(gaussian: Gaussian) -> Traced {
    let view = pinhole_view(gaussian);
    let splat = sharp_footprint(gaussian, view);
    let x = view.x;
    let y = view.y;
    let z = select(view.z, vec3f(0.0), PARALLEL_RAYS);

    // The extent's sides are the tangent planes through the camera: the roots of a quadratic for each of x and y.
    // Where the Gaussian crosses the camera's plane, a side may have no tangent, and is then unbounded.
    let squared_radius = max(splat.log_opacity, 0.0) / HALF_LOG2_E;
    let covariance_with_depth = vec2f(dot(x, z), dot(y, z));
    let half_b = squared_radius * covariance_with_depth;
    let c = squared_radius * vec2f(dot(x, x), dot(y, y));
    let discriminant = half_b * half_b + (1.0 - squared_radius * dot(z, z)) * c;
    let root = sqrt(max(discriminant, vec2f(0.0)));
    let divisors = vec4f(root - half_b, root + half_b) + 1.0 / MAX_FINITE;
    let is_bounded = (divisors > vec4f(0.0)) & (discriminant.xyxy >= vec4f(0.0)) & vec4(is_finite(discriminant.xyxy));
    let distances = select(vec4f(1e9), min(c.xyxy / divisors, vec4f(1e9)), is_bounded);
    let box = splat.centre.xyxy + vec4f(-1.0, -1.0, 1.0, 1.0) * distances;

    let outline_offset = select(vec2f(0.0), covariance_with_depth / (dot(z, z) - 1.0), dot(z, z) < 0.99);
    let extent = box_through_lens(box, gaussian.intrinsics);
    return Traced(Projection(splat, extent), through_lens(splat.centre + outline_offset, gaussian.intrinsics));
}

fn traced_falloff(splat: ProjectedSplat, bend: f32, sample: Sample) -> f32 {
    let uv = uv_at(splat, sample.pinhole_pixel);
    let flat = min(dot(uv, uv), MAX_FINITE);
    let w = select(max(1.0 + dot(splat.tilt, sample.pinhole_pixel - splat.centre), 0.0), 1.0, PARALLEL_RAYS);
    return select(MAX_FINITE, min(flat / fma(w, w, fma(bend, flat, 1.0 / MAX_FINITE)), MAX_FINITE), sample.has_ray);
}

fn traced_hit(splat: ProjectedSplat, bend: f32, sample: Sample) -> f32 {
    let uv = uv_at(splat, sample.pinhole_pixel);
    let hit = depth_of_hit(splat, dot(splat.tilt, sample.pinhole_pixel - splat.centre), bend, dot(uv, uv));
    return select(splat.depth, hit, sample.has_ray);
}

// Within a box, the splat lies inside the ellipse that the box's greatest w gives.
fn traced_touches(splat: ProjectedSplat, bend: f32, pixels: vec4f) -> bool {
    let tilts = splat.tilt.xyxy * (pixels - splat.centre.xyxy);
    let w = select(1.0 + max(tilts.x, tilts.z) + max(tilts.y, tilts.w), 1.0, PARALLEL_RAYS);
    var widened = splat;
    widened.log_opacity *= w * w / (1.0 - splat.log_opacity * bend);
    return BENDS_LINES || splat.log_opacity * bend > 0.99 || ellipse_touches(widened, pixels);
}
