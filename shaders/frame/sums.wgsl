// What has been blended into a pixel.

struct Sums {
    light: vec4f,
#for BLENDED
    $name: vec4f,  // the weighted sum of its values, and the sum of the weights
#endfor
}

fn per(weight: f32) -> f32 {
    return select(0.0, 1.0 / weight, weight > 0.0);
}
