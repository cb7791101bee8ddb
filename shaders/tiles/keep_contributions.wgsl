// Adds one view's contributions to the running totals of all views, and zeroes them for the next view.
// A thread takes one slot.

#import common/invocation
#import frame/array_rows
#import tiles/view_contributions

// For each splat, its total for each channel, and then its greatest blend weight.
@bind_late var<storage, read_write> contributions: array<f32>;

const THREADS = CLUSTER_SIZE;

fn float_from(low: u32, high: u32) -> f32 {
    // The low word is taken as signed, so that a small negative sum does not cancel against its high word.
    let high_part = bitcast<i32>(high + (low >> 31u));
    return (f32(high_part) * 4294967296.0 + f32(bitcast<i32>(low))) / FIXED_POINT_ONE;
}

fn run(at: Invocation) {
    let slot = at.group * THREADS + at.thread;
    if slot >= frame.slots {
        return;
    }
    let first_word = slot * WORDS_PER_SLOT;
    let peak = bitcast<f32>(atomicLoad(&view_contributions[first_word + WORDS_PER_SLOT - 1u]));
    if peak == 0.0 {
        return;
    }
    let first = u32(array_row_of(slot)) * (WEIGHT_CHANNELS + 1u);
    @unroll for (var channel = 0u; channel < WEIGHT_CHANNELS; channel++) {
        let low = atomicExchange(&view_contributions[first_word + 2u * channel], 0u);
        let high = atomicExchange(&view_contributions[first_word + 2u * channel + 1u], 0u);
        contributions[first + channel] += float_from(low, high) * weight_scales.as_given[channel];
    }
    contributions[first + WEIGHT_CHANNELS] = max(contributions[first + WEIGHT_CHANNELS], peak);
    atomicStore(&view_contributions[first_word + WORDS_PER_SLOT - 1u], 0u);
}
