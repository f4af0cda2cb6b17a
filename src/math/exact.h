/* The exact sum of any doubles, which therefore does not depend on their order.
 *
 * It is one fixed-point number that spans the whole range of double, in digits of 28 bits. Each
 * digit sits in an int64_t, its limb, and carries wait until the sum is read. So sums are merged,
 * between threads or ranks, by adding them as arrays of integers. A sum holds 2^35 terms; all zeros
 * is the empty one. */
#ifndef QW_MATH_EXACT_H
#define QW_MATH_EXACT_H

#include "math/portable.h"

enum {
    QW_EXACT_DIGIT_BITS = 28,
    QW_EXACT_DIGITS = 77,
    QW_EXACT_PLUS_INFINITY = QW_EXACT_DIGITS, /* these two count terms; a NaN counts in both */
    QW_EXACT_MINUS_INFINITY,
    QW_EXACT_LIMBS
};
#define QW_EXACT_DIGIT_MASK ((1 << QW_EXACT_DIGIT_BITS) - 1)

/* Limb i weighs 2^(28 i - 1074). */
typedef struct qw_exact {
    int64_t limbs[QW_EXACT_LIMBS];
} qw_exact;

/* What one double adds to limbs `first`, `first + 1` and `first + 2`. */
typedef struct qw_exact_term {
    int32_t first;
    int32_t digits[3];
} qw_exact_term;

QW_INLINE qw_exact_term qw_exact_split(double value) {
    const uint64_t bits = qw_double_bits(value);
    const uint32_t exponent = (uint32_t)(bits >> 52) & 0x7FF;
    const uint64_t fraction = bits & 0xFFFFFFFFFFFFFULL;
    const bool is_negative = bits >> 63;
    if (exponent == 0x7FF) {
        const qw_exact_term counts = {QW_EXACT_PLUS_INFINITY - 1,
                                      {0, fraction || !is_negative, fraction || is_negative}};
        return counts;
    }
    const uint64_t mantissa = exponent ? fraction | 1ULL << 52 : fraction;
    const uint32_t position = exponent ? exponent - 1 : 0;
    const uint32_t shift = position % QW_EXACT_DIGIT_BITS;
    const uint64_t upper = mantissa >> (QW_EXACT_DIGIT_BITS - shift);
    const int32_t sign = is_negative ? -1 : 1;
    const qw_exact_term term = {
        (int32_t)(position / QW_EXACT_DIGIT_BITS),
        {sign * (int32_t)((uint32_t)mantissa << shift & QW_EXACT_DIGIT_MASK),
         sign * (int32_t)(upper & QW_EXACT_DIGIT_MASK),
         sign * (int32_t)(upper >> QW_EXACT_DIGIT_BITS)}};
    return term;
}

QW_INLINE void qw_exact_add(qw_exact *sum, double value) {
    const qw_exact_term term = qw_exact_split(value);
    for (int32_t i = 0; i < 3; i++) sum->limbs[term.first + i] += term.digits[i];
}

/* The leading digits of a sum's size: three of them, the first being digit `top`. */
typedef struct qw_exact_head {
    uint64_t digits[3];
    int32_t top;
    bool has_tail; /* something lies below them */
    bool is_negative;
} qw_exact_head;

/* Carries through the limbs times `sign`. The head means nothing if that product is negative. */
QW_INLINE qw_exact_head qw_exact_carry(const qw_exact *sum, int64_t sign) {
    qw_exact_head head = {{0, 0, 0}, -1, false, false};
    uint64_t last = 0;
    uint64_t before_last = 0;
    bool has_tail = false;
    int64_t carry = 0;
    for (int32_t i = 0; i < QW_EXACT_DIGITS; i++) {
        carry += sign * sum->limbs[i];
        const uint64_t digit = (uint64_t)carry & QW_EXACT_DIGIT_MASK;
        carry >>= QW_EXACT_DIGIT_BITS;
        if (digit) {
            const qw_exact_head higher = {{digit, last, before_last}, i, has_tail, false};
            head = higher;
        }
        has_tail |= before_last != 0;
        before_last = last;
        last = digit;
    }
    head.is_negative = carry < 0;
    return head;
}

QW_INLINE double qw_exact_round(qw_exact_head head) {
    if (head.top < 0) return 0;
    int32_t n_spare = 0;
    while (!(head.digits[0] >> (QW_EXACT_DIGIT_BITS - 1 - n_spare))) n_spare++;

    /* 57 bits, the last of which stands for all below it, round as the whole number would. */
    const int32_t n_dropped = QW_EXACT_DIGIT_BITS - 1 - n_spare;
    const uint64_t upper = head.digits[0] << QW_EXACT_DIGIT_BITS | head.digits[1];
    const bool is_inexact = head.has_tail || (head.digits[2] & ((1ULL << n_dropped) - 1));
    const uint64_t leading = upper << (n_spare + 1) | head.digits[2] >> n_dropped | is_inexact;

    /* In two factors, since the power may lie outside the range of double. */
    const int32_t power = (head.top - 2) * QW_EXACT_DIGIT_BITS + n_dropped - 1074;
    return (double)leading * qw_bits_double((uint64_t)(1023 + power / 2) << 52) *
           qw_bits_double((uint64_t)(1023 + power - power / 2) << 52);
}

/* The nearest double, ties to even. */
QW_INLINE double qw_exact_value(const qw_exact *sum) {
    const bool has_plus = sum->limbs[QW_EXACT_PLUS_INFINITY] != 0;
    const bool has_minus = sum->limbs[QW_EXACT_MINUS_INFINITY] != 0;
    if (has_plus && has_minus) return qw_bits_double(0x7FF8000000000000ULL);
    if (has_plus || has_minus) return has_plus ? QW_INFINITY : -QW_INFINITY;
    const qw_exact_head head = qw_exact_carry(sum, 1);
    return head.is_negative ? -qw_exact_round(qw_exact_carry(sum, -1)) : qw_exact_round(head);
}

#endif
