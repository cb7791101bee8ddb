// A modifier: the stream of motion, which moves, turns and fades a splat to its instance's time.
// splatview/splats/motion.py has the model. A splat has four vectors of f32:
//   the displacement's coefficient of dt, and the peak time;
//   its coefficient of dt², and the reciprocal of the fade's standard deviation;
//   its coefficient of dt³;
//   the change of the stored quaternion in a unit of time.

#import streams/splat

const MOTION_VECTORS = 4u;

fn apply_motion(splat: ptr<function, Splat>, source: Source) {
    let start = source.cluster.stream_starts[MOTION_STREAM];
    if start == NO_STREAM {
        return;
    }
    let first = start + MOTION_VECTORS * source.offset;
    let linear = bitcast<vec4f>(page[first]);
    let quadratic = bitcast<vec4f>(page[first + 1u]);
    let cubic = bitcast<vec4f>(page[first + 2u]);
    let spin = bitcast<vec4f>(page[first + 3u]);
    let dt = source.instance.time - linear.w;
    splat.mean += dt * (linear.xyz + dt * (quadratic.xyz + dt * cubic.xyz));
    let turned = splat.quat + dt * spin;
    splat.quat = select(splat.quat, turned, dot(turned, turned) > 0.0);
    let sigmas = min(abs(dt) * quadratic.w, 10.0);
    splat.opacity *= exp(-0.5 * sigmas * sigmas);
}
