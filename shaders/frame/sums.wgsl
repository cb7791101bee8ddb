// What has been blended into one pixel so far.

struct Sums {
    colour: vec3f,  // The sum of blend weight times colour.
    transmittance: f32,
#for BLENDED
    $name: vec4f,  // xyz is the sum of blend weight times this output's value, and w is the sum of the weights.
#endfor
}

fn reciprocal_or_zero(weight: f32) -> f32 {
    return select(0.0, 1.0 / weight, weight > 0.0);
}
