/* The losses that say how labels spread around their mean: expectiles, several levels at once, and
 * the normal distribution. */
#ifndef QW_MATH_SPREAD_H
#define QW_MATH_SPREAD_H

#include "math/metric.h"
#include "math/tails.h"

/* ---- Expectiles. shape: the level ----------------------------------------------------------- */

QW_INLINE double qw_expectile_side(double error, double level) {
    return error >= 0 ? 1 - level : level;
}

QW_INLINE void qw_expectile_gradient(const qw_loss_args *args, int64_t row) {
    const double error = qw_loss_error(args, row);
    const double side = qw_expectile_side(error, args->shape);
    qw_loss_weigh(args, row, side * error, side);
}

typedef struct qw_constant_args {
    qw_loss_args rows;
    double score; /* of every row */
} qw_constant_args;

/* The sums of the derivatives at a constant. */
QW_INLINE void qw_sum_expectile(const qw_constant_args *args, int64_t row, double *terms) {
    const double error = args->score - QW_TARGET(&args->rows, row);
    terms[1] = qw_expectile_side(error, args->rows.shape) * qw_weight(args->rows.weights, row);
    terms[0] = terms[1] * error;
}

QW_METRIC(qw_expectile_metric) {
    return qw_expectile_side(p - y, shape) * (p - y) * (p - y);
}

/* ---- The normal distribution, whose scores are the mean and ln of the standard deviation ---- */

/* Of the labels' own deviation. */
#define QW_LEAST_DEVIATION 1e-6

typedef struct qw_normal_args {
    qw_loss_args rows;
    double deviation; /* of the labels: the unit of the mean's derivatives */
    double weight_unit;
    double optimism; /* how many times larger the squared errors of new rows would be */
} qw_normal_args;

/* The sums of weight times squared error, and of squared weight. */
QW_INLINE void qw_sum_spread(const qw_constant_args *args, int64_t row, double *terms) {
    const double error = args->score - QW_TARGET(&args->rows, row);
    const double weight = qw_weight(args->rows.weights, row);
    terms[0] = weight * error * error;
    terms[1] = weight * weight;
}

/* Also sums the scale's derivatives. Its hessian, 1 + z^2, lies halfway between the expected and
 * the observed one. A leaf is then tanh of the exact step: below 1 in size, whatever the outliers.
 */
QW_INLINE void qw_normal_gradient(const qw_normal_args *args, int64_t row, double *terms) {
    const qw_loss_args *rows = &args->rows;
    const double wanted = args->deviation * qw_exp(-rows->scores[rows->n_rows + row]);
    const bool is_floored = wanted > 1 / QW_LEAST_DEVIATION;
    const double sharpness = is_floored ? 1 / QW_LEAST_DEVIATION : wanted;
    const double z = qw_loss_error(rows, row) / args->deviation * sharpness;
    const double square = z * z * args->optimism;
    const double weight = qw_weight(rows->weights, row) / args->weight_unit;
    qw_loss_store(&rows->out[row], (float)(weight * z * sharpness),
                  (float)(weight * sharpness * sharpness));
    terms[0] = weight * (is_floored && square < 1 ? 0 : 1 - square);
    terms[1] = weight * (1 + square);
    qw_loss_store(&rows->out[rows->n_rows + row], (float)terms[0], (float)terms[1]);
}

/* From raw scores. */
QW_INLINE void qw_normal_metric(const qw_metric_args *args, int64_t row, double *terms) {
    const double log_deviation = args->predictions[args->n_rows + row];
    const double z = (args->predictions[row] - QW_TARGET(args, row)) * qw_exp(-log_deviation);
    terms[0] = (qw_density(QW_AFT_NORMAL, z).value + log_deviation) * qw_weight(args->weights, row);
}

#endif
