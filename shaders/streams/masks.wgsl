// A modifier: the instances' masks of hidden and of selected splats, with a bit for each splat.
// They lie outside the pages, so that changing one uploads no splats.

#import common/table
#import streams/splat

// All masks lie end to end.
@bind_late var masks: texture_2d<i32>;

fn is_in_mask(start: u32, row: u32) -> bool {
    if start == NO_MASK {
        return false;
    }
    let bits = bitcast<u32>(table_entry(masks, start + row / 32u));
    return (bits >> (row % 32u)) % 2u == 1u;
}

fn apply_masks(splat: ptr<function, Splat>, source: Source) {
    let row = source.cluster.first_row + source.offset;
    splat.opacity = select(splat.opacity, 0.0, is_in_mask(source.instance.hidden_start, row));
    splat.highlighted = HIGHLIGHTS_SELECTION && is_in_mask(source.instance.selected_start, row);
}
