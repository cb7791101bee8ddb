// What every lens provides. LENS names the frame's lens: a file in this folder, whose twin is a class in
// splatview/camera/lenses/. That class also gives the constants DISTORTED and PARALLEL_RAYS. The file defines:
//
//   project_point(point, intrinsics)  returns where a camera-space point lands, and the Jacobian there.
//   sample_at(pixel, intrinsics)      returns the ray that lands on a pixel.
//   depth_of_point(point)             returns the depth by which a point is sorted, and culled by near and far.
//   is_box_out_of_view(centre, reach, intrinsics, margin)
//                                     says whether a camera-space box surely lands more than `margin` pixels outside
//                                     the image, or lies outside near..far. It may always return false.
//   BENDS_LINES                       says whether a straight line may land on a curve.
//   MAX_RAY_SLOPE                     is the greatest x / z or y / z that project_point can be asked about.

#import frame/frame

// An opaque splat fades below an alpha of 1/255 at this many standard deviations.
const MAX_SIGMAS = 3.34;

struct ImagePoint {
    pixel: vec2f,
    x_gradient: vec3f,  // These are the two rows of the Jacobian.
    y_gradient: vec3f,
}

// A pixel and its ray.
struct Sample {
    pixel: vec2f,  // The pixel's centre.
    pinhole_pixel: vec2f,  // Where its ray would land if the lens kept lines straight.
    has_ray: bool,  // It is false outside a fisheye's circle, for example.
}

// Applies the intrinsics to a point of the image plane, and to its Jacobian.
fn in_pixels(on_plane: ImagePoint, intrinsics: vec4f) -> ImagePoint {
    let pixel = intrinsics.xy * on_plane.pixel + intrinsics.zw;
    return ImagePoint(pixel, intrinsics.x * on_plane.x_gradient, intrinsics.y * on_plane.y_gradient);
}

// Says whether a camera-space box lies wholly nearer than near, or wholly farther than far, along z.
fn is_outside_z_range(centre: vec3f, reach: vec3f) -> bool {
    return (centre.z + reach.z < frame.near) | (centre.z - reach.z > frame.far);
}

#import $LENS
