// Walks one segment of a tile's list, front to back, for one block of 8 x 8 pixels.
// A workgroup is 32 threads, and each thread has two neighbouring pixels.
//
// The walk goes in rounds of 32 splats. In each, every thread loads one splat. Those that touch an unsaturated pixel
// are put into workgroup memory, and then every thread goes through them all. The shader that imports this file says
// what happens to them, by defining:
//   struct Payload                          what it needs of a splat, besides what alpha needs
//   payload_of(splat, slot)                 returns that
//   take(position, splat, payload, alphas)  takes the round's splat at that position into the thread's two pixels
//   PARTS_PER_ROUND                         how many equal parts a round is taken in, usually one
//   end_part(at, start, end)                follows each part, with the positions that it had
//   unsaturated()                           says which of the thread's pixels want more splats

#import common/ballot
#import frame/kernel
#import frame/projected_buffer
#import tiles/queue
#if OCCLUDED
#import frame/occluder
#endif

@bind var<storage> segments: array<Segment>;

const THREADS = 32u;
const INVISIBLE_POWER = -99.0;
const BLOCKS_ACROSS = TILE_SIZE / BLOCK_SIZE;
// The walk's alphas are divided by MAX_ALPHA, so that capping them is a saturate, which costs nothing.
const MIN_SCALED_ALPHA = 1.0 / (255.0 * MAX_ALPHA);
// A ramp this steep acts as a step, and takes one instruction. Half precision allows no steeper.
const STEP_SLOPE = select(1e12, 65000.0, HALF_PRECISION);

struct Block {
    segment: Segment,
    view: u32,
    corner: vec2u,
    pixel: vec2u,  // The left one of this thread's two.
}

// A splat of the round. It is apart from its payload, so that it takes one wide load.
struct StagedSplat {
#if ONLY_ELLIPSES
    row_terms: vec4<Real>,  // As ellipse_powers takes them, with the block's middle as the reference point.
#else
    splat: ProjectedSplat,
#endif
    terms: vec4<Real>,  // u_per_x and log_opacity. Red and green fill the rest of the load.
}

var<workgroup> staged_splats: array<StagedSplat, THREADS>;
var<workgroup> payloads: array<Payload, THREADS>;
#if OCCLUDED
var<workgroup> staged_depths: array<f32, THREADS>;
#endif

var<private> samples: array<Sample, 2>;  // The rays of the thread's two pixels.

fn block_of(at: Invocation) -> Block {
    let index = at.group / (BLOCKS_ACROSS * BLOCKS_ACROSS);
    // There is no early return, because FXC takes its value for uninitialised, and refuses the barriers after it.
    var segment = Segment();
    if index < (tiles_per_view() + frame.spare_segments) * frame.views {
        segment = segments[index];
    }
    let corner = tile_of(segment) * TILE_SIZE + vec2u(at.group, at.group / BLOCKS_ACROSS) % BLOCKS_ACROSS * BLOCK_SIZE;
    return Block(segment, index % frame.views, corner, corner + vec2u(at.thread % 4u * 2u, at.thread / 4u));
}

// Returns the box around the pixel centres of some threads, which are given as a bit each.
fn box_around(threads: u32, corner: vec2u) -> vec4f {
    var columns = threads | (threads >> 16u);
    columns |= columns >> 8u;
    columns = (columns | (columns >> 4u)) & 15u;
    let low = vec2u(firstTrailingBit(columns) * 2u, firstTrailingBit(threads) / 4u);
    let high = vec2u(highest_bit(columns) * 2u + 1u, highest_bit(threads) / 4u);
    return vec4f(vec4u(low, high) + corner.xyxy) + 0.5;
}

fn staged_from(splat: ProjectedSplat, middle: vec2f) -> StagedSplat {
    let log_opacity = splat.log_opacity + log2(MIN_SCALED_ALPHA);
    var staged: StagedSplat;
#if ONLY_ELLIPSES
    staged.row_terms = vec4<Real>(vec4f(splat.u_per_y, splat.v_per_y, uv_at(splat, middle)));
#else
    staged.splat = splat;
    staged.splat.log_opacity = log_opacity;
#endif
    staged.terms = vec4<Real>(vec4f(splat.u_per_x * f32(ONLY_ELLIPSES), log_opacity, splat.colour.rg));
    return staged;
}

// Puts the round's splats that touch the box into workgroup memory, in order, and returns how many they are.
fn stage_round(at: Invocation, splat: ProjectedSplat, slot: u32, middle: vec2f, box: vec4f) -> u32 {
    let is_kept = (slot != NO_SLOT) & touches(splat, box);
    let votes = ballot(at, is_kept);
    if is_kept {
        let position = votes_before(at, votes);
        staged_splats[position] = staged_from(splat, middle);
        payloads[position] = payload_of(splat, slot);
#if OCCLUDED
        staged_depths[position] = splat.depth;
#endif
    }
    workgroupBarrier();
    return countOneBits(votes);
}

