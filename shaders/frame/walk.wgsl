// Walking one segment of a tile's list, front to back, for one 8 x 8 block of the tile.
// A workgroup is 32 threads, each with two neighbouring pixels. It takes 32 splats at a time, drops those
// that miss its unfinished pixels, and hands the rest to the shader's `take`. After each batch, the shader's
// `settle` says which of a thread's pixels are unfinished; the walk stops when no needed one is.

#import frame/kernel
#import frame/records
#import frame/queue
#if OCCLUDED
#import frame/occluder
#endif

@bind var<storage> segments: array<Segment>;

const THREADS = 32u;
const DARKEST = -99.0;  // a power at which nothing shows
const MOST_UNITS = 60000.0;  // that half precision can sum
const STRIDE = 4u;
const BLOCKS_ACROSS = TILE / BLOCK;
// Alpha is computed over MOST_ALPHA, so that its cap is a saturate, which costs nothing.
const FAINTEST = 1.0 / (255.0 * MOST_ALPHA);

// A ramp this steep is a step, in one instruction. Half precision allows no steeper.
const STEEPNESS = select(1e12, 65000.0, HALF);

struct Block {
    segment: Segment,
    number: u32,  // of the segment in its list
    view: u32,
    corner: vec2u,
    pixel: vec2u,  // this thread's first
}

// A splat of the batch is in two parts, so that one wide load brings the first, and one the rest of a few splats.
struct Staged {
#if ONLY_ELLIPSES
    by_row: vec4<Real>,  // the terms of ellipse_powers, about the block's middle
#else
    record: Record,
#endif
    terms: vec4<Real>,  // across, peak, red and green
}

struct Rest {
#if KEEPS_SLOTS
    slot: u32,
#else
    blue: vec2<Real>,  // for each pixel
#endif
#if OCCLUDED
    centre_depth: f32,
#endif
#for BLENDED
    $name: $kind,  // in its output's scale for the batch
#endfor
}

var<workgroup> batch: array<Staged, THREADS>;
var<workgroup> rests: array<Rest, THREADS>;
#if BLENDED
var<workgroup> batch_depths: array<f32, 2>;  // of its first and last splat
#endif
#for BLENDED
var<private> ${name}_scale: Scale;
#endfor

fn block_of(at: Invocation) -> Block {
    let index = at.group / (BLOCKS_ACROSS * BLOCKS_ACROSS);
    // No early return: FXC takes its value for uninitialised, and refuses the barriers behind it.
    var segment = Segment();
    if index < (tile_count() + frame.spare_segments) * frame.views {
        segment = segments[index];
    }
    let corner = tile_of(segment) * TILE + vec2u(at.group, at.group / BLOCKS_ACROSS) % BLOCKS_ACROSS * BLOCK;
    return Block(segment, number_of(segment), index % frame.views, corner, corner + vec2u(at.thread % 4u * 2u, at.thread / 4u));
}

// The box around the pixel centres of the threads in live: low x, low y, high x, high y.
fn box_around(live: u32, corner: vec2u) -> vec4f {
    var columns = live | (live >> 16u);
    columns |= columns >> 8u;
    columns = (columns | (columns >> 4u)) & 15u;
    let low = vec2u(firstTrailingBit(columns) * 2u, firstTrailingBit(live) / 4u);
    let high = vec2u(highest_bit(columns) * 2u + 1u, highest_bit(live) / 4u);
    return vec4f(vec4u(low, high) + corner.xyxy) + 0.5;
}

// Put the batch's splats that matter into workgroup memory, and return their number.
fn stage(at: Invocation, splat: Record, slot: u32, middle: vec2f, box: vec4f) -> u32 {
    let kept = (slot != NO_SLOT) & meets(splat, box);
    let keepers = ballot(at, kept);
    let count = countOneBits(keepers);
    let before = votes_before(at, keepers);
    // The others go behind, unable to show, so that the walk can run in whole strides.
    let place = select(count + at.thread - before, before, kept) % THREADS;
    let peak = select(DARKEST, splat.peak + log2(FAINTEST), kept);
    var staged: Staged;
#if ONLY_ELLIPSES
    staged.by_row = vec4<Real>(vec4f(splat.shear, splat.down, select(vec2f(0.0), uv_at(splat, middle), kept)));
#else
    staged.record = splat;
    staged.record.peak = peak;
#endif
    staged.terms = vec4<Real>(vec4f(splat.across * f32(ONLY_ELLIPSES), peak, splat.colour.rg));
    batch[place] = staged;
    var rest: Rest;
#if KEEPS_SLOTS
    rest.slot = slot;
#else
    rest.blue = vec2<Real>(splat.colour.bb);
#endif
#if OCCLUDED
    rest.centre_depth = splat.depth;
#endif
#if BLENDED
    if place == 0u {
        batch_depths[0] = splat.depth;
    }
    if place + 1u == max(count, 1u) {
        batch_depths[1] = splat.depth;
    }
    workgroupBarrier();
#endif
#for BLENDED
    ${name}_scale = scale_$name(batch_depths[0], batch_depths[1]);
    let ${name}_units = $kind((${name}_of(splat) - ${name}_scale.zero) / ${name}_scale.unit);
    rest.$name = clamp(${name}_units, $kind(-MOST_UNITS), $kind(MOST_UNITS));
#endfor
    rests[place] = rest;
    workgroupBarrier();
    return count;
}

