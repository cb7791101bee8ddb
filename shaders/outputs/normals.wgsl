// Normals in camera space, averaged by the blend weights, and of unit length.

#import frame/gaussian
#import frame/sums

fn normals_of(splat: Record) -> vec3f {
    return splat.normal;
}

fn scale_normals(first_depth: f32, last_depth: f32) -> Scale {
    return Scale(0.0, 1.0 / 256.0);
}

fn finish_normals(sum: vec4f) -> vec4f {
    return vec4f(unit(sum.xyz), 0.0);
}

// As normal maps are shown: +Y up, and blue towards the viewer.
fn show_normals(texel: vec4f) -> vec3f {
    return 0.5 + vec3f(0.5, -0.5, -0.5) * texel.xyz;
}
