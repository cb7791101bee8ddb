// Which cluster each workgroup of projection takes, and in which view.
//
// A placement says which cluster fills some slots of one view, and each workgroup takes one. Usually every cluster
// of the page is placed in every view. But where each view has chosen its own levels of detail, a table lists them.

#import common/table
#import streams/splat

struct PlacedCluster {
    view: u32,
    cluster: Cluster,
    slot_count: u32,  // Those past the cluster's splats are culled.
}

#if LISTS_PLACEMENTS
// A placement with no cluster stands for the unused slots of this many, or of all that its view has left.
const MAX_UNUSED_CLUSTERS = 32u;

// It holds the number of placements, then the position of each, and then the index of each one's cluster in
// `clusters`. A position counts clusters from the first view's first slot. The index is negative for unused slots.
@bind_late var placements: texture_2d<i32>;

fn placement_count() -> u32 {
    return u32(table_entry(placements, 0u));
}

fn placed_cluster(placement: u32) -> PlacedCluster {
    let position = u32(table_entry(placements, 1u + placement));
    let index = table_entry(placements, 1u + placement_count() + placement);
    let clusters_per_view = frame.slots_per_view / CLUSTER_SIZE;
    let number = position % clusters_per_view;
    var cluster = Cluster();  // It has no splats.
    var slot_count = min(MAX_UNUSED_CLUSTERS, clusters_per_view - number) * CLUSTER_SIZE;
    if index >= 0 {
        cluster = clusters[index];
        slot_count = CLUSTER_SIZE;
    }
    cluster.number = number;
    return PlacedCluster(position / clusters_per_view, cluster, slot_count);
}
#else
fn placement_count() -> u32 {
    return frame.views * arrayLength(&clusters);
}

fn placed_cluster(placement: u32) -> PlacedCluster {
    return PlacedCluster(placement % frame.views, clusters[placement / frame.views], CLUSTER_SIZE);
}
#endif
