// Vector maths that must survive very large and very small values.

// Anything beyond this counts as infinite. It leaves room for the arithmetic that follows.
const MAX_FINITE = 1e30;

// Returns the inverse of the matrix with these rows, times its determinant.
fn adjugate(rows: mat3x3f) -> mat3x3f {
    return mat3x3f(cross(rows[1], rows[2]), cross(rows[2], rows[0]), cross(rows[0], rows[1]));
}

// Like normalize, but it neither overflows nor underflows, and it leaves a zero vector zero.
fn safe_normalize(vector: vec3f) -> vec3f {
    let scaled = vector / max(max(abs(vector.x), abs(vector.y)), max(abs(vector.z), 1.0 / MAX_FINITE));
    return scaled * inverseSqrt(max(dot(scaled, scaled), 1.0 / MAX_FINITE));
}

// It compares bits, because Metal's compiler assumes that no number is NaN or infinite.
fn is_finite(numbers: vec4f) -> bool {
    return all((bitcast<vec4u>(numbers) & vec4u(0x7fffffffu)) < bitcast<vec4u>(vec4f(MAX_FINITE)));
}
