// What a kernel's projection takes and gives.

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

// What a camera-space row vector gives for each of the Gaussian's three scaled axes.
fn along_axes(gaussian: Gaussian, row: vec3f) -> vec3f {
    let in_object = gaussian.rows * row;
    let twice = 2.0 * cross(in_object, gaussian.quat.yzw);
    return (in_object + gaussian.quat.x * twice + cross(twice, gaussian.quat.yzw)) * gaussian.scales;
}

// By their bits, since Metal's compiler takes it that no number is NaN or infinite.
fn are_tame(numbers: vec4f) -> bool {
    return all((bitcast<vec4u>(numbers) & vec4u(0x7fffffffu)) < bitcast<vec4u>(vec4f(LARGEST)));
}
