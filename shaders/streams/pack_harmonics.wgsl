// Packs float32 coefficients into a page's stream of harmonics, for splatview/render/storage/harmonics.py.
// One thread writes one vector of the page, which has eight coefficients of one splat.

#import common/invocation

const THREADS = 256u;
// These are the bits of float32 numbers.
const INFINITY_BITS = 0x7f800000u;
const MAX_HALF_BITS = 0x477fe000u;
// The exponent, as a float32 stores it, of the smallest half that is not subnormal.
const MIN_NORMAL_EXPONENT = 113u;
const HALF_NAN = 0x7e00u;

struct Rows {
    count: u32,
    coefficients: u32,  // of one splat
    vectors: u32,  // of one splat
    first_vector: u32,  // in the page
}

@bind var<uniform> rows: Rows;
@bind var<storage> coefficients: array<u32>;
@bind var<storage, read_write> page: array<vec4u>;

// Returns the bits of the nearest finite half, with ties to even, as NumPy rounds.
// pack2x16float would not do: drivers differ in how it rounds, and in whether it keeps subnormal numbers.
fn half_bits(bits: u32) -> u32 {
    let magnitude = bits & 0x7fffffffu;
    let clipped = min(magnitude, MAX_HALF_BITS);
    let exponent = clipped >> 23u;
    // A normal half takes a lower exponent. A subnormal one takes none, and its significand is shifted further.
    let normal_exponent = max(exponent, MIN_NORMAL_EXPONENT);
    let unrounded = (clipped & 0x7fffffu) | ((normal_exponent - MIN_NORMAL_EXPONENT + 1u) << 23u);
    let shift = min(13u + normal_exponent - exponent, 25u);
    let is_odd = (unrounded >> shift) & 1u;
    let rounded = (unrounded + (1u << (shift - 1u)) - 1u + is_odd) >> shift;
    return ((bits >> 16u) & 0x8000u) | select(rounded, HALF_NAN, magnitude > INFINITY_BITS);
}

// Returns one coefficient of a splat, or zero for the padding after its last.
fn half_at(row: u32, column: u32) -> u32 {
    let bits = coefficients[row * rows.coefficients + min(column, rows.coefficients - 1u)];
    return select(0u, half_bits(bits), column < rows.coefficients);
}

fn word_at(row: u32, column: u32) -> u32 {
    return half_at(row, column) | (half_at(row, column + 1u) << 16u);
}

fn run(at: Invocation) {
    let index = at.group * THREADS + at.thread;
    let row = index / rows.vectors;
    let column = 8u * (index % rows.vectors);
    if row < rows.count {
        page[rows.first_vector + index] =
            vec4u(word_at(row, column), word_at(row, column + 2u), word_at(row, column + 4u), word_at(row, column + 6u));
    }
}
