// Finds which splat of which instance a slot holds.

#import frame/frame

// For each cluster of a view: the number of its instance, and the row of its first splat in that instance.
// If the views draw different clusters, it has those of all views, one view after another.
@bind_late var<storage> owners: array<vec2i>;

// Returns the instance's number and the splat's row.
fn owner_of(slot: u32) -> vec2i {
    return owners[slot / CLUSTER_SIZE % arrayLength(&owners)] + vec2i(0, i32(slot % CLUSTER_SIZE));
}
