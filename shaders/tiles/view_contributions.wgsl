// What each slot contributes to one view, for WEIGHT_CHANNELS channels of the pixels' weights.
//
// Many workgroups add to a slot, in no fixed order. So the sums are integers, which add up the same in any order.
// A slot has a low and a high word for each channel, which make a signed 64-bit number in fixed point. Its last word
// holds the bits of its greatest blend weight, which compare as the floats do.

const WORDS_PER_SLOT = 2u * WEIGHT_CHANNELS + 1u;
// The pixels' weights are scaled into -1..1, so the sum over a block of 64 pixels fits 32 bits.
const FIXED_POINT_ONE = 16777216.0;

@bind var<storage, read_write> view_contributions: array<atomic<u32>>;

// The greatest magnitude of the pixels' weights in each channel, as textureLoad returns it and as the caller gave it.
// The two differ for bytes, which a texture divides by 255.
struct WeightScales {
    as_loaded: vec4f,
    as_given: vec4f,
}

@bind var<uniform> weight_scales: WeightScales;
