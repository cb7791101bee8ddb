// In: the visible splats. Out: those that show at the pixel frame.origin, in no order.

#import common/invocation
#import frame/counts
#import frame/records
#import frame/kernel

@bind var<storage> visible: Visible;
@bind var<storage> order: array<u32>;
@bind var<storage, read_write> counters: array<atomic<u32>, 2>;
@bind var<storage, read_write> hit_slots: array<u32>;
@bind var<storage, read_write> hit_depths: array<f32>;
@bind var<storage, read_write> hit_alphas: array<f32>;

const THREADS = 256u;

fn run(at: Invocation) {
    if at.group * THREADS + at.thread >= visible.count {
        return;
    }
    let slot = order[at.group * THREADS + at.thread];
    let splat = load_record(slot);
    let alpha = alpha_from(power_of(splat, sample_of(0u, frame.origin)));
    if alpha > 0.0 {
        let index = atomicAdd(&counters[0], 1u);
        hit_slots[index] = slot;
        hit_depths[index] = splat.depth;
        hit_alphas[index] = alpha;
    }
}
