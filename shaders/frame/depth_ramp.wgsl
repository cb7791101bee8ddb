// Shows a depth as a colour: near is warm, and far is cool.
// The colour follows the sort key, because the keys already spread the depths in view evenly.

#import frame/visible
#import frame/depth_key

@bind var<storage> visible: Visible;
@bind var<storage> key_ranges: array<KeyRange, DEPTH_BINS>;

fn depth_ramp(depth: f32) -> vec3f {
    let ordered = clamp(ordered_depth(depth), visible.nearest, visible.farthest);
    let fraction = f32(key_in(key_ranges[ordered >> DEPTH_BIN_SHIFT], ordered)) / f32(1u << FITTED_KEY_BITS);
    let warm = mix(vec3f(0.99, 0.91, 0.35), vec3f(0.80, 0.27, 0.42), saturate(2.0 * fraction));
    return mix(warm, vec3f(0.10, 0.12, 0.50), saturate(2.0 * fraction - 1.0));
}
