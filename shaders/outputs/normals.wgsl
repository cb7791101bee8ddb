// The splats' normals in camera space, averaged by the blend weights and scaled to unit length.

#import frame/projected_splat
#import frame/vectors

fn normals_value(splat: ProjectedSplat) -> vec3f {
    return splat.normal;
}

fn finish_normals(sum: vec4f) -> vec4f {
    return vec4f(safe_normalize(sum.xyz), 0.0);
}

// Normal maps are usually shown with +Y up, and with blue towards the viewer.
fn show_normals(texel: vec4f) -> vec3f {
    return 0.5 + vec3f(0.5, -0.5, -0.5) * texel.xyz;
}
