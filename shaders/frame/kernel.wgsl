// Dispatches on a splat's kernel. KERNELS lists those that the frame's instances use.
//
// Each kernel is a file in kernels/ with three functions:
//   project_NAME(gaussian)       returns the projected splat and its extent.
//   NAME_power(splat, sample)    returns log2(255 alpha) at a pixel.
//   NAME_touches(splat, pixels)  says whether the splat may show within a box of pixel centres.
// With ONLY_ELLIPSES, the rasterizers call quicker functions of kernels/ellipse.wgsl directly.

#import frame/instances
#import kernels/ellipse
#for KERNELS
#import kernels/$name
#endfor

fn project_gaussian(kernel: u32, gaussian: Gaussian) -> Projection {
#for KERNELS
    if $last || kernel == $number {
        return project_$name(gaussian);
    }
#endfor
    return Projection();
}

fn power_of(splat: ProjectedSplat, sample: Sample) -> f32 {
#for KERNELS
    if $last || splat.kernel == $number {
        return ${name}_power(splat, sample);
    }
#endfor
    return -1.0;
}

// A box of pixel centres is low x, low y, high x, high y.
fn touches(splat: ProjectedSplat, pixels: vec4f) -> bool {
    let boxes_overlap = ONLY_ELLIPSES || (all(splat.pixel_box.xy < pixels.zw) && all(splat.pixel_box.zw + 1.0 > pixels.xy));
#for KERNELS
    if $last || splat.kernel == $number {
        return boxes_overlap & ${name}_touches(splat, pixels);
    }
#endfor
    return false;
}

fn sample_of(view: u32, pixel: vec2u) -> Sample {
    return sample_at(vec2f(pixel) + 0.5, intrinsics_of(view));
}
