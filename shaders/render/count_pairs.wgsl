// Count the (bin, splat) pairs of each run of depth-sorted splats, for usual and for coarse bins.
// Also out: the runs' helpers, and the footprints in depth order, over the depth keys, which have done their work.

#import common/scan
#import frame/counts
#import frame/footprint
#import frame/runs

@bind var<storage> visible: Visible;
@bind var<storage> order: array<u32>;
@bind var<storage> footprints: array<u32>;
@bind var<storage, read_write> sorted_footprints: array<u32>;
@bind var<storage, read_write> counters: array<array<atomic<u32>, 2>>;
@bind var<storage, read_write> helpers: array<array<u32, 2>>;

fn report(nth: u32, word: u32, sum: u32) {
    atomicStore(&counters[RUN_PAIRS + nth][word], sum);
    atomicAdd(&counters[SPAN_PAIRS + nth / SPAN][word], sum);
    atomicAdd(&counters[ALL_PAIRS][word], sum);
    let wanted = (sum - 1u) / SHARE;
    if wanted > 0u {
        let first = atomicAdd(&counters[ALL_HELPERS][word], wanted);
        // Where the helpers do not fit, nor do the pairs.
        for (var helper = first; helper < min(first + wanted, arrayLength(&helpers)); helper++) {
            helpers[helper][word] = (nth << SHARE_BITS) | (helper - first + 1u);
        }
    }
}

fn run(at: Invocation) {
    if at.group * RUN_LENGTH >= visible.count {
        return;
    }
    let first = at.group * RUN_LENGTH + at.thread;
    var gathered: array<u32, PER_THREAD>;
    @unroll for (var k = 0u; k < PER_THREAD; k++) {
        gathered[k] = footprints[order[min(first + k * THREADS, visible.count - 1u)]];
    }
    var sum = vec2u(0u);
    @unroll for (var k = 0u; k < PER_THREAD; k++) {
        if first + k * THREADS < visible.count {
            sorted_footprints[first + k * THREADS] = gathered[k];
            sum += vec2u(bins_under(gathered[k], 0u), bins_under(gathered[k], COARSE));
        }
    }
    sum = workgroup_scan(at, sum).total;
    if at.thread < 2u {
        report(at.group, at.thread, select(sum.x, sum.y, at.thread == 1u));
    }
}
