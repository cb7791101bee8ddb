// The quad rasterizer's START_HOOK, which every thread of render/fit_keys.wgsl calls.
// It writes the arguments of the indirect draw.

#import quads/grouping

// The arguments of an indexed draw, in WebGPU's order.
struct DrawArguments {
    index_count: u32,
    instance_count: u32,
    first_index: u32,
    base_vertex: u32,
    first_instance: u32,
}

@bind var<storage, read_write> draw_arguments: DrawArguments;

fn start_frame(view: u32, thread: u32, visible_count: u32) {
    if view == 0u && thread == 0u {
        draw_arguments = DrawArguments(6u * QUADS_PER_GROUP, ceil_div(visible_count, QUADS_PER_GROUP), 0u, 0u, 0u);
    }
}
