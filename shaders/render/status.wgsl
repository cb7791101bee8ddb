// What the stages of a frame work out for the later ones and for the host.

struct Status {
    pairs: u32,  // first, so that the bin sorter can read it as its count
    visible: u32,
    most_pairs_wanted: u32,  // over all frames so far
    coarsening: u32,  // log2 of how much larger than usual this frame's bins are
    nearest: u32,  // as ordered depths
    farthest: u32,
    quad_indices: u32,  // from here, the arguments of the indexed draw of quads
    quad_batches: u32,
    first_index: u32,
    base_vertex: u32,
    first_batch: u32,
}

const QUADS_PER_BATCH = 1024u;
