// Binning takes the depth-sorted splats in runs, a workgroup for each.

const THREADS = 256u;
const PER_THREAD = 2u;
const RUN_BITS = 9u;
const RUN_LENGTH = 1u << RUN_BITS;
const_assert RUN_LENGTH == THREADS * PER_THREAD;

// A total of pairs can wrap around. A second total in this unit cannot, and gives that away.
const LARGE_UNIT = 4096u;

fn unwrapped(totals: vec2u, large_sums: vec2u) -> vec2u {
    return select(totals, vec2u(0xffffffffu), large_sums >= vec2u(0x80000000u / LARGE_UNIT));
}
