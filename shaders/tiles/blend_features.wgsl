// Blends one group of an attribute's channels, in float32. It walks the segments again; see tiles/walk.wgsl.
// Colour has been blended already, so each segment starts from its true transmittance, and merging only adds.

#import frame/array_rows
#import tiles/feature_sums
#import tiles/partial_sums
#import tiles/walk

// FEATURE_VECTORS vectors for each splat that has the attribute.
@bind_late var<storage> attribute_values: array<vec4f>;

const PARTS_PER_ROUND = 1u;

// A payload's length is odd, so that the threads' stores fall on different banks of workgroup memory.
struct Payload {
    vectors: array<vec4f, FEATURE_VECTORS | 1u>,
}

var<private> transmittance: vec2f;
var<private> sums: array<array<vec4f, FEATURE_VECTORS>, 2>;

fn payload_of(splat: ProjectedSplat, slot: u32) -> Payload {
    var payload = Payload();
    let row = array_row_of(slot);
    if row >= 0 {
        @unroll for (var v = 0u; v < FEATURE_VECTORS; v++) {
            payload.vectors[v] = attribute_values[u32(row) * FEATURE_VECTORS + v];
        }
    }
    return payload;
}

fn take(position: u32, splat: StagedSplat, payload: Payload, alphas: vec2f) {
    let weights = MAX_ALPHA * alphas * transmittance;
    transmittance -= weights;
    @unroll for (var v = 0u; v < FEATURE_VECTORS; v++) {
        sums[0][v] = fma(vec4f(weights.x), payload.vectors[v], sums[0][v]);
        sums[1][v] = fma(vec4f(weights.y), payload.vectors[v], sums[1][v]);
    }
}

fn end_part(at: Invocation, start: u32, end: u32) {
    transmittance = select(vec2f(0.0), transmittance, transmittance >= vec2f(MIN_TRANSMITTANCE));
}

fn unsaturated() -> vec2<bool> {
    return transmittance > vec2f(0.0);
}

// Stores one of the two pixels of every thread. The sums pass through workgroup memory, so that neighbouring threads
// store neighbouring vectors of one pixel. Stores that are scattered take several times as long.
fn store_pixels(at: Invocation, block: Block, column: u32, own_sums: array<vec4f, FEATURE_VECTORS>) {
    workgroupBarrier();
    @unroll for (var v = 0u; v < FEATURE_VECTORS; v++) {
        payloads[at.thread].vectors[v] = own_sums[v];
    }
    workgroupBarrier();
    let segment = block.segment;
    for (var index = at.thread; index < THREADS * FEATURE_VECTORS; index += THREADS) {
        let owner = index / FEATURE_VECTORS;
        let pixel = block.corner + vec2u(owner % 4u * 2u + column, owner / 4u);
        let in_image = first_vector_of_texel(block.view, pixel);
        let first = select(first_vector_of_partial_sum(block.view, segment, number_of(segment), pixel), in_image, segment.cut == UNCUT);
        if all(pixel < frame.size) {
            feature_sums[first + index % FEATURE_VECTORS] = payloads[owner].vectors[index % FEATURE_VECTORS];
        }
    }
}

fn run(at: Invocation) {
    let block = block_of(at);
    let segment = block.segment;
    if segment.address == 0u {
        return;
    }
    @unroll for (var p = 0u; p < 2u; p++) {
        transmittance[p] = transmittance_before(block.view, segment, block.pixel + vec2u(p, 0u), MIN_TRANSMITTANCE);
    }
    if segment.start < segment.end {
        walk(at, block, vec2(true));
    }
    @unroll for (var p = 0u; p < 2u; p++) {
        store_pixels(at, block, p, sums[p]);
    }
}
