// The kernel of 3DGUT (Wu et al., 2025): the Gaussian's greatest value along the pixel's ray, with no blur.

#import frame/rays

fn project_ray(gaussian: Gaussian) -> Projected {
    return trace(gaussian).projected;
}

fn ray_power(splat: Record, sample: Sample) -> f32 {
    return splat.peak - traced_falloff(splat, splat.extra.x, sample);
}

fn ray_meets(splat: Record, pixels: vec4f) -> bool {
    return traced_meets(splat, splat.extra.x, pixels);
}
