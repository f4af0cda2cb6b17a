/* Derivatives of the loss, and the integers that histograms sum in their place. */
#ifndef QW_MATH_GRADIENT_H
#define QW_MATH_GRADIENT_H

#include "math/portable.h"

typedef struct QW_ALIGNED(8) qw_gradient {
    float g;
    float h;
} qw_gradient;

/* Exact sums of scaled gradients: a cell of a histogram, or a node's totals. */
typedef struct QW_ALIGNED(16) qw_sum {
    int64_t g;
    int64_t h;
} qw_sum;

/* How one kind of derivative of one tree becomes integers. The power of two comes as two factors,
 * both on the same side of 1, because it can lie outside float32's range. */
typedef struct qw_scale {
    float factors[2];
    double unit; /* what the integer 1 stands for */
} qw_scale;

typedef struct qw_scales {
    qw_scale g;
    qw_scale h;
} qw_scales;

QW_INLINE float qw_scaled(const qw_scale *scale, float value) {
    return value * scale->factors[0] * scale->factors[1];
}

/* Rounds to nearest, ties to even. */
QW_INLINE int64_t qw_scale_apply(const qw_scale *scale, float value) {
    return (int64_t)llrintf(qw_scaled(scale, value));
}

QW_INLINE qw_sum qw_gradient_scale(const qw_scales *scales, qw_gradient gradient) {
    const qw_sum sum = {qw_scale_apply(&scales->g, gradient.g),
                        qw_scale_apply(&scales->h, gradient.h)};
    return sum;
}

QW_INLINE qw_sum qw_sum_add(qw_sum a, qw_sum b) {
    const qw_sum sum = {a.g + b.g, a.h + b.h};
    return sum;
}

QW_INLINE qw_sum qw_sum_subtract(qw_sum a, qw_sum b) {
    const qw_sum difference = {a.g - b.g, a.h - b.h};
    return difference;
}

#endif
