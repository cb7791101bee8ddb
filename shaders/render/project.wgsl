// Cull, project and colour the splats of one page, a workgroup for each chunk in each view.
// Out, for each slot: an ordered depth or CULLED and, if visible, a record and a footprint.
// Out, overall: a survey of the depths.

#import common/invocation
#import frame/depth_key
#import frame/footprint
#import frame/harmonics
#import frame/records
#import frame/kernel

struct Chunk {
    shapes_at: u32,  // in page
    colours_at: u32,
    index: u32,  // among a view's chunks
    instance_and_count: u32,
    least: vec4f,  // of its splats' centres and largest scales
    most: vec4f,
}

@bind var<storage, read_write> depths: array<u32>;
@bind var<storage, read_write> footprints: array<u32>;
@bind var<storage, read_write> surveys: array<Survey>;
@bind_late var<storage> chunks: array<Chunk>;
@bind_late var<storage> page: array<vec4u>;

const THREADS = CHUNK;
const BRIGHTEST = 65000.0;  // that fits half precision
const MOST_SIGMAS = 3.34;  // at which an opaque splat fades out
const LEAST_BLUR = 1e-7;  // which keeps an ellipse's terms within half precision
const COUNT_BITS = 9u;
const SHAPE_ELEMENTS = 2u;
const FULLY_SURVEYED_SLOTS = 16384u;
const SPARSEST_SURVEY = select(64.0, 1024.0, FITTED_BITS > 16u);  // plentiful keys need no close fit

var<workgroup> visible_count: atomic<u32>;
var<workgroup> inverted_nearest: atomic<u32>;
var<workgroup> farthest: atomic<u32>;

// From the camera to the splat, in the object's axes.
fn object_direction(gaussian: Gaussian) -> vec3f {
    let inverse = adjugate(gaussian.rows);
    return unit(inverse * gaussian.centre * select(1.0, -1.0, dot(gaussian.rows[0], inverse[0]) < 0.0));
}

// Splats that show more get more keys. Sampling by a hash of the mean keeps the atomics few.
fn survey_depth(view: u32, depth: u32, weight: f32, mean_bits: vec3u) {
    var hash = mean_bits.x * 0x9e3779b1u + mean_bits.y * 0x85ebca6bu + mean_bits.z * 0xc2b2ae35u;
    hash = (hash ^ (hash >> 15u)) * 0x27d4eb2fu;
    let sparse = clamp(f32(frame.view_slots) / 512.0, 64.0, SPARSEST_SURVEY);
    let unit = select(sparse, 1.0, frame.view_slots <= FULLY_SURVEYED_SLOTS);
    let counts = u32(min(weight, 256.0) / unit + f32(hash >> 8u) / 16777216.0);
    if counts != 0u {
        atomicAdd(&surveys[view].weights[depth >> BAND_SHIFT], counts);
    }
}

fn store_record(slot: u32, record: Record) {
    let vectors = packed_record(record);
#if SPLIT_RECORDS
    @unroll for (var nth = 0u; nth < RECORD_VECTORS; nth++) {
        if nth % 2u == 1u {
            odd_records[slot * (RECORD_VECTORS / 2u) + nth / 2u] = vectors[nth];
        } else {
            records[slot * (RECORD_VECTORS / 2u) + nth / 2u] = vectors[nth];
        }
    }
#else
    @unroll for (var nth = 0u; nth < RECORD_VECTORS; nth++) {
        records[slot * RECORD_VECTORS + nth] = vectors[nth];
    }
#endif
}

// Whether none of the chunk's splats can show, so that none need be read. It takes a box in camera space around
// all that a splat of any kernel can reach, with room for rounding. A lens bends the sides, which then cull nothing.
fn is_out_of_view(chunk: Chunk, instance: Instance) -> bool {
    let middle = 0.5 * (chunk.most.xyz + chunk.least.xyz);
    let spread = 0.50001 * (chunk.most.xyz - chunk.least.xyz) + 1e-5 * abs(middle) + MOST_SIGMAS * chunk.most.w;
    let rows = instance.to_camera;
    let centre = vec4f(middle, 1.0) * rows;
    let reach = vec4f(spread, 1e-5) * mat3x4f(abs(rows[0]), abs(rows[1]), abs(rows[2]));

    // The sides are in pixels from the image's middle, times depth.
    let depth = select(vec2f(centre.z, reach.z), vec2f(1.0, 0.0), ORTHOGRAPHIC);
    let half_size = 0.5 * vec2f(frame.size);
    let off_centre = instance.intrinsics.zw - half_size;
    let sides = half_size + MOST_SIGMAS * sqrt(instance.blur + 0.5) + 1.0;
    let steepest = sides + abs(off_centre) + 2.0 * JACOBIAN_MARGIN * half_size;
    let beyond = abs(instance.intrinsics.xy * centre.xy + off_centre * depth.x) - sides * depth.x;
    let beside = any(beyond > instance.intrinsics.xy * reach.xy + steepest * depth.y);
    return (beside & !WARPED) | (centre.z + reach.z < frame.near) | (centre.z - reach.z > frame.far);
}

