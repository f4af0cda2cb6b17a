/* Small moves between doubles and integers that objectives and metrics share. */
#ifndef QW_MATH_BITS_H
#define QW_MATH_BITS_H

#include "math/portable.h"

/* The inverse of qw_sort_key(). */
QW_INLINE double qw_key_value(uint64_t key) {
    return qw_bits_double(key >> 63 ? key ^ (uint64_t)1 << 63 : ~key);
}

/* For -1022 to 1023. */
QW_INLINE double qw_power_of_two(int32_t exponent) {
    return qw_bits_double((uint64_t)(exponent + 1023) << 52);
}

/* The greatest power of two that keeps `size` under 2^n_bits when multiplied by it, or 1 for 0. */
QW_INLINE double qw_scale_under(double size, int32_t n_bits) {
    return size > 0 ? qw_power_of_two(n_bits + 1022 - (int32_t)(qw_double_bits(size) >> 52)) : 1;
}

QW_INLINE double qw_negate_if(double value, bool holds) {
    return qw_bits_double(qw_double_bits(value) ^ (uint64_t)holds << 63);
}

/* Whether a number's exponent is one that a normal float can have. */
QW_INLINE bool qw_has_float_exponent(double value) {
    return ((uint32_t)(qw_double_bits(value) >> 52) & 0x7FF) - (1023 - 126) < 254;
}

/* The bits of (float)value, for such a number. Rounding carries into the exponent. */
QW_INLINE uint32_t qw_narrowed_bits(double value) {
    const uint64_t bits = qw_double_bits(value);
    const uint32_t rounded = (uint32_t)((bits + 0x0FFFFFFF + (bits >> 29 & 1)) >> 29);
    return (rounded - ((uint32_t)(1023 - 127) << 23)) | (uint32_t)(bits >> 63) << 31;
}

/* The number of a word's lowest set bit, which must exist. */
QW_INLINE int32_t qw_lowest_set(uint32_t word) {
#if defined(__CUDACC__)
    return __ffs((int)word) - 1;
#else
    return __builtin_ctz(word);
#endif
}

QW_INLINE int32_t qw_lowest_set64(uint64_t word) {
#if defined(__CUDACC__)
    return __ffsll((long long)word) - 1;
#else
    return __builtin_ctzll(word);
#endif
}

QW_INLINE int32_t qw_count_set(uint64_t word) {
#if defined(__CUDACC__)
    return __popcll(word);
#else
    return __builtin_popcountll(word);
#endif
}

#endif
