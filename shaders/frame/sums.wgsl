// What has been blended into a pixel.

struct Sums {
    light: vec4f,
#for BLENDED
    $name: vec4f,  // the weighted sum of its values, and the sum of the weights
#endfor
}

// A batch of splats sums an output's values as so many units from a zero, so that half precision is enough.
struct Scale {
    zero: f32,
    unit: f32,
}

fn per(weight: f32) -> f32 {
    return select(0.0, 1.0 / weight, weight > 0.0);
}
