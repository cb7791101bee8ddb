// Culls, projects and colours the splats of one page.
// A workgroup takes one cluster in one view, and a thread takes SPLATS_PER_THREAD of its splats. Loading and culling
// the cluster would be a third of the instructions of a thread that took only one.
//
// For each slot it writes an ordered depth, or CULLED. For a visible one it also writes the projected splat, and
// adds to the view's depth histogram. The rasterizer's PROJECTION_HOOK can store more.

#import common/invocation
#import frame/depth_key
#import frame/kernel
#import frame/projected_buffer
#import frame/srgb
#import render/assignments
#import streams/shape
#import streams/harmonics
#for MODIFIERS
#import streams/$name
#endfor
#if PROJECTION_HOOK
#import $PROJECTION_HOOK
#endif

@bind var<storage, read_write> depths: array<u32>;
@bind var<storage, read_write> depth_histograms: array<DepthHistogram>;

const THREADS = CLUSTER_SIZE / SPLATS_PER_THREAD;
// This many threads take neighbouring splats, and then the next ones. So even a short cluster, as in a first-use
// check, runs through every copy of the unrolled code.
const STRIP_SIZE = 8u;
const MAX_COLOUR = 65000.0;  // A colour must fit half precision.
const MIN_BLUR = 1e-7;  // This keeps an ellipse's factors within half precision.
const HIGHLIGHT = vec3f(1.0, 0.75, 0.1);
const HIGHLIGHT_STRENGTH = 0.6;
// A larger view adds only a sample of its splats to the histogram. The more keys there are, the less the fit matters.
const MAX_UNSAMPLED_SLOTS = 16384u;
const MAX_SAMPLING_STEP = select(64.0, 1024.0, FITTED_KEY_BITS > 16u);

var<workgroup> visible_count: atomic<u32>;
var<workgroup> inverted_nearest: atomic<u32>;
var<workgroup> farthest: atomic<u32>;

// Says whether none of the cluster's splats can show, so that none need be read. It tests a camera-space box around
// all that a splat of any kernel can reach, with room for rounding.
fn is_cluster_out_of_view(cluster: Cluster, instance: Instance) -> bool {
    let middle = 0.5 * (cluster.high.xyz + cluster.low);
    let half_size = 0.50001 * (cluster.high.xyz - cluster.low) + 1e-5 * abs(middle) + MAX_SIGMAS * cluster.high.w;
    let rows = instance.to_camera;
    let centre = vec4f(middle, 1.0) * rows;
    let reach = vec4f(half_size, 1e-5) * mat3x4f(abs(rows[0]), abs(rows[1]), abs(rows[2]));
    let blur_radius = MAX_SIGMAS * sqrt(instance.blur + 0.5) + 1.0;
    return is_box_out_of_view(centre, reach, instance.intrinsics, blur_radius);
}

// Returns the direction from the camera to the splat, in the instance's own axes.
fn viewing_direction(gaussian: Gaussian) -> vec3f {
    let inverse = adjugate(gaussian.to_camera);
    let is_mirrored = dot(gaussian.to_camera[0], inverse[0]) < 0.0;
    return safe_normalize(inverse * gaussian.centre * select(1.0, -1.0, is_mirrored));
}

fn colour_of(splat: Splat, source: Source, gaussian: Gaussian) -> vec3f {
    var colour = colour_from_harmonics(source, viewing_direction(gaussian)) * source.instance.tint.rgb;
    // Among sRGB instances, one in linear light is blended as sRGB too.
    if MIXED_COLOUR_SPACES && source.instance.linear_light != 0u {
        colour = srgb_from_linear(colour);
    }
    if splat.highlighted {
        colour = mix(saturate(colour), HIGHLIGHT, HIGHLIGHT_STRENGTH);
    }
    return min(colour, vec3f(MAX_COLOUR));
}

// Depths at which more shows get more keys. Rounding the weight at random, by a hash of the mean, keeps the atomics few.
fn add_to_histogram(view: u32, depth: u32, weight: f32, mean: vec3f) {
    let bits = bitcast<vec3u>(mean);
    var hash = bits.x * 0x9e3779b1u + bits.y * 0x85ebca6bu + bits.z * 0xc2b2ae35u;
    hash = (hash ^ (hash >> 15u)) * 0x27d4eb2fu;
    let sampling_step = clamp(f32(frame.slots_per_view) / 512.0, 64.0, MAX_SAMPLING_STEP);
    let unit = select(sampling_step, 1.0, frame.slots_per_view <= MAX_UNSAMPLED_SLOTS);
    let counts = u32(min(weight, 256.0) / unit + f32(hash >> 8u) / 16777216.0);
    if counts != 0u {
        atomicAdd(&depth_histograms[view].weights[depth >> DEPTH_BIN_SHIFT], counts);
    }
}

