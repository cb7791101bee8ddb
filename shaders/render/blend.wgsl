// Blend one segment of a tile's list into one block of the tile, front to back.
// A workgroup is 32 threads, each with PIXELS neighbours in a row. It picks the pairs whose mask
// names its cell, loads 32 of those splats at a time, drops the ones that miss its unfinished
// pixels, and blends the rest. It stops when all its pixels are saturated.

#import common/scan
#import render/record
#import render/host_depth
#import render/shade

@group(0) @binding(3) var<storage> segments: array<Segment>;
@group(0) @binding(4) var<storage> pair_keys: array<vec4u>;
@group(0) @binding(5) var<storage> pair_slots: array<u32>;

const BLOCK = vec2u(4u * PIXELS, 8u);
const BLOCKS = vec2u(TILE) / BLOCK;
const QUEUE = 2u * SCANNED * THREADS;
// Alpha is computed over MOST_ALPHA, so that its clamp is a saturate, which costs nothing.
const FAINTEST = -log2(255.0 * MOST_ALPHA);

var<workgroup> queue: array<u32, QUEUE>;  // a ring of positions in the sorted pairs
var<workgroup> u_terms: array<vec4f, THREADS>;  // across, shear, u at the block's first pixel, peak
var<workgroup> v_terms: array<vec4f, THREADS>;  // down, v at the block's first pixel, red, green
var<workgroup> blues: array<f32, THREADS>;
var<workgroup> depths: array<f32, THREADS>;

var<private> light: array<vec4f, PIXELS>;
var<private> weighted_depth: array<f32, PIXELS>;
var<private> depth_limit: array<f32, PIXELS>;

fn ballot(at: Invocation, vote: bool) -> u32 {
#if SUBGROUPS
    if at.width >= THREADS {
        return subgroupBallot(vote).x;
    }
#endif
    return workgroup_scan(at, vec2u(u32(vote) << at.thread, 0u)).total.x;
}

// Queue the pairs from first on whose keys have a wanted bit. Returns the queue's new tail.
fn enqueue(at: Invocation, segment: Segment, first: u32, wanted: u32, tail: u32) -> u32 {
    let own = first + at.thread * SCANNED;
    var hits = 0u;
    if own < segment.end {
        let keys = array(pair_keys[own / 4u], pair_keys[own / 4u + SCANNED / 8u]);
        @unroll for (var k = 0u; k < SCANNED; k++) {
            hits |= select(0u, 1u << k, (keys[k / 4u][k % 4u] & wanted) != 0u);
        }
        hits &= (1u << min(segment.end - own, SCANNED)) - (1u << (max(segment.start, own) - own));
    }
    let sums = workgroup_scan(at, vec2u(countOneBits(hits), 0u));
    var place = tail + sums.before.x;
    @unroll for (var k = 0u; k < SCANNED; k++) {
        if (hits & (1u << k)) != 0u {
            queue[place % QUEUE] = own + k;
            place++;
        }
    }
    return tail + sums.total.x;
}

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

// Put the queue's next splats that matter into workgroup memory, and return their number.
fn stage(at: Invocation, head: u32, tail: u32, corner: vec2u, live: u32) -> u32 {
    let splat = load_record(pair_slots[queue[min(head + at.thread, tail - 1u) % QUEUE]]);
    let offset = vec2f(corner) + 0.5 - splat.centre;
    let kept = head + at.thread < tail && meets(splat, box_around(live) + offset.xyxy);
    let keepers = ballot(at, kept);
    let count = countOneBits(keepers);
    let before = countOneBits(keepers & ((1u << at.thread) - 1u));
    // The others go behind, unable to show, so that the blend can run in whole strides.
    let place = select(count + at.thread - before, before, kept);
    let peak = select(-1e30, splat.reach + FAINTEST, kept);
    u_terms[place] = vec4f(splat.across, splat.shear, splat.across * offset.x + splat.shear * offset.y, peak);
    v_terms[place] = vec4f(splat.down, splat.down * offset.y, splat.colour.rg);
    blues[place] = splat.colour.b;
    if DEPTH || HOST_DEPTH {
        depths[place] = splat.depth;
    }
    return count;
}

