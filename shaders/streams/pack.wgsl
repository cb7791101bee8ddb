// Packs a scene's float32 arrays into a page's streams of shapes and harmonics, and finds the clusters' bounds.
// splatview/render/storage/gpu_packing.py runs it. One workgroup packs one cluster. One thread packs one splat's
// shape, and every THREADS-th vector of the cluster's harmonics.

#import common/invocation

const THREADS = CLUSTER_SIZE;
// These are the bits of float32 numbers.
const SIGN_BIT = 0x80000000u;
const INFINITY_BITS = 0x7f800000u;
const MAX_HALF_BITS = 0x477fe000u;
// The exponent, as a float32 stores it, of the smallest half that is not subnormal.
const MIN_NORMAL_EXPONENT = 113u;
const HALF_NAN = 0x7e00u;
const EXPONENT_BIAS = 127u;
// A number that is halved this often is as good as zero beside the largest, and is still not subnormal.
const MAX_HALVINGS = 60u;

// The splats that one dispatch packs. They begin with a whole cluster.
struct Rows {
    count: u32,
    first_cluster: u32,  // in `bounds`
    first_shape_vector: u32,  // in the page
    first_sh_vector: u32,
    sh_coefficients: u32,  // of one splat
    sh_vectors: u32,  // of one splat
    is_flat: u32,  // Whether the third scale is ignored, as it is for discs.
}

// The least and the greatest x, y, z and largest scale among a cluster's splats.
struct Bounds {
    low: vec4f,
    high: vec4f,
}

@bind var<uniform> rows: Rows;
// Most arrays are read as bits, because a GPU may take a subnormal float for zero.
@bind var<storage> means: array<u32>;
@bind var<storage> quats: array<vec4u>;
@bind var<storage> scales: array<u32>;
@bind var<storage> opacities: array<f32>;
@bind var<storage> sh: array<u32>;
@bind var<storage, read_write> page: array<vec4u>;
@bind var<storage, read_write> bounds: array<Bounds>;

var<workgroup> lows: array<vec4f, THREADS>;
var<workgroup> highs: array<vec4f, THREADS>;

fn largest_of(values: vec4u) -> u32 {
    return max(max(values.x, values.y), max(values.z, values.w));
}

// Divides four floats by the largest of their magnitudes. Zeros stay zeros.
// They are brought into a safe range first, since a GPU divides wrongly by the greatest and the least floats.
fn over_largest(bits: vec4u) -> vec4f {
    let magnitudes = bits & vec4u(~SIGN_BIT);
    let exponents = max(magnitudes >> vec4u(23u), vec4u(1u));
    // These are whole numbers, so the largest is at least 1 unless all are zero.
    let significands = vec4f(magnitudes - ((exponents - 1u) << vec4u(23u)));
    let halvings = min(largest_of(exponents) - exponents, vec4u(MAX_HALVINGS));
    let scaled = significands * bitcast<vec4f>((EXPONENT_BIAS - halvings) << vec4u(23u));
    let largest = max(max(scaled.x, scaled.y), max(scaled.z, scaled.w));
    return select(scaled, -scaled, bits != magnitudes) / max(largest, 1.0);
}

// Returns a splat's two vectors, in the layout of shape.wgsl.
fn shape_of(row: u32) -> array<vec4u, 2> {
    let third_scale = select(scales[3u * row + 2u], 0u, rows.is_flat != 0u);
    let sizes = vec4u(scales[3u * row], scales[3u * row + 1u], third_scale, 0u) & vec4u(~SIGN_BIT);
    let fractions = vec4f(sqrt(over_largest(sizes).xyz), opacities[row]);
    // An array that was edited in place may hold any value. Projection culls a quaternion of zero.
    let is_finite_quat = largest_of(quats[row] & vec4u(~SIGN_BIT)) < INFINITY_BITS;
    let quat = select(vec4f(0.0), over_largest(quats[row]), is_finite_quat);
    return array(
        vec4u(means[3u * row], means[3u * row + 1u], means[3u * row + 2u], largest_of(sizes)),
        vec4u(pack2x16snorm(quat.xy), pack2x16snorm(quat.zw), pack2x16unorm(fractions.xy), pack2x16unorm(fractions.zw)),
    );
}

// Returns the bits of the nearest finite half, with ties to even, as NumPy rounds.
// pack2x16float would not do: drivers differ in how it rounds, and in whether it keeps subnormal numbers.
fn half_bits(bits: u32) -> u32 {
    let magnitude = bits & ~SIGN_BIT;
    let clipped = min(magnitude, MAX_HALF_BITS);
    let exponent = clipped >> 23u;
    // A normal half takes a lower exponent. A subnormal one takes none, and its significand is shifted further.
    let normal_exponent = max(exponent, MIN_NORMAL_EXPONENT);
    let unrounded = (clipped & 0x7fffffu) | ((normal_exponent - MIN_NORMAL_EXPONENT + 1u) << 23u);
    let shift = min(13u + normal_exponent - exponent, 25u);
    let is_odd = (unrounded >> shift) & 1u;
    let rounded = (unrounded + (1u << (shift - 1u)) - 1u + is_odd) >> shift;
    return ((bits & SIGN_BIT) >> 16u) | select(rounded, HALF_NAN, magnitude > INFINITY_BITS);
}

// Returns one coefficient of a splat, or zero for the padding after its last.
fn half_at(row: u32, column: u32) -> u32 {
    let bits = sh[row * rows.sh_coefficients + min(column, rows.sh_coefficients - 1u)];
    return select(0u, half_bits(bits), column < rows.sh_coefficients);
}

fn word_at(row: u32, column: u32) -> u32 {
    return half_at(row, column) | (half_at(row, column + 1u) << 16u);
}

fn pack_harmonics(at: Invocation) {
    for (var turn = 0u; turn < rows.sh_vectors; turn++) {
        let index = (at.group * rows.sh_vectors + turn) * THREADS + at.thread;
        let row = index / rows.sh_vectors;
        let column = 8u * (index % rows.sh_vectors);
        if row < rows.count {
            page[rows.first_sh_vector + index] =
                vec4u(word_at(row, column), word_at(row, column + 2u), word_at(row, column + 4u), word_at(row, column + 6u));
        }
    }
}

fn run(at: Invocation) {
    pack_harmonics(at);

    let row = at.group * THREADS + at.thread;
    // A thread past the end takes the last splat, which leaves the bounds as they are.
    let shape = shape_of(min(row, rows.count - 1u));
    if row < rows.count {
        page[rows.first_shape_vector + 2u * row] = shape[0];
        page[rows.first_shape_vector + 2u * row + 1u] = shape[1];
    }

    lows[at.thread] = bitcast<vec4f>(shape[0]);
    highs[at.thread] = bitcast<vec4f>(shape[0]);
    for (var stride = THREADS / 2u; stride > 0u; stride /= 2u) {
        workgroupBarrier();
        if at.thread < stride {
            lows[at.thread] = min(lows[at.thread], lows[at.thread + stride]);
            highs[at.thread] = max(highs[at.thread], highs[at.thread + stride]);
        }
    }
    if at.thread == 0u && row < rows.count {
        bounds[rows.first_cluster + at.group] = Bounds(lows[0], highs[0]);
    }
}
