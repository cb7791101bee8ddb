// Count the (bin, splat) pairs of each run of depth-sorted splats, for usual and for coarse bins.
// Also out: the footprints in depth order, over the depth keys, which have done their work.

#import common/scan
#import render/frame
#import render/status
#import render/footprint
#import render/runs

@group(0) @binding(1) var<storage> status: Status;
@group(0) @binding(2) var<storage> order: array<u32>;
@group(0) @binding(3) var<storage> slot_words: array<u32>;
@group(0) @binding(4) var<storage, read_write> sorted_footprints: array<u32>;
@group(0) @binding(5) var<storage, read_write> usual_sums: array<u32>;
@group(0) @binding(6) var<storage, read_write> coarse_sums: array<u32>;
@group(0) @binding(7) var<storage, read_write> large_sums: array<atomic<u32>, 2>;

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let run = group_index(at);
    if run >= arrayLength(&usual_sums) {
        return;
    }
    var sum = vec2u(0u);
    if run * RUN_LENGTH < status.visible {
        let first = run * RUN_LENGTH + at.thread;
        var footprints: array<u32, PER_THREAD>;
        @unroll for (var k = 0u; k < PER_THREAD; k++) {
            footprints[k] = slot_words[frame.footprints_at + order[min(first + k * THREADS, status.visible - 1u)]];
        }
        @unroll for (var k = 0u; k < PER_THREAD; k++) {
            if first + k * THREADS < status.visible {
                sorted_footprints[first + k * THREADS] = footprints[k];
                sum += vec2u(bins_under(footprints[k], 0u), bins_under(footprints[k], COARSE));
            }
        }
        sum = workgroup_scan(at, sum).total;
    }
    if at.thread == 0u {
        usual_sums[run] = sum.x;
        coarse_sums[run] = sum.y;
        if sum.x >= LARGE_UNIT {
            atomicAdd(&large_sums[0], sum.x / LARGE_UNIT);
            atomicAdd(&large_sums[1], sum.y / LARGE_UNIT);
        }
    }
}
