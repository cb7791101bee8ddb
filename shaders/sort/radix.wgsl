const RADIX = 1u << DIGIT_BITS;
