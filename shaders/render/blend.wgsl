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
const NO_SLOT = 0xffffffffu;
// Alpha is computed over MOST_ALPHA, so that its clamp is a saturate, which costs nothing.
const FAINTEST = -log2(255.0 * MOST_ALPHA);

var<workgroup> queue: array<u32, THREADS>;  // positions in the sorted pairs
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

// A walk along the segment that yields the pairs whose keys have a wanted bit.
struct Cursor {
    next: u32,  // the first key not yet tested
    left: u32,  // hits among the keys last tested that are not yet queued
    hits: u32,  // this thread's share of those, as bits
    rank: u32,  // how many of those come before its share
}

fn test_keys(at: Invocation, segment: Segment, first: u32, wanted: u32) -> Cursor {
    let own = first + at.thread * SCANNED;
    var hits = 0u;
    if own < segment.end {
        var keys: array<vec4u, SCANNED / 4u>;
        @unroll for (var k = 0u; k < QUADS_SCANNED; k++) {
            keys[k] = pair_keys[own / 4u + k];
        }
        @unroll for (var k = 0u; k < SCANNED; k++) {
            hits |= select(0u, 1u << k, (keys[k / 4u][k % 4u] & wanted) != 0u);
        }
        hits &= (1u << min(segment.end - own, SCANNED)) - (1u << (max(segment.start, own) - own));
    }
    let sums = workgroup_scan(at, vec2u(countOneBits(hits), 0u));
    return Cursor(first + SCANNED * THREADS, sums.total.x, hits, sums.before.x);
}

// Fill the queue with the next hits, and return their number.
fn fill_queue(at: Invocation, segment: Segment, wanted: u32, cursor: ptr<function, Cursor>) -> u32 {
    var filled = 0u;
    while filled < THREADS && (cursor.left > 0u || cursor.next < segment.end) {
        if cursor.left == 0u {
            *cursor = test_keys(at, segment, cursor.next, wanted);
        }
        let taken = min(cursor.left, THREADS - filled);
        let own = cursor.next - (THREADS - at.thread) * SCANNED;
        while cursor.hits != 0u && cursor.rank < taken {
            queue[filled + cursor.rank] = own + firstTrailingBit(cursor.hits);
            cursor.hits &= cursor.hits - 1u;
            cursor.rank++;
        }
        cursor.rank -= taken;
        cursor.left -= taken;
        filled += taken;
    }
    return filled;
}

