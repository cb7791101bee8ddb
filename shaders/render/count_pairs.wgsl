// Count the (bin, splat) pairs of each run of depth-sorted splats, for usual and for coarse bins.
// Also out: the footprints in depth order, over the depth keys, which have done their work.

#import common/scan
#import frame/counts
#import frame/footprint
#import frame/runs

@bind var<storage> visible: Visible;
@bind var<storage> order: array<u32>;
@bind var<storage> footprints: array<u32>;
@bind var<storage, read_write> sorted_footprints: array<u32>;
@bind var<storage, read_write> usual_sums: array<u32>;
@bind var<storage, read_write> coarse_sums: array<u32>;
@bind var<storage, read_write> counters: array<atomic<u32>, 2>;

fn run(at: Invocation) {
    let nth = at.group;
    if nth >= arrayLength(&usual_sums) {
        return;
    }
    var sum = vec2u(0u);
    if nth * RUN_LENGTH < visible.count {
        let first = nth * RUN_LENGTH + at.thread;
        var gathered: array<u32, PER_THREAD>;
        @unroll for (var k = 0u; k < PER_THREAD; k++) {
            gathered[k] = footprints[order[min(first + k * THREADS, visible.count - 1u)]];
        }
        @unroll for (var k = 0u; k < PER_THREAD; k++) {
            if first + k * THREADS < visible.count {
                sorted_footprints[first + k * THREADS] = gathered[k];
                sum += vec2u(bins_under(gathered[k], 0u), bins_under(gathered[k], COARSE));
            }
        }
        sum = workgroup_scan(at, sum).total;
    }
    if at.thread == 0u {
        usual_sums[nth] = sum.x;
        coarse_sums[nth] = sum.y;
        if sum.x >= LARGE_UNIT {
            atomicAdd(&counters[0], sum.x / LARGE_UNIT);
            atomicAdd(&counters[1], sum.y / LARGE_UNIT);
        }
    }
}
