// Blend one segment of a tile's list into one 8 x 8 block of the tile, front to back.
// Out: finished pixels or, if the list was cut, a sheet.
// A workgroup is 32 threads, each with two neighbouring pixels. It takes 32 splats at a time, drops
// those that miss its unfinished pixels, and blends the rest. It stops when all are saturated.

#import frame/records
#import kernels/ellipse
#import frame/sheets
#import frame/saturation
#import frame/queue
#if OCCLUDED
#import frame/occluder
#endif

@bind var<storage> segments: array<Segment>;

const THREADS = 32u;
const STRIDE = 4u;
const BLOCKS_ACROSS = TILE / BLOCK;
// Alpha is computed over MOST_ALPHA, so that its cap is a saturate, which costs nothing.
const POWER_SHIFT = -log2(255.0 * MOST_ALPHA);

// A splat of the batch, about the block's first pixel.
struct Staged {
    terms: vec4f,  // across, shear, down, peak
    start: vec2f,  // u and v
    red_green: vec2f,
    blue: f32,
#if OCCLUDED
    centre_depth: f32,
#endif
#for BLENDED
    $name: $kind,
#endfor
}

var<workgroup> batch: array<Staged, THREADS>;

var<private> light: array<vec4f, 2>;  // colour over MOST_ALPHA, and the fraction that gets through
var<private> depth_limits: vec2f;
var<private> weights: vec2f;
#for BLENDED
var<private> ${name}_sums: array<$kind, 2>;
#endfor

// The box around the threads in live, in pixels from the block's first: low x, low y, high x, high y.
fn box_around(live: u32) -> vec4f {
    var columns = live | (live >> 16u);
    columns |= columns >> 8u;
    columns = (columns | (columns >> 4u)) & 15u;
    let low = vec2u(firstTrailingBit(columns) * 2u, firstTrailingBit(live) / 4u);
    let high = vec2u(highest_bit(columns) * 2u + 1u, highest_bit(live) / 4u);
    return vec4f(vec4u(low, high));
}

// Put the batch's splats that matter into workgroup memory, and return their number.
fn stage(at: Invocation, splat: Record, real: bool, first_pixel: vec2f, box: vec4f) -> u32 {
    let kept = real & ellipse_meets(splat, box + first_pixel.xyxy);
    let keepers = ballot(at, kept);
    let count = countOneBits(keepers);
    let before = votes_before(at, keepers);
    var staged: Staged;
    staged.terms = vec4f(splat.across, splat.shear, splat.down, select(-LARGEST, splat.peak + POWER_SHIFT, kept));
    staged.start = uv_at(splat, first_pixel);
    staged.red_green = splat.colour.rg;
    staged.blue = splat.colour.b;
#if OCCLUDED
    staged.centre_depth = splat.depth;
#endif
#for BLENDED
    staged.$name = ${name}_of(splat);
#endfor
    // The others go behind, unable to show, so that the blend can run in whole strides.
    batch[select(count + at.thread - before, before, kept) % THREADS] = staged;
    workgroupBarrier();
    return count;
}

fn blend(splat: Staged, position: vec2f) {
    let colour = vec4f(splat.red_green, splat.blue, -MOST_ALPHA);
    @unroll for (var p = 0u; p < 2u; p++) {
        let uv = ellipse_uv(splat.terms.x, splat.terms.y, splat.terms.z, splat.start, position + vec2f(f32(p), 0.0));
        let power = power_at(splat.terms.w, uv);
        var shows = step(POWER_SHIFT, power);
#if OCCLUDED
        shows *= step(splat.centre_depth, depth_limits[p]);
#endif
        let weight = saturate(exp2(power) * shows) * light[p].a;
        light[p] = fma(vec4f(weight), colour, light[p]);
        weights[p] += weight;
#for BLENDED
        ${name}_sums[p] += weight * splat.$name;
#endfor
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

fn run(at: Invocation) {
    let index = at.group / (BLOCKS_ACROSS * BLOCKS_ACROSS);
    if index >= tile_counts().x * tile_counts().y + frame.spare_segments || segments[index].end == 0u {
        return;
    }
    let segment = segments[index];
    let tile = vec2u(segment.place, segment.place >> 10u) & vec2u(1023u);
    let number = segment.place >> 24u;
    let corner = tile * TILE + vec2u(at.group, at.group / BLOCKS_ACROSS) % BLOCKS_ACROSS * BLOCK;
    let position = vec2u(at.thread % 4u * 2u, at.thread / 4u);
    @unroll for (var p = 0u; p < 2u; p++) {
        let pixel = corner + position + vec2u(p, 0u);
        let hidden = number > 0u && is_hidden((segment.sheets >> 16u) * TILE_PIXELS + in_tile(pixel), number);
        light[p] = vec4f(0.0, 0.0, 0.0, f32(all(pixel < frame.size) && !hidden));
#if OCCLUDED
        depth_limits[p] = occluder_at(pixel);
#endif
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
    while live != 0u && cursor.head < cursor.tail + THREADS {
        // Loaded without a branch, so that the search for the next batch hides the wait for this one.
        let real = slot != NO_SLOT;
        let splat = load_record(select(some_slot, slot, real));
        workgroupBarrier();
        slot = next_slot(at, segment.end, wanted, &cursor);
        let count = stage(at, splat, real, vec2f(corner) + 0.5, box);
        for (var first = 0u; first < count; first += STRIDE) {
            @unroll for (var k = 0u; k < STRIDE; k++) {
                blend(batch[first + k], vec2f(position));
            }
        }
        let still_live = live_threads(at);
        if still_live != live {
            live = still_live;
            box = box_around(live);
        }
    }

    @unroll for (var p = 0u; p < 2u; p++) {
        let pixel = corner + position + vec2u(p, 0u);
        var sums: Sums;
        sums.light = light[p] * vec4f(vec3f(MOST_ALPHA), 1.0);
#for BLENDED
        sums.$name = vec4f(vec3f(${name}_sums[p]), weights[p]);
#endfor
        if segment.sheets == UNCUT {
            finish_pixel(pixel, sums);
        } else {
            store_sums(((segment.sheets & 0xffffu) + number) * TILE_PIXELS + in_tile(pixel), sums);
            add_absorption((segment.sheets >> 16u) * TILE_PIXELS + in_tile(pixel), number, sums.light.a);
        }
    }
}
