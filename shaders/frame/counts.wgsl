// What the stages of a frame count for the later ones, and for the host.

struct Visible {
    count: u32,  // first, so that the sort can read it
    nearest: u32,  // as ordered depths
    farthest: u32,
    quad_indices: u32,  // from here, the arguments of the indexed draw of quads
    quad_batches: u32,
    first_index: u32,
    base_vertex: u32,
    first_batch: u32,
}

struct Pairs {
    count: u32,  // first, so that the sort can read it
    coarsening: u32,  // log2 of how much larger than usual this frame's bins are
    wanted: u32,  // the count with the finest bins that could ever fit
    most_wanted: u32,  // over all frames so far
}

const QUADS_PER_BATCH = 1024u;
