// Cull, project and colour the splats of one page, a workgroup for each chunk.
// Out, for each slot: an ordered depth or CULLED and, if visible, a record and a footprint.
// Out, overall: each chunk's visible count, and a survey of the depths.

#import common/invocation
#import render/lens
#import render/record
#import render/depth_key
#import render/footprint
#import render/harmonics

struct Instance {
    to_camera: mat3x4f,  // its columns are the rows of the object-to-camera matrix
    crop_low: vec3f,
    blur: f32,
    crop_high: vec3f,
    degree: u32,
    antialiased: u32,
    visible: u32,
}

struct Chunk {
    shapes_at: u32,  // in page
    colours_at: u32,
    index: u32,  // among all the frame's chunks
    instance_and_count: u32,  // 23 and 9 bits
}

@group(0) @binding(3) var<storage> instances: array<Instance>;
@group(0) @binding(4) var<storage> chunks: array<Chunk>;
@group(0) @binding(5) var<storage> page: array<vec4u>;
@group(0) @binding(6) var<storage, read_write> slot_words: array<u32>;
@group(0) @binding(7) var<storage, read_write> chunk_counts: array<u32>;
@group(0) @binding(8) var<storage, read_write> survey: Survey;

const HALF_LOG2_E = 0.72134752;
const LARGEST = 1e30;

var<workgroup> visible_count: atomic<u32>;
var<workgroup> inverted_nearest: atomic<u32>;
var<workgroup> farthest: atomic<u32>;

// The row vector times the rotation matrix of a unit quaternion, wxyz.
fn unrotated(row: vec3f, quat: vec4f) -> vec3f {
    let twice = 2.0 * cross(row, quat.yzw);
    return row + quat.x * twice + cross(twice, quat.yzw);
}

// From the camera to the splat in the object's axes: the adjugate undoes the matrix, up to scale.
fn object_direction(rows: mat3x3f, point: vec3f) -> vec3f {
    let adjugate = mat3x3f(cross(rows[1], rows[2]), cross(rows[2], rows[0]), cross(rows[0], rows[1]));
    var direction = adjugate * point * select(1.0, -1.0, dot(rows[0], adjugate[0]) < 0.0);
    direction /= max(max(abs(direction.x), abs(direction.y)), max(abs(direction.z), 1.0 / LARGEST));
    return direction * inverseSqrt(max(dot(direction, direction), 1.0 / LARGEST));
}

// Splats that show more get more keys. Sampling by a hash of the mean keeps the atomics few.
fn survey_depth(depth: u32, weight: f32, mean_bits: vec3u) {
    var hash = mean_bits.x * 0x9e3779b1u + mean_bits.y * 0x85ebca6bu + mean_bits.z * 0xc2b2ae35u;
    hash = (hash ^ (hash >> 15u)) * 0x27d4eb2fu;
    let counts = u32(min(weight, 256.0) / frame.sample_weight + f32(hash >> 8u) / 16777216.0);
    if counts != 0u {
        atomicAdd(&survey.weights[depth >> BAND_SHIFT], counts);
    }
}

fn project(chunk: Chunk, thread: u32) -> u32 {
    let instance = instances[chunk.instance_and_count >> 9u];
    if thread >= (chunk.instance_and_count & 511u) || instance.visible == 0u {
        return CULLED;
    }
    let place = page[chunk.shapes_at + 2u * thread];
    let shape = page[chunk.shapes_at + 2u * thread + 1u];
    let mean = bitcast<vec3f>(place.xyz);
    let point = vec4f(mean, 1.0) * instance.to_camera;
    let cropped = any(mean < instance.crop_low) || any(mean > instance.crop_high);

    // The covariance on screen is A Aᵀ + blur I, where A has the rows x_row and y_row.
    let quat = normalize(vec4f(unpack2x16snorm(shape.x), unpack2x16snorm(shape.y)));
    let packed = vec4f(unpack2x16unorm(shape.z), unpack2x16unorm(shape.w));
    let scales = packed.xyz * packed.xyz * bitcast<f32>(place.w);
    let rows = mat3x3f(instance.to_camera[0].xyz, instance.to_camera[1].xyz, instance.to_camera[2].xyz);
    let landing = land(point);
    let x_row = unrotated(rows * landing.x_row, quat) * scales;
    let y_row = unrotated(rows * landing.y_row, quat) * scales;
    let variance = vec2f(dot(x_row, x_row), dot(y_row, y_row)) + instance.blur;

    // Determinants over variance.y, from a cross product so that nothing cancels.
    let inverse_height = inverseSqrt(variance.y);
    let y_unit = y_row * inverse_height;
    let normal = cross(x_row, y_unit);
    let sharp = dot(normal, normal);
    let blurred = sharp + instance.blur * (variance.x * inverse_height * inverse_height + dot(y_unit, y_unit));
    let opacity = packed.w * select(1.0, sqrt(sharp / blurred), instance.antialiased != 0u);
    let reach = log2(255.0 * opacity);

    let extent = sqrt(variance * (reach / HALF_LOG2_E)) + 0.01;
    let low = max(ceil(landing.pixel - extent - 0.5), vec2f(0.0));
    let high = min(floor(landing.pixel + extent - 0.5), vec2f(frame.size - 1u));
    let sound = all(variance < vec2f(LARGEST)) && all(abs(landing.pixel) < vec2f(LARGEST))
        && min(blurred, variance.y) > 1.0 / LARGEST;
    let shows = point.z >= frame.near && point.z <= frame.far && reach >= 0.0 && all(low <= high);
    if cropped || !(sound && shows) {
        return CULLED;
    }

    let colour = harmonics_colour(
        chunk.colours_at + thread * elements_for(instance.degree),
        min(instance.degree, frame.max_degree),
        object_direction(rows, point),
    );
    let across = sqrt(HALF_LOG2_E) * inverseSqrt(blurred);
    let shear = -across * dot(x_row, y_unit) * inverse_height;
    let down = sqrt(HALF_LOG2_E) * inverse_height;
    let slot = chunk.index * CHUNK + thread;
    store_record(slot, Record(landing.pixel, across, shear, down, point.z, colour, reach));
    slot_words[frame.footprints_at + slot] = pack_footprint(vec4u(vec4f(low, high)) >> vec4u(frame.cell_shift));
    let depth = ordered_depth(point.z);
    survey_depth(depth, opacity * sqrt((high.x - low.x + 1.0) * (high.y - low.y + 1.0)), place.xyz);
    return depth;
}

@compute @workgroup_size(CHUNK)
fn main(at: Invocation) {
    if group_index(at) >= arrayLength(&chunks) {
        return;
    }
    if at.thread == 0u {
        atomicStore(&visible_count, 0u);
        atomicStore(&inverted_nearest, 0u);
        atomicStore(&farthest, 0u);
    }
    workgroupBarrier();
    let chunk = chunks[group_index(at)];
    let depth = project(chunk, at.thread);
    slot_words[chunk.index * CHUNK + at.thread] = depth;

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
    if at.thread == 0u {
        let counted = atomicLoad(&visible_count);
        chunk_counts[chunk.index] = counted;
        if counted != 0u {
            atomicMax(&survey.inverted_nearest, atomicLoad(&inverted_nearest));
            atomicMax(&survey.farthest, atomicLoad(&farthest));
        }
    }
}
