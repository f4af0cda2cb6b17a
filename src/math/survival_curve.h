/* From raw scores to the chances of surviving past given times. */
#ifndef QW_MATH_SURVIVAL_CURVE_H
#define QW_MATH_SURVIVAL_CURVE_H

#include "math/tails.h"

/* A row survives if a standard variable Z exceeds its time's mark plus `slope` times its score. For
 * Cox's model Z is of the extreme distribution, the marks are ln of the baseline's cumulative
 * hazard and the slope is 1. */
typedef struct qw_survival_args {
    const double *scores;
    const double *marks;
    double *out; /* row after row */
    int32_t n_times;
    qw_aft_distribution distribution;
    double slope;
} qw_survival_args;

QW_INLINE void qw_survive(const qw_survival_args *args, int64_t item) {
    const double z =
        args->marks[item % args->n_times] + args->slope * args->scores[item / args->n_times];
    args->out[item] = qw_exp(-qw_interval(args->distribution, z, QW_INFINITY).value);
}

#endif
