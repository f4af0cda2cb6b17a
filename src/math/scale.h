/* Choosing the power of two that turns a tree's gradients into integers, from their exponents. */
#ifndef QW_MATH_SCALE_H
#define QW_MATH_SCALE_H

#include "math/bits.h"
#include "math/gradient.h"

#define QW_FLOAT_INFINITY_BITS 0x7F800000U

/* Counter c counts the sizes below 2^(c - QW_EXPONENT_BIAS) that are at least half of that. Zeros
 * and what is not finite have the first and the last. */
enum {
    QW_EXPONENT_BIAS = 149,
    QW_EXPONENT_COUNTERS = 279,
    QW_NOT_FINITE = QW_EXPONENT_COUNTERS - 1
};

/* These sort as the sizes do, with infinity and NaN last. */
QW_INLINE uint32_t qw_size_bits(float value) {
    return qw_float_bits(value) & 0x7FFFFFFFU;
}

QW_INLINE int32_t qw_exponent_counter(float value) {
    const int32_t field = (int32_t)(qw_size_bits(value) >> 23);
    if (field) return field + 23;
    return value == 0 ? 0 : (int32_t)(qw_size_bits(value * 8388608.0F) >> 23);
}

/* The counters, and a range of them that holds all the finite values but the zeros. */
typedef struct qw_exponents {
    const int64_t *counts;
    int32_t first;
    int32_t end;
} qw_exponents;

/* The e for which the value with `n_above` larger ones lies in [2^(e - 1), 2^e). */
QW_INLINE int32_t qw_exponent_at(qw_exponents exponents, int64_t n_above) {
    int32_t counter = exponents.end - 1;
    for (; n_above >= exponents.counts[counter]; counter--) n_above -= exponents.counts[counter];
    return counter - QW_EXPONENT_BIAS;
}

/* Gives `bits` bits to the largest values but for a few outliers, and 8 to the median, as far as
 * sums stay under 2^62. */
QW_INLINE qw_scale qw_scale_choose(qw_exponents exponents, int32_t bits, int64_t n_global_rows) {
    enum { MEDIAN_BITS = 8, SUM_BITS = 62, MIN_OUTLIERS = 64, ROWS_PER_OUTLIER = 1024 };
    int64_t n_values = 0;
    double bound = 0;
    for (int32_t counter = exponents.first; counter < exponents.end; counter++) {
        n_values += exponents.counts[counter];
        bound += (double)exponents.counts[counter] * qw_power_of_two(counter - QW_EXPONENT_BIAS);
    }
    int32_t power = n_values ? SUM_BITS - 1 - ((int32_t)(qw_double_bits(bound) >> 52) - 1023) : 0;
    const int64_t n_outliers = QW_MAX(MIN_OUTLIERS, n_global_rows / ROWS_PER_OUTLIER);
    if (n_values > n_outliers) {
        const int32_t for_large = bits - qw_exponent_at(exponents, n_outliers);
        const int32_t for_median = MEDIAN_BITS - qw_exponent_at(exponents, n_values / 2);
        power = QW_MIN(power, QW_MAX(for_large, for_median));
    }
    const qw_scale scale = {
        {(float)qw_power_of_two(power / 2), (float)qw_power_of_two(power - power / 2)},
        qw_power_of_two(-power)};
    return scale;
}

#endif
