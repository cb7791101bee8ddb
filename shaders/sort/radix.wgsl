// The number of values that a digit can take.

const RADIX = 1u << DIGIT_BITS;
