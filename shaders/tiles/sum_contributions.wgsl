// Sums each splat's blend weights (alpha times transmittance) over the pixels of one view. If WEIGHTED, each is first
// multiplied by the caller's weight for that pixel.
//
// It goes through the tiles' lists a second time, after blending. A workgroup of 32 threads takes a block of 8 x 8
// pixels, and a round of 32 splats at a time. The loop is in tiles/walk.wgsl, which calls payload_of, take, end_part
// and unsaturated.
//
// Each half of a round has two steps. In `take`, a thread stores every splat's blend weights at its own two pixels.
// In `end_part`, a thread takes one splat, and sums its weights over half of the block. So a splat costs few atomics.

#import tiles/partial_sums
#import tiles/view_contributions
#import tiles/walk

#if WEIGHTED
@bind_late var pixel_weights: texture_2d<f32>;
// For each thread, the caller's weights of its two pixels, scaled into -1..1.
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
    let weights = MAX_ALPHA * alphas * transmittance;  // The walk's alphas are divided by MAX_ALPHA.
    transmittance -= weights;
    blend_weights[position % PART_SIZE][own_thread] = weights;
}

// Adds to a signed 64-bit sum, whose low half is at `word` and whose high half follows it.
fn add_in_fixed_point(word: u32, value: f32) {
    let amount = i32(round(value * FIXED_POINT_ONE));
    if amount != 0 {
        let low = bitcast<u32>(amount);
        let carry = u32(atomicAdd(&view_contributions[word], low) + low < low);
        let high = bitcast<u32>(amount >> 31u) + carry;  // The shift extends the sign.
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
        block_weights[at.thread][p] = textureLoad(pixel_weights, min(pixel, frame.size - 1u), 0) / weight_scales.as_loaded;
#endif
    }
    walk(at, block, vec2(true));
}