fn project(view: u32, chunk: Chunk, thread: u32, slot: u32) -> u32 {
    let instance = instances[view * frame.view_rows + (chunk.instance_and_count >> COUNT_BITS)];
    if thread >= chunk.instance_and_count % (1u << COUNT_BITS) || instance.visible == 0u || is_out_of_view(chunk, instance) {
        return CULLED;
    }
    let place = page[chunk.shapes_at + SHAPE_ELEMENTS * thread];
    let shape = page[chunk.shapes_at + SHAPE_ELEMENTS * thread + 1u];
    let mean = bitcast<vec3f>(place.xyz);
    let packed = vec4f(unpack2x16unorm(shape.z), unpack2x16unorm(shape.w));
    let gaussian = Gaussian(
        vec4f(mean, 1.0) * instance.to_camera,
        mat3x3f(instance.to_camera[0].xyz, instance.to_camera[1].xyz, instance.to_camera[2].xyz),
        normalize(vec4f(unpack2x16snorm(shape.x), unpack2x16snorm(shape.y))),
        packed.xyz * packed.xyz * bitcast<f32>(place.w),
        min(packed.w * instance.tint.a, 1.0),
        instance.intrinsics,
        max(instance.blur, LEAST_BLUR),
        instance.antialiased != 0u,
    );
    let projected = project_gaussian(instance.kernel, gaussian);
    var record = projected.record;

    // The pixels whose centres lie in the extent.
    let low = max(ceil(projected.extent.xy - 0.51), vec2f(0.0));
    let high = min(floor(projected.extent.zw - 0.49), vec2f(frame.size - 1u));
    let cropped = any(mean < instance.crop_low) || any(mean > instance.crop_high);
    let shows = record.depth >= frame.near && record.depth <= frame.far && record.peak >= 0.0 && all(low <= high);
    if cropped || !shows {
        return CULLED;
    }

    let colour = harmonics_colour(
        chunk.colours_at + thread * elements_for(instance.degree),
        min(instance.degree, frame.max_degree),
        object_direction(gaussian),
    );
    record.colour = min(colour * instance.tint.rgb, vec3f(BRIGHTEST));
    record.normal = normal_of(gaussian);
    record.kernel = instance.kernel;
    record.box = vec4f(low, high);
    store_record(slot, record);
    footprints[slot] = pack_footprint(vec4u(vec4f(low, high)) >> vec4u(frame.cell_shift));
    let depth = ordered_depth(record.depth);
    survey_depth(view, depth, gaussian.opacity * sqrt((high.x - low.x + 1.0) * (high.y - low.y + 1.0)), place.xyz);
    return depth;
}

fn run(at: Invocation) {
    let view = at.group % frame.views;
    if at.group / frame.views >= arrayLength(&chunks) {
        return;
    }
    if at.thread == 0u {
        atomicStore(&visible_count, 0u);
        atomicStore(&inverted_nearest, 0u);
        atomicStore(&farthest, 0u);
    }
    workgroupBarrier();
    let chunk = chunks[at.group / frame.views];
    let slot = view * frame.view_slots + chunk.index * CHUNK + at.thread;
    let depth = project(view, chunk, at.thread, slot);
    depths[slot] = depth;

    var found = select(vec3u(1u, ~depth, depth), vec3u(0u), depth == CULLED);
#if SUBGROUPS
    found = vec3u(subgroupAdd(found.x) * u32(at.lane == 0u), subgroupMax(found.y), subgroupMax(found.z));
#endif
    if found.x != 0u {
        atomicAdd(&visible_count, found.x);
        atomicMax(&inverted_nearest, found.y);
        atomicMax(&farthest, found.z);
    }
    workgroupBarrier();
    if at.thread == 0u && atomicLoad(&visible_count) != 0u {
        atomicAdd(&surveys[0].visible, atomicLoad(&visible_count));
        atomicMax(&surveys[view].inverted_nearest, atomicLoad(&inverted_nearest));
        atomicMax(&surveys[view].farthest, atomicLoad(&farthest));
    }
}