// The pixels whose centres lie in an extent.
struct PixelRange {
    box: vec4f,  // As in ProjectedSplat.pixel_box.
    count: vec2f,  // How many columns and rows it has. If it is empty, one of them is not positive.
}

fn pixels_in(given: vec4f, intrinsics: vec4f) -> PixelRange {
    // A panorama repeats after a turn. The extent is moved to start within the first turn from the left edge.
    let turn = 2.0 * PI * intrinsics.x;
    var extent = given;
    if PANORAMIC {
        extent -= vec4f(turn, 0.0, turn, 0.0) * floor(extent.x / turn);
    }
    var low = max(ceil(extent.xy - 0.51), vec2f(0.0));
    var high = min(floor(extent.zw - 0.49), vec2f(frame.size - 1u));
    var count = high - low + 1.0;
    let last_past_seam = min(floor(extent.z - turn - 0.49), f32(frame.size.x - 1u));
    if PANORAMIC && last_past_seam >= 0.0 {
        if count.x <= 0.0 {  // It shows only past the seam.
            low.x = 0.0;
            high.x = last_past_seam;
        } else if last_past_seam < low.x {
            high.x = last_past_seam;
        } else {  // It goes all the way round.
            low.x = 0.0;
        }
        count.x = max(count.x, 0.0) + last_past_seam + 1.0;
    }
    return PixelRange(vec4f(low, high), count);
}

// Returns the ordered depth by which the splat is sorted, or CULLED.
fn project(view: u32, source: Source, slot: u32) -> u32 {
    let instance = source.instance;
    var splat = load_shape(source);
    // A modifier is a file in streams/ whose apply_NAME changes the splat between loading and projection.
#for MODIFIERS
    apply_$name(&splat, source);
#endfor
    let gaussian = Gaussian(
        vec4f(splat.mean, 1.0) * instance.to_camera,
        mat3x3f(instance.to_camera[0].xyz, instance.to_camera[1].xyz, instance.to_camera[2].xyz),
        normalize(splat.quat),
        splat.scales,
        min(splat.opacity * instance.tint.a, 1.0) * (1.0 - source.cluster.faded),
        instance.intrinsics,
        max(instance.blur, MIN_BLUR),
        instance.antialiased != 0u,
    );
    let projection = project_gaussian(instance.kernel, gaussian);
    var result = projection.splat;

    let pixels = pixels_in(projection.extent, instance.intrinsics);
    let is_cropped = any(splat.mean < instance.crop_low) || any(splat.mean > instance.crop_high);
    let shows = result.depth >= frame.near && result.depth <= frame.far && result.log_opacity >= 0.0 && all(pixels.count > vec2f(0.0));
    if is_cropped || !shows {
        return CULLED;
    }

    result.colour = colour_of(splat, source, gaussian);
    result.normal = normal_of(gaussian);
    result.kernel = instance.kernel;
    result.pixel_box = pixels.box;
    store_projected(slot, result);
#if PROJECTION_HOOK
    after_projection(slot, result);
#endif
    let depth = ordered_depth(select(result.depth, length(gaussian.centre), SORTS_BY_DISTANCE));
    add_to_histogram(view, depth, gaussian.opacity * sqrt(pixels.count.x * pixels.count.y), splat.mean);
    return depth;
}

fn run(at: Invocation) {
    if at.group >= assignment_count() {
        return;
    }
    if at.thread == 0u {
        atomicStore(&visible_count, 0u);
        atomicStore(&inverted_nearest, 0u);
        atomicStore(&farthest, 0u);
    }
    workgroupBarrier();
    let assignment = assignment_of(at.group);
    let cluster = assignment.cluster;
    let view = assignment.view;
    let first_slot = assignment.first_slot;
    let instance = instance_in(view, cluster.instance);
    let may_show = instance.visible != 0u && !is_cluster_out_of_view(cluster, instance);
    let count = select(0u, cluster.count, may_show);

    // The count and the range of depths are reduced within the thread, the subgroup, the workgroup, and the view.
    var found = vec3u(0u);
    @unroll for (var k = 0u; k < SPLATS_PER_THREAD; k++) {
        let offset = (at.thread / STRIP_SIZE * SPLATS_PER_THREAD + k) * STRIP_SIZE + at.thread % STRIP_SIZE;
        if offset < count {
            let depth = project(view, Source(cluster, instance, offset), first_slot + offset);
            depths[first_slot + offset] = depth;
            if depth != CULLED {
                found = vec3u(found.x + 1u, max(found.y, ~depth), max(found.z, depth));
            }
        }
    }
    for (var offset = count + at.thread; offset < assignment.slot_count; offset += THREADS) {
        depths[first_slot + offset] = CULLED;
    }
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
        atomicAdd(&depth_histograms[0].visible, atomicLoad(&visible_count));
        atomicMax(&depth_histograms[view].inverted_nearest, atomicLoad(&inverted_nearest));
        atomicMax(&depth_histograms[view].farthest, atomicLoad(&farthest));
    }
}
