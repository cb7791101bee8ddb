// Finds each pixel's surface splat, which takes its transmittance down to one half, and writes the surface outputs.
// It walks the segments a second time; see tiles/walk.wgsl. In a cut list, the partial sums tell which segment holds
// that splat, and the others do nothing.

#import tiles/partial_sums
#import tiles/walk
#for SURFACE
#import outputs/$name
@bind var ${name}_image: texture_storage_2d<$format, write>;
#endfor

const PARTS_PER_ROUND = 1u;

struct Payload {
    slot: u32,
}

var<private> transmittance: vec2f;
// For each pixel, the last splat that showed while its transmittance was above one half.
var<private> surface_slots: vec2u = vec2u(NO_SLOT);

fn payload_of(splat: ProjectedSplat, slot: u32) -> Payload {
    return Payload(slot);
}

fn take(position: u32, splat: StagedSplat, payload: Payload, alphas: vec2f) {
    surface_slots = select(surface_slots, vec2u(payload.slot), unsaturated() & (alphas > vec2f(0.0)));
    transmittance *= 1.0 - MAX_ALPHA * alphas;
}

fn end_part(at: Invocation, start: u32, end: u32) {}

fn unsaturated() -> vec2<bool> {
    return transmittance > vec2f(0.5);
}

// Returns the pixel's transmittance at the start of the block's segment, or zero if its surface is in another segment.
fn starting_transmittance(block: Block, pixel: vec2u) -> f32 {
    let before = transmittance_before(block.view, block.segment, pixel, 0.5);
    if block.segment.cut == UNCUT {
        return before;
    }
    let own = first_partial_sum(block.view, block.segment) + number_of(block.segment) * TILE_PIXELS + index_in_tile(pixel);
    return select(0.0, before, before * load_partial_sums(own).transmittance <= 0.5);
}

fn run(at: Invocation) {
    let block = block_of(at);
    if block.segment.start == block.segment.end {
        return;
    }
    @unroll for (var p = 0u; p < 2u; p++) {
        transmittance[p] = starting_transmittance(block, block.pixel + vec2u(p, 0u));
    }
    if !walk(at, block, vec2(true)) {
        return;
    }
    @unroll for (var p = 0u; p < 2u; p++) {
        // Partial sums are rounded, so the walk may end just short of the half that they promised.
        if surface_slots[p] != NO_SLOT && (transmittance[p] <= 0.5 || block.segment.cut != UNCUT) {
            var splat = load_projected(surface_slots[p]);
            if FINDS_HITS {
                splat = at_hit(splat, samples[p]);
            }
            let texel = texel_of(block.view, block.pixel + vec2u(p, 0u));
#for SURFACE
            textureStore(${name}_image, texel, vec4(${name}_value(splat, surface_slots[p])));
#endfor
        }
    }
}
