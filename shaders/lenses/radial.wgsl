// What the wide pinhole and the wide fisheye share. Their pole is the optical axis, and longitude is the angle about it.

#import lenses/distortion

const POLAR_AXES = mat3x3f(vec3f(1.0, 0.0, 0.0), vec3f(0.0, 1.0, 0.0), vec3f(0.0, 0.0, 1.0));

// Returns the box of pixels around a sector of a ring on the image plane. The two radii are those before distortion.
fn box_of_ring_sector(longitudes: vec2f, radii: vec2f, intrinsics: vec4f) -> vec4f {
    let distorted = radii * vec2f(distort(vec2f(radii.x, 0.0)).gain, distort(vec2f(radii.y, 0.0)).gain);
    // For each side of the box in turn, find the angle from its outward direction to the nearest part of the sector.
    let to_middle = 0.5 * (longitudes.x + longitudes.y) - vec4f(PI, -0.5 * PI, 0.0, 0.5 * PI);
    let apart = abs(to_middle - 2.0 * PI * round(to_middle / (2.0 * PI))) - 0.5 * (longitudes.y - longitudes.x);
    let cosines = cos(max(apart, vec4f(0.0)));
    var reach = cosines * select(distorted.xxxx, distorted.yyyy, cosines > vec4f(0.0));
    if DISTORTED {
        reach += 3.0 * length(frame.lens_tangential) * radii.y * min(radii.y, frame.lens_fold);
    }
    return vec4f(-1.0, -1.0, 1.0, 1.0) * reach * intrinsics.xyxy + intrinsics.zwzw;
}
