// Where each bin's list starts among the sorted pairs. A thread for each bin, and one for the end.

#import common/invocation
#import render/status
#import render/footprint

@group(0) @binding(1) var<storage> status: Status;
@group(0) @binding(2) var<storage> pair_keys: array<u32>;
@group(0) @binding(3) var<storage, read_write> bin_starts: array<u32>;

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let bin = group_index(at) * THREADS + at.thread;
    if bin > BINS {
        return;
    }
    // A search by eighths: its seven probes overlap, where halving would wait for each.
    var start = 0u;
    for (var step = 1u << (firstLeadingBit(status.pairs | 1u) / 3u * 3u); step > 0u; step /= 8u) {
        var passed = 0u;
        @unroll for (var k = 0u; k < 7u; k++) {
            let probe = start + (k + 1u) * step - 1u;
            let key = pair_keys[min(probe, max(status.pairs, 1u) - 1u)];
            passed += u32(probe < status.pairs) & u32(key % BINS < bin);
        }
        start += passed * step;
    }
    bin_starts[bin] = start;
}