// The slot of this thread's splat in the next batch, or NO_SLOT.
fn next_slot(at: Invocation, segment: Segment, wanted: u32, cursor: ptr<function, Cursor>) -> u32 {
    let filled = fill_queue(at, segment, wanted, cursor);
    workgroupBarrier();
    var slot = NO_SLOT;
    if at.thread < filled {
        slot = pair_slots[queue[at.thread]];
    }
    return slot;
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
fn stage(at: Invocation, splat: Record, real: bool, corner: vec2u, live: u32) -> u32 {
    let offset = vec2f(corner) + 0.5 - splat.centre;
    let kept = real && meets(splat, box_around(live) + offset.xyxy);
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

#if SPARSE
var<workgroup> terms: array<array<f32, THREADS>, 8>;
fn pixels_under(splat: Record, corner: vec2u, real: bool) -> u32 {
    let offset = vec2f(corner) + 0.5 - splat.centre;
    let per = 1.0 / (splat.across * f32(PIXELS));
    var mask = 0u;
    @unroll for (var row = 0u; row < 8u; row++) {
        let y = offset.y + f32(row);
        let v = splat.down * y;
        let room = splat.reach + 0.01 - v * v;
        let half = room * inverseSqrt(room) * per;
        let middle = -splat.shear * per * y - offset.x / f32(PIXELS);
        let low = bitcast<u32>(clamp(middle - half + (0.5 - f32(PIXELS - 1u) / f32(PIXELS)), 0.0, 4.0) + 8388608.0) & 7u;
        let high = bitcast<u32>(clamp(middle + half + 0.5, 0.0, 4.0) + 8388608.0) & 7u;
        mask |= select(0u, ((0xfu << low) & ~(0xffu << high) & 15u) << (4u * row), room > 0.0);
    }
    return select(0u, mask, real);
}
fn transposed(at: Invocation, rows: u32) -> u32 {
    var x = rows;
    const masks = array(0x0000ffffu, 0x00ff00ffu, 0x0f0f0f0fu, 0x33333333u, 0x55555555u);
    @unroll for (var k = 0u; k < 5u; k++) {
        const d = 16u >> k;
        let other = subgroupShuffleXor(x, d);
        x = select((x & masks[k]) | ((other << d) & ~masks[k]), (x & ~masks[k]) | ((other >> d) & masks[k]), (at.thread & d) != 0u);
    }
    return x;
}
fn stage_in_place(at: Invocation, splat: Record, corner: vec2u) {
    let offset = vec2f(corner) + 0.5 - splat.centre;
    let t = at.thread;
    terms[0][t] = splat.across; terms[1][t] = splat.shear; terms[2][t] = splat.across * offset.x + splat.shear * offset.y; terms[3][t] = splat.reach + FAINTEST;
    terms[4][t] = splat.down; terms[5][t] = splat.down * offset.y; terms[6][t] = splat.colour.r; terms[7][t] = splat.colour.g; blues[t] = splat.colour.b;
}
#endif
fn blend(index: u32, position: vec2f) {
#if SPARSE
    let u_term = vec4f(terms[0][index], terms[1][index], terms[2][index], terms[3][index]);
    let v_term = vec4f(terms[4][index], terms[5][index], terms[6][index], terms[7][index]);
#else
    let u_term = u_terms[index];
    let v_term = v_terms[index];
#endif
    let colour = vec4f(v_term.zw, blues[index], -MOST_ALPHA);
    let v = fma(v_term.x, position.y, v_term.y);
    let row_peak = fma(-v, v, u_term.w);
    var u = fma(u_term.x, position.x, fma(u_term.y, position.y, u_term.z));
    @unroll for (var p = 0u; p < PIXELS; p++) {
        let power = fma(-u, u, row_peak);
        if FORM == 0u {
            let weight = saturate(exp2(power)) * light[p].a;
            if power >= FAINTEST && !(HOST_DEPTH && depths[index] > depth_limit[p]) {
                light[p] = fma(vec4f(weight), colour, light[p]);
                if DEPTH {
                    weighted_depth[p] = fma(weight, depths[index], weighted_depth[p]);
                }
            }
        } else {
            var alpha = saturate(exp2(power) * f32(power >= FAINTEST));
            if FORM == 2u { alpha = select(0.0, saturate(exp2(power)), power >= FAINTEST); }
            if FORM == 3u { alpha = select(0.0, exp2(power), power >= FAINTEST); }
            if FORM == 4u { alpha = saturate(exp2(power) * step(FAINTEST, power)); }
            light[p] = fma(vec4f(alpha * light[p].a), colour, light[p]);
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
    var cursor = Cursor(segment.start / SCANNED * SCANNED, 0u, 0u, 0u);
    var slot = next_slot(at, segment, wanted, &cursor);
    while live != 0u && ballot(at, slot != NO_SLOT) != 0u {
        let real = slot != NO_SLOT;
        var splat = Record();
        if real {
            splat = load_record(slot);
        }
        // The search for the next batch hides the wait for this one's records.
        workgroupBarrier();
        if PREFETCH {
            slot = next_slot(at, segment, wanted, &cursor);
        }
#if SPARSE
        let rows = pixels_under(splat, corner, real);
        stage_in_place(at, splat, corner);
        workgroupBarrier();
        var mine = transposed(at, rows);
        mine = select(0u, mine, ((live >> at.thread) & 1u) != 0u);
        while mine != 0u {
            blend(firstTrailingBit(mine), vec2f(position));
            mine &= mine - 1u;
        }
        let count = 0u;
#else
        let count = stage(at, splat, real, corner, live);
        workgroupBarrier();
#endif
        for (var first = 0u; first < count; first += STRIDE) {
            @unroll for (var k = 0u; k < STRIDE; k++) {
                blend(first + k, vec2f(position));
            }
        }
        if TWICE {
            let keep = light;
            for (var first = 0u; first < count; first += STRIDE) {
                @unroll for (var k = 0u; k < STRIDE; k++) {
                    blend(first + k, vec2f(position) + 0.25);
                }
            }
            if light[0].x + light[0].y + light[0].z + light[1].x + light[1].y + light[1].z != -3.0 { light = keep; }
        }
        if COUNT && at.thread == 0u {
            let last = arrayLength(&shade) - 1u;
            atomicAdd(&shade[last], 1u); atomicAdd(&shade[last - 1u], count); atomicAdd(&shade[last - 2u], count * countOneBits(live) / 32u);
        }
        live = live_threads(at);
        if !PREFETCH && live != 0u {
            slot = next_slot(at, segment, wanted, &cursor);
        }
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
