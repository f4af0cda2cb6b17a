/* The derivatives of the losses that take each row by itself. They are rounded to float32 where
 * LightGBM rounds them, so that both libraries grow the same trees. */
#ifndef QW_MATH_LOSS_H
#define QW_MATH_LOSS_H

#include "math/gradient.h"
#include "math/labels.h"
#include "math/link.h"

typedef struct qw_loss_args {
    const double *scores;
    const float *labels;
    const double *precise_labels;
    const float *weights;
    qw_gradient *out;
    int64_t n_rows;
    int32_t n_classes;
    int32_t class_number;   /* that counts as positive */
    double shape;           /* the loss's one parameter; each step says which */
    double positive_factor; /* on a binary loss's weights */
    double negative_factor;
} qw_loss_args;

QW_INLINE double qw_sign(double x) {
    return (x > 0 ? 1.0 : 0.0) - (x < 0 ? 1.0 : 0.0);
}

QW_INLINE double qw_loss_error(const qw_loss_args *args, int64_t row) {
    return args->scores[row] - QW_TARGET(args, row);
}

/* The GPU writes the pair at once, and the CPU vectorises only the stores of its members. */
QW_INLINE void qw_loss_store(qw_gradient *to, float g, float h) {
    to->g = g;
    to->h = h;
}

QW_INLINE void qw_loss_weigh(const qw_loss_args *args, int64_t row, double g, double h) {
    const double weight = qw_weight(args->weights, row);
    qw_loss_store(&args->out[row], (float)(g * weight), (float)(h * weight));
}

/* For losses whose hessian is the weight. */
QW_INLINE void qw_loss_slope(const qw_loss_args *args, int64_t row, float slope) {
    const float weight = qw_weight(args->weights, row);
    qw_loss_store(&args->out[row], slope * weight, weight);
}

QW_INLINE void qw_l2_gradient(const qw_loss_args *args, int64_t row) {
    qw_loss_slope(args, row, (float)qw_loss_error(args, row));
}

QW_INLINE void qw_l1_gradient(const qw_loss_args *args, int64_t row) {
    qw_loss_slope(args, row, (float)qw_sign(qw_loss_error(args, row)));
}

/* shape: where the loss turns from a parabola into a line. */
QW_INLINE void qw_huber_gradient(const qw_loss_args *args, int64_t row) {
    const double error = qw_loss_error(args, row);
    const double capped = error > args->shape ? args->shape : error;
    qw_loss_weigh(args, row, capped < -args->shape ? -args->shape : capped, 1);
}

/* shape: fair_c. */
QW_INLINE void qw_fair_gradient(const qw_loss_args *args, int64_t row) {
    const double error = qw_loss_error(args, row);
    const double c = args->shape;
    const double divisor = fabs(error) + c;
    qw_loss_weigh(args, row, c * error / divisor, c * c / (divisor * divisor));
}

/* shape: the level. */
QW_INLINE void qw_quantile_gradient(const qw_loss_args *args, int64_t row) {
    const float level = (float)args->shape;
    qw_loss_slope(args, row, ((float)qw_loss_error(args, row) >= 0 ? 1.0F : 0.0F) - level);
}

QW_INLINE void qw_mape_gradient(const qw_loss_args *args, int64_t row) {
    const float weight = qw_weight(args->weights, row);
    const float size = 1 / qw_mape_divisor(qw_label(args->labels, row)) * weight;
    qw_loss_store(&args->out[row], (float)qw_sign(qw_loss_error(args, row)) * size, weight);
}

/* shape: the factor on the hessian. */
QW_INLINE void qw_poisson_gradient(const qw_loss_args *args, int64_t row) {
    const double mean = qw_exp(args->scores[row]);
    qw_loss_weigh(args, row, mean - QW_TARGET(args, row), mean * args->shape);
}

QW_INLINE void qw_gamma_gradient(const qw_loss_args *args, int64_t row) {
    const double ratio = QW_TARGET(args, row) * qw_exp(-args->scores[row]);
    qw_loss_weigh(args, row, 1 - ratio, ratio);
}

/* shape: the variance power. */
QW_INLINE void qw_tweedie_gradient(const qw_loss_args *args, int64_t row) {
    const double label = QW_TARGET(args, row);
    const double low = 1 - args->shape;
    const double high = 2 - args->shape;
    const double a = qw_exp(low * args->scores[row]);
    const double b = qw_exp(high * args->scores[row]);
    qw_loss_weigh(args, row, -label * a + b, -label * low * a + high * b);
}

/* shape: the sigmoid's slope. */
QW_INLINE void qw_logistic_gradient(const qw_loss_args *args, int64_t row, bool is_positive) {
    const double slope = is_positive ? args->shape : -args->shape;
    const double factor = is_positive ? args->positive_factor : args->negative_factor;
    const double response = -slope / (1 + qw_exp(slope * args->scores[row]));
    const double size = fabs(response);
    qw_loss_weigh(args, row, response * factor, size * (args->shape - size) * factor);
}

QW_INLINE void qw_binary_gradient(const qw_loss_args *args, int64_t row) {
    qw_logistic_gradient(args, row, (double)qw_label(args->labels, row) > 0);
}

QW_INLINE void qw_one_class_gradient(const qw_loss_args *args, int64_t row) {
    qw_logistic_gradient(args, row, (double)qw_label(args->labels, row) == args->class_number);
}

