// The kernel of 3DGUT (Wu et al., 2025): the Gaussian's greatest value along the pixel's ray, with no blur.
// kernel_data.x is the `bend` of kernels/footprint.wgsl.

#import kernels/traced

const ray_blends_hits = true;

fn project_ray(gaussian: Gaussian) -> Projection {
    return trace(gaussian).projection;
}

fn ray_power(splat: ProjectedSplat, sample: Sample) -> f32 {
    return splat.log_opacity - traced_falloff(splat, splat.kernel_data.x, sample);
}

fn ray_hit(splat: ProjectedSplat, sample: Sample) -> f32 {
    return traced_hit(splat, splat.kernel_data.x, sample);
}

fn ray_touches(splat: ProjectedSplat, pixels: vec4f) -> bool {
    return traced_touches(splat, splat.kernel_data.x, pixels);
}
