// Where each bin's list starts among the sorted pairs. A thread for each bin, and one for the end.

#import common/invocation
#import frame/counts
#import frame/footprint

@bind var<storage> pairs: Pairs;
@bind var<storage> pair_keys: array<u32>;
@bind var<storage, read_write> bin_starts: array<u32>;

const THREADS = 64u;

fn run(at: Invocation) {
    let bin = at.group * THREADS + at.thread;
    if bin > BINS {
        return;
    }
    // A search by eighths: its seven probes overlap, where halving would wait for each.
    var start = 0u;
    for (var step = 1u << (highest_bit(pairs.count | 1u) / 3u * 3u); step > 0u; step /= 8u) {
        var passed = 0u;
        @unroll for (var k = 0u; k < 7u; k++) {
            let probe = start + (k + 1u) * step - 1u;
            let key = pair_keys[min(probe, max(pairs.count, 1u) - 1u)];
            passed += u32(probe < pairs.count) & u32(key % BINS < bin);
        }
        start += passed * step;
    }
    bin_starts[bin] = start;
}
