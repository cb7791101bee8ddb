// Finds a slot's row in an array that has a row for each splat, such as an attribute or the contributions.

#import frame/frame

// It has a texel for each cluster of a view, with the row of that cluster's first splat, or -1 if it has no rows.
// It is a texture because a device may allow a shader only eight storage buffers.
@bind_late var cluster_rows: texture_2d<i32>;

// Returns a negative number for a splat that has no row.
fn array_row_of(slot: u32) -> i32 {
    let cluster = slot % frame.slots_per_view / CLUSTER_SIZE;
    let width = textureDimensions(cluster_rows).x;
    let first = textureLoad(cluster_rows, vec2u(cluster % width, cluster / width), 0).x;
    return select(-1, first + i32(slot % CLUSTER_SIZE), first >= 0);
}
