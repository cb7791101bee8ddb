// Functions that add a workgroup's keys to onesweep's totals of each digit, in every place.
//
// A shader that writes the keys can call them as it goes, which spares the sort its histogram.
// Every thread calls clear_tallies, then tally for each of its keys, then report_tallies, with barriers between.

#import sort/header

const TALLIES = PASSES * RADIX;

var<workgroup> tallies: array<atomic<u32>, TALLIES>;

fn clear_tallies(thread: u32) {
    for (var i = thread; i < TALLIES; i += THREADS) {
        atomicStore(&tallies[i], 0u);
    }
}

fn tally(ordered_key: u32) {
    @unroll for (var place = 0u; place < PASSES; place++) {
        atomicAdd(&tallies[place * RADIX + (ordered_key >> (place * DIGIT_BITS)) % RADIX], 1u);
    }
}

fn report_tallies(thread: u32) {
    for (var i = thread; i < TALLIES; i += THREADS) {
        let counted = atomicLoad(&tallies[i]);
        if counted != 0u {
            atomicAdd(&headers[i / RADIX].totals[i % RADIX], counted);
        }
    }
}
