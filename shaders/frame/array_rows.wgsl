// Finds a slot's row in an array that has a row for each splat, such as an attribute or the contributions.

#import common/table
#import frame/frame

// It has an entry for each cluster of a view, with the row of that cluster's first splat, or -1 if it has no rows.
@bind_late var cluster_rows: texture_2d<i32>;

// Returns a negative number for a splat that has no row.
fn array_row_of(slot: u32) -> i32 {
    let cluster = slot % frame.slots_per_view / CLUSTER_SIZE;
    let first = table_entry(cluster_rows, cluster);
    return select(-1, first + i32(slot % CLUSTER_SIZE), first >= 0);
}
