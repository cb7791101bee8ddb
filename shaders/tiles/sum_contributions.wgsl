// Sums each splat's blend weights over the pixels of one view, each times the pixel's own weight.
// It walks the segments again; see tiles/walk.wgsl.
//
// Each thread notes every splat's blend weights at its own two pixels. After half a round the roles turn: each thread
// takes one splat, and sums its weights over half of the block. So a splat costs few atomics.

#import tiles/partial_sums
#import tiles/view_contributions
#import tiles/walk

#if WEIGHTED
@bind_late var pixel_weights: texture_2d<f32>;
// For each thread, the scaled weights of its two pixels.
var<workgroup> block_weights: array<array<vec4f, 2>, THREADS>;
#endif

// The weights of a whole round would take so much workgroup memory that too few workgroups could run at once.
const PARTS_PER_ROUND = 2u;
const PART_SIZE = 16u;

// For each splat of the part, its blend weights at each thread's two pixels. The spare element puts the rows on
// different banks of workgroup memory.
var<workgroup> blend_weights: array<array<vec2f, THREADS + 1u>, PART_SIZE>;

struct Payload {
    slot: u32,
}

var<private> transmittance: vec2f;
var<private> own_thread: u32;

fn payload_of(splat: ProjectedSplat, slot: u32) -> Payload {
    return Payload(slot);
}

fn take(position: u32, splat: StagedSplat, payload: Payload, alphas: vec2f) {
    let weights = MAX_ALPHA * alphas * transmittance;
    transmittance -= weights;
    blend_weights[position % PART_SIZE][own_thread] = weights;
}

fn add_in_fixed_point(word: u32, value: f32) {
    let amount = i32(round(value * FIXED_POINT_ONE));
    if amount != 0 {
        let low = bitcast<u32>(amount);
        let carry = u32(atomicAdd(&view_contributions[word], low) + low < low);
        let high = bitcast<u32>(amount >> 31u) + carry;
        if high != 0u {
            atomicAdd(&view_contributions[word + 1u], high);
        }
    }
}

fn end_part(at: Invocation, start: u32, end: u32) {
    transmittance = select(vec2f(0.0), transmittance, transmittance >= vec2f(MIN_TRANSMITTANCE));
    workgroupBarrier();
    let splat = at.thread % PART_SIZE;
    if start + splat < end {
        var totals = vec4f(0.0);
        var peak = 0.0;
        @unroll for (var k = 0u; k < PART_SIZE; k++) {
            let other = at.thread - splat + k;
            let weights = blend_weights[splat][other];
            peak = max(peak, max(weights.x, weights.y));
#if WEIGHTED
            totals += weights.x * block_weights[other][0] + weights.y * block_weights[other][1];
#else
            totals += weights.x + weights.y;
#endif
        }
        if peak > 0.0 {
            let first = payloads[start + splat].slot * WORDS_PER_SLOT;
            @unroll for (var channel = 0u; channel < WEIGHT_CHANNELS; channel++) {
                add_in_fixed_point(first + 2u * channel, totals[channel]);
            }
            atomicMax(&view_contributions[first + WORDS_PER_SLOT - 1u], bitcast<u32>(peak));
        }
    }
    workgroupBarrier();
}

fn unsaturated() -> vec2<bool> {
    return transmittance > vec2f(0.0);
}

fn run(at: Invocation) {
    let block = block_of(at);
    if block.segment.start == block.segment.end {
        return;
    }
    own_thread = at.thread;
    @unroll for (var p = 0u; p < 2u; p++) {
        let pixel = block.pixel + vec2u(p, 0u);
        transmittance[p] = transmittance_before(block.view, block.segment, pixel, MIN_TRANSMITTANCE);
#if WEIGHTED
        block_weights[at.thread][p] = textureLoad(pixel_weights, min(pixel, frame.size - 1u), 0) / weight_scales.as_texel;
#endif
    }
    walk(at, block, vec2(true));
}
