// The KERNELS of the frame's splats, behind one set of functions. Each has a file in kernels/ with:
//   project_NAME(gaussian)     its record and extent
//   NAME_power(splat, sample)  its falloff
//   NAME_meets(splat, pixels)  whether it may show in a box of pixel centres
// Frames of ONLY_ELLIPSES call kernels/ellipse directly, in a quicker form.

#import frame/frame
#import kernels/ellipse
#for KERNELS
#import kernels/$name
#endfor

@bind var<storage> instances: array<Instance>;

fn project_gaussian(kernel: u32, gaussian: Gaussian) -> Projected {
#for KERNELS
    if $last || kernel == $number {
        return project_$name(gaussian);
    }
#endfor
    return Projected();
}

fn power_of(splat: Record, sample: Sample) -> f32 {
#for KERNELS
    if $last || splat.kernel == $number {
        return ${name}_power(splat, sample);
    }
#endfor
    return -1.0;
}

fn meets(splat: Record, pixels: vec4f) -> bool {
    let overlaps = ONLY_ELLIPSES || (all(splat.box.xy < pixels.zw) && all(splat.box.zw + 1.0 > pixels.xy));
#for KERNELS
    if $last || splat.kernel == $number {
        return overlaps & ${name}_meets(splat, pixels);
    }
#endfor
    return false;
}

fn intrinsics_of(view: u32) -> vec4f {
    return instances[view * frame.view_rows].intrinsics;
}

fn sample_of(view: u32, pixel: vec2u) -> Sample {
    return sample_at(vec2f(pixel) + 0.5, intrinsics_of(view));
}
