// Blend one segment of a tile's list into one 8 x 8 block of the tile, front to back.
// A workgroup is 32 threads, each with two neighbouring pixels. It takes 32 splats at a time, drops
// those that miss its unfinished pixels, and blends the rest. It stops when all are saturated.

#import render/record
#import render/host_depth
#import render/shade
#import render/queue

@group(0) @binding(3) var<storage> segments: array<Segment>;

const BLOCK = 8u;
const BLOCKS_ACROSS = TILE / BLOCK;
const PIXELS = 2u;
// Alpha is computed over MOST_ALPHA, so that its clamp is a saturate, which costs nothing.
const FAINTEST = -log2(255.0 * MOST_ALPHA);

var<workgroup> u_terms: array<vec4f, THREADS>;  // across, shear, u at the block's first pixel, peak
var<workgroup> v_terms: array<vec4f, THREADS>;  // down, v at the block's first pixel, red, green
var<workgroup> blues: array<f32, THREADS>;
var<workgroup> depths: array<f32, THREADS>;

var<private> light: array<vec4f, PIXELS>;  // colour over MOST_ALPHA, and the fraction that gets through
var<private> weighted_depth: array<f32, PIXELS>;
var<private> depth_limit: array<f32, PIXELS>;

// The box around the threads in live, in pixels from the block's first: low x, low y, high x, high y.
fn box_around(live: u32) -> vec4f {
    var columns = live | (live >> 16u);
    columns |= columns >> 8u;
    columns = (columns | (columns >> 4u)) & 15u;
    let low = vec2u(firstTrailingBit(columns) * PIXELS, firstTrailingBit(live) / 4u);
    let high = vec2u(firstLeadingBit(columns) * PIXELS + PIXELS - 1u, firstLeadingBit(live) / 4u);
    return vec4f(vec4u(low, high));
}

// Whether the splat's ellipse meets a box given relative to its centre. Its peak within the box
// lies on the row or on the column of the box that is nearest to that centre.
fn meets(splat: Record, box: vec4f) -> bool {
    let nearest = clamp(vec2f(0.0), box.xy, box.zw);
    let steepness = splat.shear * splat.shear + splat.down * splat.down;
    let x = vec2f(clamp(-splat.shear * nearest.y / splat.across, box.x, box.z), nearest.x);
    let y = vec2f(nearest.y, clamp(-splat.across * splat.shear * nearest.x / steepness, box.y, box.w));
    let u = splat.across * x + splat.shear * y;
    let v = splat.down * y;
    let falloff = u * u + v * v;
    return min(falloff.x, falloff.y) <= splat.reach + 0.01;
}

// Put the batch's splats that matter into workgroup memory, and return their number.
fn stage(at: Invocation, splat: Record, real: bool, corner: vec2u, box: vec4f) -> u32 {
    let offset = vec2f(corner) + 0.5 - splat.centre;
    let kept = real & meets(splat, box + offset.xyxy);
    let keepers = ballot(at, kept);
    let count = countOneBits(keepers);
    let before = votes_before(at, keepers);
    // The others go behind, unable to show, so that the blend can run in whole strides.
    let place = select(count + at.thread - before, before, kept);
    let peak = select(-1e30, splat.reach + FAINTEST, kept);
    u_terms[place] = vec4f(splat.across, splat.shear, splat.across * offset.x + splat.shear * offset.y, peak);
    v_terms[place] = vec4f(splat.down, splat.down * offset.y, splat.colour.rg);
    blues[place] = splat.colour.b;
    if DEPTH || HOST_DEPTH {
        depths[place] = splat.depth;
    }
    workgroupBarrier();
    return count;
}

