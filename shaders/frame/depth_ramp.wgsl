// A depth as a colour: near is warm and far is cool. The sort keys already spread the depths in view evenly.

#import frame/counts
#import frame/depth_key

@bind var<storage> visible: Visible;
@bind var<storage> bands: array<Band, BANDS>;

fn depth_ramp(depth: f32) -> vec3f {
    let ordered = clamp(ordered_depth(depth), visible.nearest, visible.farthest);
    let part = f32(key_in(bands[ordered >> BAND_SHIFT], ordered)) / f32(1u << FITTED_BITS);
    let warm = mix(vec3f(0.99, 0.91, 0.35), vec3f(0.80, 0.27, 0.42), saturate(2.0 * part));
    return mix(warm, vec3f(0.10, 0.12, 0.50), saturate(2.0 * part - 1.0));
}
