// The row of the surface splat in its instance's arrays.

#import frame/record
#import frame/owners

fn index_at(splat: Record, slot: u32) -> i32 {
    return owner_of(slot).y;
}
