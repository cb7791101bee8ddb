// What a kernel's functions take and give.

#import frame/record

const HALF_LOG2_E = 0.72134752;  // power falls by this for each squared standard deviation
const LARGEST = 1e30;

struct Gaussian {
    centre: vec3f,  // in camera space
    rows: mat3x3f,  // of the object-to-camera matrix
    quat: vec4f,  // wxyz, of unit length
    scales: vec3f,
    opacity: f32,
    intrinsics: vec4f,
    blur: f32,
    antialiased: bool,
}

struct Projected {
    record: Record,  // all but its colour; a negative peak culls it
    extent: vec4f,  // the box in which it may show: low x, low y, high x, high y
}

// A pixel's centre, and where its ray would land without a lens. Not every pixel has a ray.
struct Sample {
    pixel: vec2f,
    ideal: vec2f,
    has_ray: bool,
}

// What a camera-space row vector gives for each of the Gaussian's three scaled axes.
fn along_axes(gaussian: Gaussian, row: vec3f) -> vec3f {
    let in_object = gaussian.rows * row;
    let twice = 2.0 * cross(in_object, gaussian.quat.yzw);
    return (in_object + gaussian.quat.x * twice + cross(twice, gaussian.quat.yzw)) * gaussian.scales;
}

// The normal of the plane of its two longest axes, in camera space, turned to the camera.
fn normal_of(gaussian: Gaussian) -> vec3f {
    let scales = gaussian.scales;
    var shortest = select(vec3f(0.0, 1.0, 0.0), vec3f(1.0, 0.0, 0.0), scales.x <= scales.y);
    shortest = select(shortest, vec3f(0.0, 0.0, 1.0), scales.z < min(scales.x, scales.y) || scales.z == 0.0);
    let twice = 2.0 * cross(gaussian.quat.yzw, shortest);
    let in_object = shortest + gaussian.quat.x * twice + cross(gaussian.quat.yzw, twice);
    let normal = unit(in_object * adjugate(gaussian.rows));
    return normal * select(1.0, -1.0, dot(normal, select(gaussian.centre, vec3f(0.0, 0.0, 1.0), ORTHOGRAPHIC)) > 0.0);
}

// The inverse, up to scale, of the matrix with these rows.
fn adjugate(rows: mat3x3f) -> mat3x3f {
    return mat3x3f(cross(rows[1], rows[2]), cross(rows[2], rows[0]), cross(rows[0], rows[1]));
}

fn unit(vector: vec3f) -> vec3f {
    let scaled = vector / max(max(abs(vector.x), abs(vector.y)), max(abs(vector.z), 1.0 / LARGEST));
    return scaled * inverseSqrt(max(dot(scaled, scaled), 1.0 / LARGEST));
}

// By their bits, since Metal's compiler takes it that no number is NaN or infinite.
fn are_tame(numbers: vec4f) -> bool {
    return all((bitcast<vec4u>(numbers) & vec4u(0x7fffffffu)) < bitcast<vec4u>(vec4f(LARGEST)));
}
