// Binning takes the depth-sorted splats in runs, a workgroup for each, and sums their pairs by spans of runs.

const THREADS = 256u;
const PER_THREAD = 2u;
const RUN_BITS = 9u;
const RUN_LENGTH = 1u << RUN_BITS;
const_assert RUN_LENGTH == THREADS * PER_THREAD;
const SPAN = THREADS;

// A workgroup writes at most SHARE pairs. A run of large splats has a helper for each further share.
const SHARE = 4096u;
const SHARE_BITS = 9u;  // of a helper's word, under its run

// The places in `counters`. Each has two words: one for usual bins, and one for coarse.
const ALL_PAIRS = 0u;
const ALL_HELPERS = 1u;
const SPAN_PAIRS = 2u;
const RUN_PAIRS = 2050u;  // which leaves spans for 2²⁸ slots
