// Lets a segment skip the pixels that finished segments in front of it have saturated.
//
// Each pixel of a cut tile has a word that says: "the segments up to number n absorb at least this much". The high 16
// bits are n, and the low 16 are -log2(transmittance) in fixed point. Racing updates may lose a term, but the word
// stays true. tiles/merge.wgsl ignores whatever lies behind a saturated pixel, so timing never changes the image.

#import tiles/segments

@bind var<storage, read_write> saturation: array<atomic<u32>>;

const STEPS_PER_HALVING = 256.0;
// The margin covers the rounding of the partial sums that merging multiplies.
const FULLY_ABSORBED = u32((0.25 - log2(MIN_TRANSMITTANCE)) * STEPS_PER_HALVING);

fn hides(word: u32, segment_number: u32) -> bool {
    return (word >> 16u) < segment_number && (word & 0xffffu) >= FULLY_ABSORBED;
}

fn is_hidden(index: u32, segment_number: u32) -> bool {
    return hides(atomicLoad(&saturation[index]), segment_number);
}

fn add_absorption(index: u32, segment_number: u32, transmittance: f32) {
    let absorbed = u32(-log2(clamp(transmittance, 1e-6, 1.0)) * STEPS_PER_HALVING);
    if absorbed == 0u {
        return;
    }
    let word = atomicLoad(&saturation[index]);
    if !hides(word, segment_number) {
        let last = select(max(word >> 16u, segment_number), segment_number, absorbed >= FULLY_ABSORBED);
        atomicStore(&saturation[index], (last << 16u) | min((word & 0xffffu) + absorbed, FULLY_ABSORBED));
    }
}
