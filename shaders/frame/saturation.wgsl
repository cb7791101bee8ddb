// Lets a segment skip the pixels that finished segments in front of it have saturated.
// A pixel's word says: "the segments up to number n absorb at least this much". Racing updates may
// lose a term but stay true, and merge ignores whatever lies behind a saturated pixel, so the image
// does not depend on the timing.

#import frame/segments

@bind var<storage, read_write> saturation: array<atomic<u32>>;

const STEPS_PER_HALVING = 256.0;
// The margin covers the rounding of the sheets that merge multiplies.
const FULLY_ABSORBED = u32((0.25 - log2(SATURATED)) * STEPS_PER_HALVING);

fn hides(word: u32, segment: u32) -> bool {
    return (word >> 16u) < segment && (word & 0xffffu) >= FULLY_ABSORBED;
}

fn is_hidden(index: u32, segment: u32) -> bool {
    return hides(atomicLoad(&saturation[index]), segment);
}

fn add_absorption(index: u32, segment: u32, through: f32) {
    let absorbed = u32(-log2(clamp(through, 1e-6, 1.0)) * STEPS_PER_HALVING);
    if absorbed == 0u {
        return;
    }
    let word = atomicLoad(&saturation[index]);
    if !hides(word, segment) {
        let last = select(max(word >> 16u, segment), segment, absorbed >= FULLY_ABSORBED);
        atomicStore(&saturation[index], (last << 16u) | min((word & 0xffffu) + absorbed, FULLY_ABSORBED));
    }
}
