// What all of the sort's shaders share: the keys, their count, and how a key becomes digits.
//
// A key is sorted by one *digit* of DIGIT_BITS bits in each pass, and the digit's *place* is the number of that pass.
// A *block* is the BLOCK consecutive keys that one workgroup handles. docs/sorting.md explains the algorithms.

#import common/invocation
#import sort/radix

struct Digit {
    place: u32,  // 0 for the least significant
    capacity: u32,  // the most keys that the buffers hold
}

@bind var<uniform> digit: Digit;
@bind var<storage> count: u32;
#if MAKES_KEYS
@bind var<storage, read_write> keys_in: array<u32>;
#else
@bind var<storage> keys_in: array<u32>;
#endif

const BLOCK = THREADS * KEYS_PER_THREAD;
const KEY_MASK = 0xffffffffu >> (32u - KEY_BITS);
const SIGN = 1u << (KEY_BITS - 1u);
const INFINITY = 0x7f800000u;

// This key sorts after every other, so it can pad the last block.
#if FLOAT_KEYS
const LAST_KEY = select(0x7fffffffu, 0xff800000u, DESCENDING);
#else
const LAST_KEY = select(0xffffffffu, 0u, DESCENDING) ^ select(0u, SIGN, SIGNED_KEYS);
#endif

// A pass that COMPACTS drops every LAST_KEY, and gives each other key its index as its value.
fn is_kept(key: u32) -> bool {
    return !COMPACTS || key != LAST_KEY;
}

fn key_count() -> u32 {
    return min(count, digit.capacity);
}

// Maps a key to an unsigned number, such that ascending numbers are in the wanted order.
fn ordered(key: u32) -> u32 {
#if FLOAT_KEYS
    // As in NumPy, the two zeros are equal and every NaN is above infinity.
    let magnitude = key & ~SIGN;
    var rising = select(SIGN + magnitude, SIGN - magnitude, key >= SIGN) - (SIGN - INFINITY);
    rising = select(rising, KEY_MASK, magnitude > INFINITY);
#else
    let rising = key ^ select(0u, SIGN, SIGNED_KEYS);
#endif
    // Only a last digit that is narrower than the others would take in bits from beyond the key.
    return select(rising, ~rising, DESCENDING) & select(KEY_MASK, 0xffffffffu, KEY_BITS == PASSES * DIGIT_BITS);
}

fn digit_of(key: u32) -> u32 {
    return (ordered(key) >> (digit.place * DIGIT_BITS)) % RADIX;
}
