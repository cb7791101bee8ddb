// Lists the splats that show at the pixel frame.origin, in no particular order. A thread takes one visible splat.
// The CPU then puts the list into depth order, and finds the splat with the greatest blend weight.
//
// A splat's *slot* is its index in the frame's buffers. Its *hit* is the point of the pixel's ray where it is densest.

#import common/invocation
#import frame/kernel
#import frame/projected_buffer
#import frame/visible

@bind var<storage> visible: Visible;
@bind var<storage> sorted_slots: array<u32>;
@bind var<storage, read_write> hit_count: atomic<u32>;
@bind var<storage, read_write> hit_splats: array<vec2u>;  // Each one's position in the sorted order, and its slot.
@bind var<storage, read_write> hit_depths: array<f32>;
@bind var<storage, read_write> hit_alphas: array<f32>;

const THREADS = 256u;

fn run(at: Invocation) {
    let position = at.group * THREADS + at.thread;
    if position >= visible.count {
        return;
    }
    let slot = sorted_slots[position];
    let splat = load_projected(slot);
    let sample = sample_of(0u, frame.origin);  // The pixel's ray in the only view.
    let alpha = alpha_from(power_of(splat, sample));
    if alpha > 0.0 {
        let index = atomicAdd(&hit_count, 1u);
        hit_splats[index] = vec2u(position, slot);
        hit_depths[index] = at_hit(splat, sample).depth;
        hit_alphas[index] = alpha;
    }
}