fn blend(index: u32, position: vec2f) {
    let u_term = u_terms[index];
    let v_term = v_terms[index];
    let colour = vec4f(v_term.zw, blues[index], -MOST_ALPHA);
    let v = fma(v_term.x, position.y, v_term.y);
    let row_peak = fma(-v, v, u_term.w);
    var u = fma(u_term.x, position.x, fma(u_term.y, position.y, u_term.z));
    @unroll for (var p = 0u; p < PIXELS; p++) {
        let power = fma(-u, u, row_peak);
        let weight = saturate(exp2(power)) * light[p].a;
        if power >= FAINTEST && !(HOST_DEPTH && depths[index] > depth_limit[p]) {
            light[p] = fma(vec4f(weight), colour, light[p]);
            if DEPTH {
                weighted_depth[p] = fma(weight, depths[index], weighted_depth[p]);
            }
        }
        u += u_term.x;
    }
}

// Close the saturated pixels, and return the threads that still have an open one.
fn live_threads(at: Invocation) -> u32 {
    var open = false;
    @unroll for (var p = 0u; p < PIXELS; p++) {
        open |= light[p].a >= SATURATED;
        light[p].a = select(0.0, light[p].a, light[p].a >= SATURATED);
    }
    return ballot(at, open);
}

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let task = group_index(at);
    let listed = tile_counts().x * tile_counts().y + frame.spare_segments;
    let segment = segments[min(task / (BLOCKS.x * BLOCKS.y), listed - 1u)];
    if segment.end == 0u || task >= listed * BLOCKS.x * BLOCKS.y {
        return;
    }
    let tile = vec2u(segment.place, segment.place >> 10u) & vec2u(1023u);
    let number = segment.place >> 24u;
    let corner = tile * TILE + vec2u(task % BLOCKS.x, task / BLOCKS.x % BLOCKS.y) * BLOCK;
    let position = vec2u(at.thread % 4u * PIXELS, at.thread / 4u);
    let pixel = corner + position;
    let in_tile = pixel.y % TILE * TILE + pixel.x % TILE;
    let shade_at = (segment.sheets >> 16u) * TILE_PIXELS + in_tile;
    @unroll for (var p = 0u; p < PIXELS; p++) {
        var open = all(pixel + vec2u(p, 0u) < frame.size);
        if SHADING && number > 0u {
            open &= !is_shaded(shade_at + p, number);
        }
        light[p] = vec4f(0.0, 0.0, 0.0, f32(open));
        weighted_depth[p] = 0.0;
        depth_limit[p] = host_depth_at(pixel + vec2u(p, 0u));
    }
    var live = live_threads(at);
    if live == 0u {
        return;
    }

    let cells = (vec3u(corner, corner.x + BLOCK.x - 1u) >> vec3u((segment.place >> 20u) & 15u)) % 4u;
    let wanted = ((2u << cells.z) - (1u << cells.x)) << (16u + 4u * cells.y);
    var unscanned = segment.start / SCANNED * SCANNED;
    var head = 0u;
    var tail = 0u;
    while live != 0u {
        while tail < head + THREADS && unscanned < segment.end {
            tail = enqueue(at, segment, unscanned, wanted, tail);
            unscanned += SCANNED * THREADS;
        }
        if head >= tail {
            break;
        }
        workgroupBarrier();
        let count = stage(at, head, tail, corner, live);
        workgroupBarrier();
        for (var first = 0u; first < count; first += STRIDE) {
            @unroll for (var k = 0u; k < STRIDE; k++) {
                blend(first + k, vec2f(position));
            }
        }
        head += THREADS;
        live = live_threads(at);
    }

    @unroll for (var p = 0u; p < PIXELS; p++) {
        let result = light[p] * vec4f(vec3f(MOST_ALPHA), 1.0);
        if segment.sheets == UNCUT {
            finish_pixel(pixel + vec2u(p, 0u), result, weighted_depth[p] * MOST_ALPHA);
        } else {
            let index = ((segment.sheets & 0xffffu) + number) * TILE_PIXELS + in_tile + p;
            sheets[index] = pack_light(result);
#if DEPTH
            depth_sheets[index] = weighted_depth[p] * MOST_ALPHA;
#endif
            if SHADING {
                add_shade(shade_at + p, number, result.a);
            }
        }
    }
}
