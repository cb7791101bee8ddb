// What render/fit_keys.wgsl reports about the splats that survive culling, to later stages and to the host.

struct Visible {
    count: u32,  // It comes first, so that the sort can read it as its count.
    nearest: u32,  // Both are ordered depths; see frame/depth_key.wgsl.
    farthest: u32,
}
