/* Accelerated failure times: ln(time) is the score plus `scale` times a standard variable Z. A
 * label is a pair of bounds on the time, which are equal if it is known. */
#ifndef QW_MATH_AFT_H
#define QW_MATH_AFT_H

#include "math/loss.h"
#include "math/tails.h"

/* Narrower intervals, in Z, are taken as their density times their width. */
#define QW_AFT_NARROW 1e-6

/* The limits on a row's derivatives with respect to Z. */
#define QW_AFT_MOST_DERIVATIVE 15.0
#define QW_AFT_LEAST_CURVATURE 1e-16

typedef struct qw_aft_args {
    qw_loss_args rows; /* the upper bounds follow the lower; without scores, each is the shape */
    qw_aft_distribution distribution;
    double scale;
} qw_aft_args;

typedef struct qw_time_bounds {
    double lower;
    double upper;
} qw_time_bounds;

QW_INLINE qw_time_bounds qw_time_bounds_of(const qw_loss_args *rows, int64_t row) {
    const qw_time_bounds bounds = {QW_TARGET(rows, row), QW_TARGET(rows, rows->n_rows + row)};
    return bounds;
}

/* The row's negative log likelihood, with its derivatives with respect to Z. */
QW_INLINE qw_surprisal qw_aft_surprisal(const qw_aft_args *args, int64_t row) {
    const qw_time_bounds bounds = qw_time_bounds_of(&args->rows, row);
    const double score = args->rows.scores ? args->rows.scores[row] : args->rows.shape;
    const double low = (qw_log_e(bounds.lower) - score) / args->scale;
    const double high = (qw_log_e(bounds.upper) - score) / args->scale;
    if (!(high - low < QW_AFT_NARROW)) return qw_interval(args->distribution, low, high);
    const double width = bounds.upper > bounds.lower ? bounds.upper - bounds.lower : 1;
    qw_surprisal surprisal = qw_density(args->distribution, (low + high) / 2);
    surprisal.value += qw_log_e(args->scale * (bounds.lower + bounds.upper) / (2 * width));
    return surprisal;
}

/* The same with respect to the score, within the limits. */
QW_INLINE qw_surprisal qw_aft_loss(const qw_aft_args *args, int64_t row) {
    const qw_surprisal in_z = qw_aft_surprisal(args, row);
    const double most = QW_AFT_MOST_DERIVATIVE;
    const double slope = QW_MAX(QW_MIN(in_z.slope, most), -most);
    const double curvature = QW_MAX(QW_MIN(in_z.curvature, most), QW_AFT_LEAST_CURVATURE);
    return qw_surprisal_of(in_z.value, -slope / args->scale,
                           curvature / (args->scale * args->scale));
}

QW_INLINE void qw_aft_gradient(const qw_aft_args *args, int64_t row) {
    const qw_surprisal loss = qw_aft_loss(args, row);
    qw_loss_weigh(&args->rows, row, loss.slope, loss.curvature);
}

QW_INLINE void qw_sum_aft(const qw_aft_args *args, int64_t row, double *terms) {
    const qw_surprisal loss = qw_aft_loss(args, row);
    const double weight = qw_weight(args->rows.weights, row);
    terms[0] = weight * loss.value;
    terms[1] = weight * loss.slope;
    terms[2] = weight * loss.curvature;
}

QW_INLINE void qw_interval_accuracy_metric(const qw_aft_args *args, int64_t row, double *terms) {
    const qw_time_bounds bounds = qw_time_bounds_of(&args->rows, row);
    const double time = qw_exp(args->rows.scores[row]);
    if (time >= bounds.lower && time <= bounds.upper) terms[0] = qw_weight(args->rows.weights, row);
}

/* Counts the rows with weight whose time is bounded from below, and from above; those whose bounds
 * cannot be a flag and a time; and those whose lower bound is 0. */
QW_INLINE void qw_count_bounded(const qw_aft_args *args, int64_t row, int64_t *terms) {
    const qw_time_bounds bounds = qw_time_bounds_of(&args->rows, row);
    if (qw_weight(args->rows.weights, row) == 0) return;
    terms[0] = bounds.lower > 0;
    terms[1] = bounds.upper < QW_INFINITY;
    terms[2] = (bounds.lower != 0 && bounds.lower != 1) || bounds.upper == QW_INFINITY;
    terms[3] = bounds.lower == 0;
}

typedef struct qw_bounds_check_args {
    qw_loss_args rows;
    qw_run_map global_rows;
    int64_t shown_row;
} qw_bounds_check_args;

/* As qw_find_offender(), with the bits of both bounds. */
QW_INLINE void qw_find_bad_bounds(const qw_bounds_check_args *args, int64_t row, uint64_t *terms) {
    const qw_time_bounds bounds = qw_time_bounds_of(&args->rows, row);
    if (bounds.lower >= 0 && bounds.lower <= QW_GREATEST_FIELD && bounds.upper >= bounds.lower &&
        bounds.upper > 0)
        return;
    const int64_t global_row = qw_global_index(args->global_rows, row);
    terms[0] = ~(uint64_t)global_row;
    if (global_row != args->shown_row) return;
    terms[1] = qw_double_bits(bounds.lower);
    terms[2] = qw_double_bits(bounds.upper);
}

#endif
