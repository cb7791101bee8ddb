// The buffer of projected splats. Each slot has SPLAT_VECTORS vectors of 16 bytes: four with FULL_SPLATS, else two.

#import frame/projected_splat

const MAX_LOG_OPACITY = 8.0;
// A kernel's number has three bits. Above them, depth_reach keeps its exponent and five bits, and is rounded up.
const KERNEL_BITS = 0x70000u;
const REACH_BITS = 0xfff80000u;

// Where one binding cannot hold them all, every second vector is in a second buffer.
@bind var<$PROJECTED_ACCESS> projected: array<vec4u>;
#if SPLIT_PROJECTED
@bind var<$PROJECTED_ACCESS> projected_odd: array<vec4u>;
#endif

fn load_vector(slot: u32, index: u32) -> vec4u {
#if SPLIT_PROJECTED
    if index % 2u == 1u {
        return projected_odd[slot * (SPLAT_VECTORS / 2u) + index / 2u];
    }
    return projected[slot * (SPLAT_VECTORS / 2u) + index / 2u];
#else
    return projected[slot * SPLAT_VECTORS + index];
#endif
}

fn load_projected(slot: u32) -> ProjectedSplat {
    let first = bitcast<vec4f>(load_vector(slot, 0u));
    let second = load_vector(slot, 1u);
    var splat = ProjectedSplat();
    splat.centre = first.xy;
    splat.u_per_x = first.z;
    splat.u_per_y = first.w;
    splat.v_per_y = bitcast<f32>(second.x);
    splat.depth = bitcast<f32>(second.y);
    splat.colour = vec3f(unpack2x16float(second.z), unpack2x16float(second.w).x);
    splat.log_opacity = f32(second.w >> 16u) * (MAX_LOG_OPACITY / 65535.0);
#if FULL_SPLATS
    let third = load_vector(slot, 2u);
    let fourth = bitcast<vec4f>(load_vector(slot, 3u));
    splat.normal = vec3f(unpack2x16snorm(third.x), unpack2x16snorm(third.y).x);
    splat.kernel = (third.y & KERNEL_BITS) >> 16u;
    splat.depth_reach = bitcast<f32>((third.y & REACH_BITS) >> 1u);
    splat.pixel_box = vec4f(vec4u(third.zw & vec2u(0xffffu), third.zw >> vec2u(16u)));
    splat.tilt = fourth.xy;
    splat.kernel_data = fourth.zw;
#endif
    return splat;
}

#if WRITES_PROJECTED
fn store_vector(slot: u32, index: u32, vector: vec4u) {
#if SPLIT_PROJECTED
    if index % 2u == 1u {
        projected_odd[slot * (SPLAT_VECTORS / 2u) + index / 2u] = vector;
    } else {
        projected[slot * (SPLAT_VECTORS / 2u) + index / 2u] = vector;
    }
#else
    projected[slot * SPLAT_VECTORS + index] = vector;
#endif
}

fn store_projected(slot: u32, splat: ProjectedSplat) {
    let red_and_green = pack2x16float(splat.colour.rg);
    let blue = pack2x16float(vec2f(splat.colour.b, 0.0));
    let opacity = pack2x16unorm(vec2f(0.0, splat.log_opacity / MAX_LOG_OPACITY));
    store_vector(slot, 0u, bitcast<vec4u>(vec4f(splat.centre, splat.u_per_x, splat.u_per_y)));
    store_vector(slot, 1u, vec4u(bitcast<vec2u>(vec2f(splat.v_per_y, splat.depth)), red_and_green, blue | opacity));
#if FULL_SPLATS
    let reach = ((bitcast<u32>(min(splat.depth_reach, 1e30)) << 1u) + ~REACH_BITS) & REACH_BITS;
    let small_fields = pack2x16snorm(vec2f(splat.normal.z, 0.0)) | (splat.kernel << 16u) | reach;
    let pixel_box = vec2u(splat.pixel_box.xy) | (vec2u(splat.pixel_box.zw) << vec2u(16u));
    store_vector(slot, 2u, vec4u(pack2x16snorm(splat.normal.xy), small_fields, pixel_box));
    store_vector(slot, 3u, bitcast<vec4u>(vec4f(splat.tilt, splat.kernel_data)));
#endif
}
#endif