// What a thread knows of its two pixels.
struct Pixels {
    columns: vec2<Real>,  // from the block's middle
    row: Real,
    samples: array<Sample, 2>,
    depth_limits: vec2f,
}

// The splat's alphas at them, over MOST_ALPHA.
fn alphas_of(splat: Staged, rest: Rest, pixels: Pixels) -> vec2<Real> {
#if ONLY_ELLIPSES
    var powers = ellipse_powers(splat.terms.x, splat.terms.y, splat.by_row, pixels.columns, pixels.row);
#else
    let exact = vec2f(power_of(splat.record, pixels.samples[0]), power_of(splat.record, pixels.samples[1]));
    var powers = vec2<Real>(max(exact, vec2f(DARKEST)));
#endif
#if OCCLUDED
    powers = select(vec2(Real(DARKEST)), powers, vec2f(rest.centre_depth) <= pixels.depth_limits);
#endif
    let alphas = exp2(powers);
    let shows = saturate(fma(alphas, vec2(Real(STEEPNESS)), vec2(Real(0.5 - FAINTEST * STEEPNESS))));
    return saturate(alphas * shows);
}

// Returns false if the block was finished before it began. Which pixels are needed may come from a race, so it
// only ends the walk: were it to decide which splats are dropped, the others' rounding would follow the race.
fn walk(at: Invocation, block: Block, needed: vec2<bool>) -> bool {
    var unfinished = settle();
    var waiting = ballot(at, any(unfinished & needed));
    if waiting == 0u {
        return false;
    }
    var live = ballot(at, any(unfinished));
    var pixels: Pixels;
    let middle = vec2f(block.corner + BLOCK / 2u);
    let offset = vec2f(block.pixel) + 0.5 - middle;
    pixels.columns = vec2<Real>(offset.x + vec2f(0.0, 1.0));
    pixels.row = Real(offset.y);
    @unroll for (var p = 0u; p < 2u; p++) {
        pixels.samples[p] = sample_of(block.view, block.pixel + vec2u(p, 0u));
#if OCCLUDED
        pixels.depth_limits[p] = occluder_at(stacked(block.view, block.pixel + vec2u(p, 0u)));
#endif
    }
    let segment = block.segment;
    let cell = (block.corner >> vec2u((segment.place >> 20u) & 15u)) % 4u;
    let wanted = 1u << (16u + 4u * cell.y + cell.x);
    var cursor = Cursor(segment.start, 0u, 0u);
    var box = box_around(live, block.corner);
    var next = next_slot(at, segment.end, wanted, &cursor);
    let some_slot = pair_slots[segment.start];
    while waiting != 0u && cursor.head < cursor.tail + THREADS {
        // Loaded without a branch, so that the search for the next batch hides the wait for this one.
        let slot = next;
        let splat = load_record(select(some_slot, slot, slot != NO_SLOT));
        workgroupBarrier();
        next = next_slot(at, segment.end, wanted, &cursor);
        let count = stage(at, splat, slot, middle, box);
        for (var first = 0u; first < count; first += STRIDE) {
            @unroll for (var k = 0u; k < STRIDE; k++) {
                let staged = batch[first + k];
                let rest = rests[first + k];
                take(staged, rest, alphas_of(staged, rest, pixels));
            }
        }
        unfinished = settle();
        waiting = ballot(at, any(unfinished & needed));
        let still_live = ballot(at, any(unfinished));
        if still_live != live {
            live = still_live;
            box = box_around(live, block.corner);
        }
    }
    return true;
}