// What a thread knows of its two pixels.
struct Pixels {
    columns: vec2<Real>,  // Both are offsets from the block's middle.
    row: Real,
    occluder_depths: vec2f,
}

// Returns a splat's alphas at the thread's two pixels, divided by MAX_ALPHA.
fn scaled_alphas(position: u32, staged: StagedSplat, pixels: Pixels) -> vec2<Real> {
#if ONLY_ELLIPSES
    var powers = ellipse_powers(staged.terms.x, staged.terms.y, staged.row_terms, pixels.columns, pixels.row);
#else
    let exact = vec2f(power_of(staged.splat, samples[0]), power_of(staged.splat, samples[1]));
    var powers = vec2<Real>(max(exact, vec2f(INVISIBLE_POWER)));
#endif
#if OCCLUDED
    powers = select(vec2(Real(INVISIBLE_POWER)), powers, vec2f(staged_depths[position]) <= pixels.occluder_depths);
#endif
    let alphas = exp2(powers);
    let shows = saturate(fma(alphas, vec2(Real(STEP_SLOPE)), vec2(Real(0.5 - MIN_SCALED_ALPHA * STEP_SLOPE))));
    return saturate(alphas * shows);
}

// Takes `count` staged splats, which is a constant of at most SPLATS_PER_STEP. Their latencies then overlap.
fn take_step(first: u32, count: u32, pixels: Pixels) {
    @unroll for (var k = 0u; k < SPLATS_PER_STEP; k++) {
        if k < count {
            let staged = staged_splats[first + k];
            take(first + k, staged, payloads[first + k], scaled_alphas(first + k, staged, pixels));
        }
    }
}

// Takes the staged splats from start up to end: in whole steps, and the rest in half a step, a quarter, and so on.
fn take_part(start: u32, end: u32, pixels: Pixels) {
    var first = start;
    for (; first + SPLATS_PER_STEP <= end; first += SPLATS_PER_STEP) {
        take_step(first, SPLATS_PER_STEP, pixels);
    }
    @unroll for (var halving = 0u; halving < STEP_HALVINGS; halving++) {
        let count = SPLATS_PER_STEP >> (halving + 1u);
        if first + count <= end {
            take_step(first, count, pixels);
            first += count;
        }
    }
}

// Walks until every needed pixel is saturated. Returns false if that was so from the start.
// `needed` may come from a race between segments, so it only ends the walk. If it also decided which splats are
// dropped, the rounding of the other pixels would follow the race.
fn walk(at: Invocation, block: Block, needed: vec2<bool>) -> bool {
    var waiting_threads = ballot(at, any(unsaturated() & needed));
    if waiting_threads == 0u {
        return false;
    }
    var unsaturated_threads = ballot(at, any(unsaturated()));
    var pixels: Pixels;
    let middle = vec2f(block.corner + BLOCK_SIZE / 2u);
    let offset = vec2f(block.pixel) + 0.5 - middle;
    pixels.columns = vec2<Real>(offset.x + vec2f(0.0, 1.0));
    pixels.row = Real(offset.y);
    @unroll for (var p = 0u; p < 2u; p++) {
        samples[p] = sample_of(block.view, block.pixel + vec2u(p, 0u));
#if OCCLUDED
        pixels.occluder_depths[p] = occluder_depth_at(texel_of(block.view, block.pixel + vec2u(p, 0u)));
#endif
    }
    let segment = block.segment;
    let cell = (block.corner >> vec2u(cell_shift_of(segment))) % 4u;
    let cell_bit = 1u << (16u + 4u * cell.y + cell.x);
    var cursor = Cursor(segment.start, 0u, 0u);
    var box = box_around(unsaturated_threads, block.corner);
    var next = next_slot(at, segment.end, cell_bit, &cursor);
    while waiting_threads != 0u && cursor.head < cursor.tail + THREADS {
        // The load has no branch, so that the search for the next round hides the wait for this one.
        let slot = next;
        let splat = load_projected(select(0u, slot, slot != NO_SLOT));
        workgroupBarrier();
        next = next_slot(at, segment.end, cell_bit, &cursor);
        let count = stage_round(at, splat, slot, middle, box);
        @unroll for (var part = 0u; part < PARTS_PER_ROUND; part++) {
            let start = part * (THREADS / PARTS_PER_ROUND);
            let end = min(count, start + THREADS / PARTS_PER_ROUND);
            take_part(start, end, pixels);
            end_part(at, start, end);
        }
        waiting_threads = ballot(at, any(unsaturated() & needed));
        let still_unsaturated = ballot(at, any(unsaturated()));
        if still_unsaturated != unsaturated_threads {
            unsaturated_threads = still_unsaturated;
            box = box_around(unsaturated_threads, block.corner);
        }
    }
    return true;
}
