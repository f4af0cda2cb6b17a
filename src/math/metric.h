/* The metrics that are a mean of one loss for each row. */
#ifndef QW_MATH_METRIC_H
#define QW_MATH_METRIC_H

#include "math/loss.h"

typedef struct qw_metric_args {
    const double *predictions; /* raw scores for the multiclass metrics */
    const float *labels;
    const double *precise_labels;
    const float *weights;
    int64_t n_rows;
    qw_link link;
    double shape; /* the metric's one parameter; each loss says which */
} qw_metric_args;

/* Defines the step NAME, which sums the weighted values of NAME_loss(prediction, label, shape). */
#define QW_METRIC_STEP(name)                                                                \
    QW_INLINE void name(const qw_metric_args *args, int64_t row, double *terms) {           \
        terms[0] = name##_loss(args->predictions[row], QW_TARGET(args, row), args->shape) * \
                   qw_weight(args->weights, row);                                           \
    }

/* Opens such a loss. */
#define QW_METRIC(name)                                             \
    QW_INLINE double name##_loss(double p, double y, double shape); \
    QW_METRIC_STEP(name)                                            \
    QW_INLINE double name##_loss(double p, double y, __attribute__((unused)) double shape)

QW_INLINE double qw_at_least(double value, double least) {
    return value < least ? least : value;
}

QW_METRIC(qw_l2_metric) {
    return (p - y) * (p - y);
}

QW_METRIC(qw_l1_metric) {
    return fabs(p - y);
}

/* shape: the level. */
QW_METRIC(qw_quantile_metric) {
    return (y < p ? shape - 1 : shape) * (y - p);
}

/* shape: where the loss turns from a parabola into a line. */
QW_METRIC(qw_huber_metric) {
    const double error = fabs(p - y);
    const double bend = error <= shape ? error : shape;
    return bend * (error - 0.5 * bend);
}

/* shape: fair_c. */
QW_METRIC(qw_fair_metric) {
    const double error = fabs(p - y);
    return shape * error - shape * shape * qw_log1p(error / shape);
}

QW_METRIC(qw_poisson_metric) {
    p = qw_at_least(p, 1e-10F);
    return p - y * qw_log_e(p);
}

QW_METRIC(qw_mape_metric) {
    return fabs(p - y) / qw_at_least(fabs(y), 1);
}

/* This and the next are infinite for a prediction below 0. */
QW_METRIC(qw_gamma_metric) {
    const double loss = y / p + qw_log_e(p);
    return p <= 0 ? QW_INFINITY : loss;
}

QW_METRIC(qw_gamma_deviance_metric) {
    const double ratio = y / (p + 1e-9);
    return ratio - qw_log_e(qw_at_least(ratio, 0)) - 1;
}

/* shape: the variance power, which is above 1. */
QW_METRIC(qw_tweedie_metric) {
    p = qw_at_least(p, 1e-10F);
    const double power = qw_exp((1 - shape) * qw_log_e(p));
    return power * (p * (1 / (2 - shape)) - y * (1 / (1 - shape)));
}

QW_METRIC(qw_binary_logloss_metric) {
    return -qw_log_e(qw_at_least(y > 0 ? p : 1 - p, QW_EPSILON));
}

QW_METRIC(qw_binary_error_metric) {
    return fabs((p > 0.5 ? 1.0 : 0.0) - (y > 0 ? 1.0 : 0.0));
}

/* LightGBM takes 1 - y in float32. */
QW_METRIC(qw_cross_entropy_metric) {
    return -(y * qw_log_e(qw_at_least(p, 1e-12)) +
             (1 - (float)y) * qw_log_e(qw_at_least(1 - p, 1e-12)));
}

/* The weight is an exposure, and does not weigh the loss. */
QW_INLINE void qw_lambda_metric(const qw_metric_args *args, int64_t row, double *terms) {
    const double p = 1 - qw_exp(-qw_weight(args->weights, row) * args->predictions[row]);
    terms[0] = qw_cross_entropy_metric_loss(p, qw_label(args->labels, row), 0);
}

/* What r2 and kullback_leibler take from the labels alone. shape: their mean. */
QW_INLINE void qw_label_spread(const qw_metric_args *args, int64_t row, double *terms) {
    terms[0] =
        qw_l2_metric_loss(args->shape, QW_TARGET(args, row), 0) * qw_weight(args->weights, row);
}

QW_INLINE void qw_label_entropy(const qw_metric_args *args, int64_t row, double *terms) {
    const double y = qw_label(args->labels, row);
    terms[0] = -(y * qw_log_e(y > 0 ? y : 1) + (1 - y) * qw_log_e(y < 1 ? 1 - y : 1)) *
               qw_weight(args->weights, row);
}

/* ---- Several classes: predictions are made here, so that they need no array ------------------ */

/* Turns one score of each row of a batch into its prediction. */
QW_INLINE void qw_class_predict(const qw_link *link, const qw_softmax *softmax, int32_t count,
                                double *values) {
    if (link->transform == QW_TRANSFORM_SOFTMAX)
        for (int32_t i = 0; i < count; i++) values[i] = qw_softmax_share(softmax, i, values[i]);
    if (link->transform == QW_TRANSFORM_SIGMOID)
        for (int32_t i = 0; i < count; i++) values[i] = qw_sigmoid(link->sigmoid * values[i]);
}

/* The prediction for each row's own class. Fills `softmax` if the link has one. */
QW_INLINE void qw_class_predict_own(const qw_metric_args *args, int64_t first, int32_t count,
                                    qw_softmax *softmax, double *out) {
    const double *scores = args->predictions + first;
    if (args->link.transform == QW_TRANSFORM_SOFTMAX)
        qw_softmax_of(scores, args->n_rows, args->link.n_classes, count, NULL, softmax);
    for (int32_t i = 0; i < count; i++)
        out[i] = scores[(int32_t)qw_label(args->labels, first + i) * args->n_rows + i];
    qw_class_predict(&args->link, softmax, count, out);
}

QW_INLINE void qw_multi_logloss_metric(const qw_metric_args *args, int64_t first, int32_t count,
                                       double *terms) {
    qw_softmax softmax;
    qw_class_predict_own(args, first, count, &softmax, terms);
    for (int32_t i = 0; i < count; i++)
        terms[i] =
            qw_binary_logloss_metric_loss(terms[i], 1, 0) * qw_weight(args->weights, first + i);
}

/* shape: how many classes may be predicted as strongly as the row's own, itself included. */
QW_INLINE void qw_multi_error_metric(const qw_metric_args *args, int64_t first, int32_t count,
                                     double *terms) {
    qw_softmax softmax;
    double own[QW_BATCH];
    qw_class_predict_own(args, first, count, &softmax, own);
    for (int32_t i = 0; i < count; i++) terms[i] = 0;
    for (int64_t j = 0; j < args->link.n_classes; j++) {
        double rival[QW_BATCH];
        for (int32_t i = 0; i < count; i++)
            rival[i] = args->predictions[j * args->n_rows + first + i];
        qw_class_predict(&args->link, &softmax, count, rival);
        for (int32_t i = 0; i < count; i++) terms[i] += rival[i] >= own[i] ? 1.0 : 0.0;
    }
    for (int32_t i = 0; i < count; i++)
        terms[i] = (terms[i] > args->shape ? 1.0 : 0.0) * qw_weight(args->weights, first + i);
}

#endif
