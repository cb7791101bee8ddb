// The position of the surface splat's instance in renderer.instances.

#if SHOWING
// Steps of the golden angle keep neighbouring numbers far apart in hue.
fn show_instance(texel: vec4i) -> vec3f {
    return (0.6 + 0.38 * cos(2.39996 * f32(texel.x) + vec3f(0.0, 2.094, 4.189))) * f32(texel.x >= 0);
}
#else
#import frame/projected_splat
#import frame/owners

fn instance_value(splat: ProjectedSplat, slot: u32) -> i32 {
    return owner_of(slot).x;
}
#endif
