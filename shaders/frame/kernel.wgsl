// Dispatches on a splat's kernel. KERNELS lists those that the frame's instances use. Through a wide lens,
// kernels/wide.wgsl takes the place of them all.
//
// Each kernel is a file in kernels/ that defines:
//   project_NAME(gaussian)       returns the projected splat and its extent.
//   NAME_power(splat, sample)    returns log2(255 alpha) at a pixel.
//   NAME_touches(splat, pixels)  says whether the splat may show within a box of pixel centres.
//   NAME_hit(splat, sample)      returns the depth at which the pixel's ray passes through the splat's densest part.
//   NAME_blends_hits             says whether expected depth is that of the hits, and not of the centres.
// With ONLY_ELLIPSES, the rasterizers call quicker functions of kernels/ellipse.wgsl directly.

#import frame/instances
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

// Returns the splat with the depth of its hit on the pixel's ray. It needs FINDS_HITS.
fn at_hit(given: ProjectedSplat, sample: Sample) -> ProjectedSplat {
    var splat = given;
#for KERNELS
    if $last || splat.kernel == $number {
        splat.depth = ${name}_hit(given, sample);
        return splat;
    }
#endfor
    return splat;
}

// Returns the splat with the depth that it adds to the pixel's expected depth.
fn as_blended(given: ProjectedSplat, sample: Sample) -> ProjectedSplat {
    var splat = given;
#for KERNELS
    if $last || splat.kernel == $number {
        splat.depth = select(given.depth, ${name}_hit(given, sample), ${name}_blends_hits);
        return splat;
    }
#endfor
    return splat;
}

// A box of pixel centres is low x, low y, high x, high y.
fn touches(splat: ProjectedSplat, pixels: vec4f) -> bool {
    let starts_before = splat.pixel_box.xy < pixels.zw;
    let ends_after = splat.pixel_box.zw + 1.0 > pixels.xy;
    let columns_overlap = select(starts_before.x & ends_after.x, starts_before.x | ends_after.x, crosses_seam(splat));
    let boxes_overlap = ONLY_ELLIPSES || (columns_overlap & starts_before.y & ends_after.y);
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
