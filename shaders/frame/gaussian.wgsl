// A 3D Gaussian as a camera sees it, which is what a kernel projects, and the result of projecting it.

#import frame/projected_splat
#import frame/vectors
#import lenses/lens

// exp(-d² / 2) is exp2(-HALF_LOG2_E * d²), where d counts standard deviations.
const HALF_LOG2_E = 0.72134752;

struct Gaussian {
    centre: vec3f,  // In camera space.
    to_camera: mat3x3f,  // Its columns are the rows of the object-to-camera matrix.
    quat: vec4f,  // wxyz, of unit length.
    scales: vec3f,
    opacity: f32,
    intrinsics: vec4f,
    blur: f32,
    antialiased: bool,
}

struct Projection {
    splat: ProjectedSplat,  // Its colour is not yet set. A negative log_opacity culls it.
    extent: vec4f,  // The box in which it may show, in pixels: low x, low y, high x, high y.
}

// Returns the dot products of a camera-space vector with the Gaussian's three axes, each as long as its scale.
// With a row of the lens's Jacobian J, that is a row of J W R S, the square root of the 2D covariance.
fn dot_with_axes(gaussian: Gaussian, vector: vec3f) -> vec3f {
    let in_object = gaussian.to_camera * vector;
    let twice_cross = 2.0 * cross(in_object, gaussian.quat.yzw);
    return (in_object + gaussian.quat.x * twice_cross + cross(twice_cross, gaussian.quat.yzw)) * gaussian.scales;
}

// Returns the normal of the plane of its two longest axes, in camera space, facing the camera.
fn normal_of(gaussian: Gaussian) -> vec3f {
    let scales = gaussian.scales;
    var shortest = select(vec3f(0.0, 1.0, 0.0), vec3f(1.0, 0.0, 0.0), scales.x <= scales.y);
    shortest = select(shortest, vec3f(0.0, 0.0, 1.0), scales.z < min(scales.x, scales.y) || scales.z == 0.0);
    let twice_cross = 2.0 * cross(gaussian.quat.yzw, shortest);
    let in_object = shortest + gaussian.quat.x * twice_cross + cross(gaussian.quat.yzw, twice_cross);
    let normal = safe_normalize(in_object * adjugate(gaussian.to_camera));
    let line_of_sight = select(gaussian.centre, vec3f(0.0, 0.0, 1.0), PARALLEL_RAYS);
    return normal * select(1.0, -1.0, dot(normal, line_of_sight) > 0.0);
}
