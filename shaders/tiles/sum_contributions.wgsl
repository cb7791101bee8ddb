// Sums each splat's blend weights over the pixels of one view, each times the pixel's own weight.
// It walks the segments again; see tiles/walk.wgsl.
//
// During a round, each thread notes every splat's blend weights at its own two pixels. Then the roles turn: each
// thread takes one splat, and sums its weights over the whole block. So a splat costs one atomic for each block.

#import tiles/partial_sums
#import tiles/view_contributions
#import tiles/walk

#if WEIGHTED
@bind_late var pixel_weights: texture_2d<f32>;
// For each thread, the scaled weights of its two pixels.
var<workgroup> block_weights: array<array<vec4f, 2>, THREADS>;
#endif

// For each splat of the round, its blend weights at each thread's two pixels. The spare element puts the rows on
// different banks of workgroup memory.
var<workgroup> blend_weights: array<array<vec2f, THREADS + 1u>, THREADS>;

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
    blend_weights[position][own_thread] = weights;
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

fn end_round(at: Invocation, count: u32) {
    transmittance = select(vec2f(0.0), transmittance, transmittance >= vec2f(MIN_TRANSMITTANCE));
    workgroupBarrier();
    if at.thread < count {
        var totals = vec4f(0.0);
        var peak = 0.0;
        @unroll for (var other = 0u; other < THREADS; other++) {
            let weights = blend_weights[at.thread][other];
            peak = max(peak, max(weights.x, weights.y));
#if WEIGHTED
            totals += weights.x * block_weights[other][0] + weights.y * block_weights[other][1];
#else
            totals += weights.x + weights.y;
#endif
        }
        if peak > 0.0 {
            let first = payloads[at.thread].slot * WORDS_PER_SLOT;
            @unroll for (var channel = 0u; channel < WEIGHT_CHANNELS; channel++) {
                add_in_fixed_point(first + 2u * channel, totals[channel]);
            }
            atomicMax(&view_contributions[first + WORDS_PER_SLOT - 1u], bitcast<u32>(peak));
        }
    }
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
