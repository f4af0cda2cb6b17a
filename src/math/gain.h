/* A leaf's output and gain. The order of operations is LightGBM's, and decides ties. */
#ifndef QW_MATH_GAIN_H
#define QW_MATH_GAIN_H

#include "math/portable.h"

typedef struct qw_penalty {
    double l1;
    double l2;
    double max_step;  /* max_delta_step; 0 or less for none */
    double smoothing; /* path_smooth */
} qw_penalty;

/* The rows of a leaf, in the units of the loss. */
typedef struct qw_leaf_sums {
    double g;
    double h;
    int64_t count;
} qw_leaf_sums;

QW_INLINE double qw_shrink(double g, double l1) {
    const double size = fabs(g) - l1;
    if (!(size > 0)) return 0;
    return g < 0 ? -size : size;
}

QW_INLINE double qw_curvature(double h, const qw_penalty *penalty) {
    return (h + QW_EPSILON) + penalty->l2;
}

QW_INLINE double qw_unsmoothed_output(double g, double h, const qw_penalty *penalty) {
    const double output = -qw_shrink(g, penalty->l1) / qw_curvature(h, penalty);
    if (penalty->max_step > 0 && fabs(output) > penalty->max_step)
        return output < 0 ? -penalty->max_step : penalty->max_step;
    return output;
}

QW_INLINE double qw_leaf_output(qw_leaf_sums leaf, double parent_output,
                                const qw_penalty *penalty) {
    const double output = qw_unsmoothed_output(leaf.g, leaf.h, penalty);
    if (!(penalty->smoothing > QW_EPSILON)) return output;
    const double weight = (double)leaf.count / penalty->smoothing;
    return output * weight / (weight + 1) + parent_output / (weight + 1);
}

/* A value as a model keeps it. */
QW_INLINE double qw_scaled_output(double output, double rate, double bias) {
    const double value = output * rate + bias;
    return fabs(value) <= QW_ZERO ? 0 : value;
}

/* The gain of a leaf that is made to give `output`. */
QW_INLINE double qw_gain_at(qw_leaf_sums leaf, double output, const qw_penalty *penalty) {
    return -(2 * qw_shrink(leaf.g, penalty->l1) * output +
             qw_curvature(leaf.h, penalty) * output * output);
}

QW_INLINE double qw_leaf_gain(qw_leaf_sums leaf, double parent_output, const qw_penalty *penalty) {
    if (penalty->max_step > 0 || penalty->smoothing > QW_EPSILON)
        return qw_gain_at(leaf, qw_leaf_output(leaf, parent_output, penalty), penalty);
    const double shrunk = penalty->l1 == 0 ? leaf.g : qw_shrink(leaf.g, penalty->l1);
    return shrunk * shrunk / qw_curvature(leaf.h, penalty);
}

#endif
