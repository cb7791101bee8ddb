// The tile rasterizer's START_HOOK, which every thread of render/fit_keys.wgsl calls.
// It zeroes the counters that later stages add to, which saves a dispatch for that.

#import tiles/sections
#import tiles/tile_lists

@bind var<storage, read_write> section_counts: array<vec2u>;
@bind var<storage, read_write> class_counts: array<u32>;

const_assert THREADS == CLASSES;

fn start_frame(view: u32, thread: u32, visible_count: u32) {
    class_counts[view * CLASSES + thread] = 0u;
    let last = SPAN_COUNTS + visible_count / (SECTIONS_PER_SPAN * SECTION_SIZE);
    for (var index = thread; view == 0u && index <= last; index += THREADS) {
        section_counts[index] = vec2u(0u);
    }
}