fn blend(index: u32, position: vec2f) {
    let u_term = u_terms[index];
    let v_term = v_terms[index];
    let colour = vec4f(v_term.zw, blues[index], -MOST_ALPHA);
    let v = fma(v_term.x, position.y, v_term.y);
    let row_peak = fma(-v, v, u_term.w);
    var u = fma(u_term.x, position.x, fma(u_term.y, position.y, u_term.z));
    @unroll for (var p = 0u; p < 2u; p++) {
        let power = fma(-u, u, row_peak);
        var shows = step(FAINTEST, power);
        if HOST_DEPTH {
            shows *= step(depths[index], depth_limit[p]);
        }
        let weight = saturate(exp2(power) * shows) * light[p].a;
        light[p] = fma(vec4f(weight), colour, light[p]);
        if DEPTH {
            weighted_depth[p] = fma(weight, depths[index], weighted_depth[p]);
        }
        u += u_term.x;
    }
}

// Close the saturated pixels, and return the threads that still have an open one.
fn live_threads(at: Invocation) -> u32 {
    var open = false;
    @unroll for (var p = 0u; p < 2u; p++) {
        open |= light[p].a >= SATURATED;
        light[p].a = select(0.0, light[p].a, light[p].a >= SATURATED);
    }
    return ballot(at, open);
}

fn in_tile(pixel: vec2u) -> u32 {
    return pixel.y % TILE * TILE + pixel.x % TILE;
}

fn store(segment: Segment, pixel: vec2u, result: vec4f, depth: f32) {
    if segment.sheets == UNCUT {
        finish_pixel(pixel, result, depth);
        return;
    }
    let number = segment.place >> 24u;
    let index = ((segment.sheets & 0xffffu) + number) * TILE_PIXELS + in_tile(pixel);
    sheets[index] = pack_light(result);
#if DEPTH
    depth_sheets[index] = depth;
#endif
    add_shade((segment.sheets >> 16u) * TILE_PIXELS + in_tile(pixel), number, result.a);
}

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let task = group_index(at);
    let index = task / (BLOCKS_ACROSS * BLOCKS_ACROSS);
    if index >= tile_counts().x * tile_counts().y + frame.spare_segments || segments[index].end == 0u {
        return;
    }
    let segment = segments[index];
    let tile = vec2u(segment.place, segment.place >> 10u) & vec2u(1023u);
    let number = segment.place >> 24u;
    let corner = tile * TILE + vec2u(task, task / BLOCKS_ACROSS) % BLOCKS_ACROSS * BLOCK;
    let position = vec2u(at.thread % 4u * PIXELS, at.thread / 4u);
    @unroll for (var p = 0u; p < 2u; p++) {
        let pixel = corner + position + vec2u(p, 0u);
        let shaded = number > 0u && is_shaded((segment.sheets >> 16u) * TILE_PIXELS + in_tile(pixel), number);
        light[p] = vec4f(0.0, 0.0, 0.0, f32(all(pixel < frame.size) && !shaded));
        weighted_depth[p] = 0.0;
        depth_limit[p] = host_depth_at(pixel);
    }
    var live = live_threads(at);
    if live == 0u {
        return;
    }

    let cell = (corner >> vec2u((segment.place >> 20u) & 15u)) % 4u;
    let wanted = 1u << (16u + 4u * cell.y + cell.x);
    var cursor = Cursor(segment.start, 0u, 0u);
    var box = box_around(live);
    var slot = next_slot(at, segment.end, wanted, &cursor);
    let some_slot = pair_slots[segment.start];
    while live != 0u && ballot(at, slot != NO_SLOT) != 0u {
        // Loaded without a branch, so that the search for the next batch hides the wait for this one.
        let real = slot != NO_SLOT;
        let splat = load_record(select(some_slot, slot, real));
        workgroupBarrier();
        slot = next_slot(at, segment.end, wanted, &cursor);
        let count = stage(at, splat, real, corner, box);
        for (var first = 0u; first < count; first += STRIDE) {
            @unroll for (var k = 0u; k < STRIDE; k++) {
                blend(first + k, vec2f(position));
            }
        }
        let still_live = live_threads(at);
        if still_live != live {
            live = still_live;
            box = box_around(live);
        }
    }

    @unroll for (var p = 0u; p < 2u; p++) {
        let result = light[p] * vec4f(vec3f(MOST_ALPHA), 1.0);
        store(segment, corner + position + vec2u(p, 0u), result, weighted_depth[p] * MOST_ALPHA);
    }
}