/* Until its gradient is known, an entry of the output serves to hold a double. */
typedef double __attribute__((may_alias)) qw_parked;

/* The softmax of a batch of rows. Class j's probability is e^(score j - greatest) / total. */
typedef struct qw_softmax {
    double greatest[QW_BATCH];
    double totals[QW_BATCH];
} qw_softmax;

/* `scores` starts at the batch's first row. `powers` is NULL, or laid out alike to keep the powers.
 */
QW_INLINE void qw_softmax_of(const double *scores, int64_t n_rows, int64_t n_classes, int32_t count,
                             qw_parked *powers, qw_softmax *out) {
    for (int32_t i = 0; i < count; i++) {
        out->greatest[i] = scores[i];
        out->totals[i] = 0;
    }
    for (int64_t j = 1; j < n_classes; j++)
        for (int32_t i = 0; i < count; i++)
            out->greatest[i] = QW_MAX(scores[j * n_rows + i], out->greatest[i]);
    for (int64_t j = 0; j < n_classes; j++) {
        double power[QW_BATCH];
        for (int32_t i = 0; i < count; i++) {
            power[i] = qw_exp(scores[j * n_rows + i] - out->greatest[i]);
            out->totals[i] += power[i];
        }
        if (powers)
            for (int32_t i = 0; i < count; i++) powers[j * n_rows + i] = power[i];
    }
}

QW_INLINE double qw_softmax_share(const qw_softmax *softmax, int32_t i, double score) {
    return qw_exp(score - softmax->greatest[i]) / softmax->totals[i];
}

/* shape: the factor on the hessian. */
QW_INLINE void qw_softmax_gradient(const qw_loss_args *args, int64_t first, int32_t count) {
    qw_softmax softmax;
    qw_parked *powers = (qw_parked *)args->out;
    qw_softmax_of(args->scores + first, args->n_rows, args->n_classes, count, powers + first,
                  &softmax);
    for (int32_t j = 0; j < args->n_classes; j++) {
        const int64_t start = j * args->n_rows + first;
        double p[QW_BATCH];
        for (int32_t i = 0; i < count; i++) p[i] = powers[start + i] / softmax.totals[i];
        for (int32_t i = 0; i < count; i++) {
            const double weight = qw_weight(args->weights, first + i);
            const double wanted = (int32_t)qw_label(args->labels, first + i) == j;
            qw_loss_store(&args->out[start + i], (float)((p[i] - wanted) * weight),
                          (float)(args->shape * p[i] * (1 - p[i]) * weight));
        }
    }
}

/* Far below 0, e^-score would overflow, and the probability is e^score to the last bit. */
QW_INLINE void qw_cross_entropy_gradient(const qw_loss_args *args, int64_t row) {
    const double score = args->scores[row];
    const float label = qw_label(args->labels, row);
    const double e = qw_exp(score > -37 ? -score : score);
    const double g = ((1 - label) - label * e) / (1 + e);
    const double h = e / ((1 + e) * (1 + e));
    const double far_g = e - label;
    qw_loss_weigh(args, row, score > -37 ? g : far_g, h);
}

QW_INLINE void qw_plain_lambda_gradient(const qw_loss_args *args, int64_t row) {
    const double z = qw_sigmoid(args->scores[row]);
    qw_loss_store(&args->out[row], (float)(z - qw_label(args->labels, row)), (float)(z * (1 - z)));
}

/* The weight is an exposure: the probability is z = 1 - (1 + e^score)^-weight. Written in z, the
 * hessian stays finite when z rounds to 1. */
QW_INLINE void qw_weighted_lambda_gradient(const qw_loss_args *args, int64_t row) {
    const double weight = args->weights[row];
    const double label = qw_label(args->labels, row);
    const double e = qw_exp(args->scores[row]);
    const double z = -qw_expm1(-weight * qw_log1p(e));
    const double rate = weight * e / (1 + e);
    const double curve = 1 + label * ((1 - z) * weight * e - z) / (z * z);
    qw_loss_store(&args->out[row], (float)((1 - label / z) * rate),
                  (float)(rate / (1 + e) * curve));
}

QW_INLINE void qw_exposure_gradient(const qw_loss_args *args, int64_t row) {
    if (args->weights)
        qw_weighted_lambda_gradient(args, row);
    else
        qw_plain_lambda_gradient(args, row);
}

/* ---- Predictions ---------------------------------------------------------------------------- */

typedef struct qw_link_args {
    qw_link link;
    const double *scores;
    double *out;
    int64_t n_rows;
} qw_link_args;

/* A step for each transform, so that the CPU's loops have no branch. */
#define QW_LINK_STEP(name, kind)                                  \
    QW_INLINE void name(const qw_link_args *args, int64_t item) { \
        qw_link link = args->link;                                \
        link.transform = kind;                                    \
        args->out[item] = qw_link_one(&link, args->scores[item]); \
    }
QW_LINK_STEP(qw_link_squares, QW_TRANSFORM_SQUARE)
QW_LINK_STEP(qw_link_exps, QW_TRANSFORM_EXP)
QW_LINK_STEP(qw_link_sigmoids, QW_TRANSFORM_SIGMOID)
QW_LINK_STEP(qw_link_softpluses, QW_TRANSFORM_SOFTPLUS)

QW_INLINE void qw_link_rows(const qw_link_args *args, int64_t row) {
    qw_link_row(&args->link, args->scores + row, args->n_rows, args->out + row);
}

#endif
