// Which cluster each workgroup of projection takes, and in which view.
//
// An assignment gives one cluster its slots in one view, and each workgroup takes one. Usually every cluster of the
// page is assigned in every view. But a capture that has to choose among levels of detail lists its assignments.

#import common/table
#import frame/frame
#import streams/splat

struct Assignment {
    cluster: Cluster,
    view: u32,
    first_slot: u32,
    slot_count: u32,  // Those past the cluster's splats are culled.
}

#if LISTS_ASSIGNMENTS
// An assignment with no cluster covers this many unused slots, or the rest of its view if that is less.
const MAX_UNUSED_SLOTS = 8192u;

// It holds the number of assignments, then the first slot of each, and then the index of each one's cluster in
// `clusters`. That index is negative if there is no cluster.
@bind_late var assignments: texture_2d<i32>;

fn assignment_count() -> u32 {
    return u32(table_entry(assignments, 0u));
}

fn assignment_of(workgroup_number: u32) -> Assignment {
    let first_slot = u32(table_entry(assignments, 1u + workgroup_number));
    let index = table_entry(assignments, 1u + assignment_count() + workgroup_number);
    let view = view_of(first_slot);
    if index < 0 {
        let rest_of_view = (view + 1u) * frame.slots_per_view - first_slot;
        return Assignment(Cluster(), view, first_slot, min(MAX_UNUSED_SLOTS, rest_of_view));
    }
    return Assignment(clusters[index], view, first_slot, CLUSTER_SIZE);
}
#else
fn assignment_count() -> u32 {
    return frame.views * arrayLength(&clusters);
}

fn assignment_of(workgroup_number: u32) -> Assignment {
    let cluster = clusters[workgroup_number / frame.views];
    let view = workgroup_number % frame.views;
    return Assignment(cluster, view, view * frame.slots_per_view + cluster.number * CLUSTER_SIZE, CLUSTER_SIZE);
}
#endif
