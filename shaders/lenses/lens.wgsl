// What every lens provides. LENS names the frame's lens: a file in this folder, whose twin is a class in
// splatview/camera/lenses/. That class gives the constants DISTORTED, PARALLEL_RAYS, WIDE_LENS, DEPTH_IS_RANGE and
// PANORAMIC. The file defines:
//
//   sample_at(pixel, intrinsics)      returns the ray that lands on a pixel.
//   is_box_out_of_view(centre, reach, intrinsics, margin)
//                                     says whether a camera-space box surely lands more than `margin` pixels outside
//                                     the image, or lies outside near..far. It may always return false.
//
// A lens that can be narrow also defines:
//   project_point(point, intrinsics)  returns where a camera-space point lands, and the Jacobian there.
//   BENDS_LINES                       says whether a straight line may land on a curve.
//   MAX_RAY_SLOPE                     is the greatest x / z or y / z that project_point can be asked about.
//
// A lens that can be wide also defines:
//   POLAR_AXES                        has, in columns, the camera-space directions of longitude 0, longitude π/2
//                                     and the pole.
//   box_of_angles(longitudes, latitudes, intrinsics)
//                                     returns a box of pixels around all rays within these two ranges. A panorama's
//                                     box may lie across its seam, or whole turns away.

#import frame/frame

const PI = 3.14159265;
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
    pinhole_pixel: vec2f,  // For a narrow lens: where its ray would land if the lens kept lines straight.
    direction: vec3f,  // For a wide lens: the camera-space point on its ray that has a depth of 1.
    has_ray: bool,  // It is false outside a fisheye's circle, for example.
}

// Applies the intrinsics to a point of the image plane, and to its Jacobian.
fn in_pixels(on_plane: ImagePoint, intrinsics: vec4f) -> ImagePoint {
    let pixel = intrinsics.xy * on_plane.pixel + intrinsics.zw;
    return ImagePoint(pixel, intrinsics.x * on_plane.x_gradient, intrinsics.y * on_plane.y_gradient);
}

fn depth_of_point(point: vec3f) -> f32 {
    return select(point.z, length(point), DEPTH_IS_RANGE);
}

// Says whether a camera-space box lies wholly nearer than near, or wholly farther than far.
fn is_outside_depth_range(centre: vec3f, reach: vec3f) -> bool {
    if DEPTH_IS_RANGE {
        return (length(abs(centre) + reach) < frame.near) | (length(max(abs(centre) - reach, vec3f(0.0))) > frame.far);
    }
    return (centre.z + reach.z < frame.near) | (centre.z - reach.z > frame.far);
}

#import $LENS
