// The row of the surface splat in its instance's arrays.

#import frame/projected_splat
#import frame/owners

fn index_value(splat: ProjectedSplat, slot: u32) -> i32 {
    return owner_of(slot).y;
}
