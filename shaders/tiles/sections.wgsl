// How binning divides its work.
//
// The depth-sorted splats are taken in sections of SECTION_SIZE. The workgroup that writes a section's tile
// intersections must know how many come before them. It adds up the counts of whole spans of sections, and then those
// of the earlier sections in its own span. That takes the place of a prefix sum.

const SECTION_BITS = 9u;
const SECTION_SIZE = 1u << SECTION_BITS;
const SECTIONS_PER_SPAN = 256u;

// A workgroup writes at most this many intersections. A section that has more gets an extra workgroup for each
// further share. An extra workgroup's task is one word: its section, and in the low SHARE_BITS its share's number.
const SHARE_SIZE = 4096u;
const SHARE_BITS = 9u;

// Where each count is in section_counts. Each entry has two words: one for bins of the usual size, one for COARSE_BINS.
const TOTAL_INTERSECTIONS = 0u;
const TOTAL_EXTRA_TASKS = 1u;
const SPAN_COUNTS = 2u;
const SECTION_COUNTS = 2050u;  // This leaves enough spans for 2²⁸ slots.
