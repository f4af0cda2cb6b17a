/* From raw scores to predictions. */
#ifndef QW_MATH_LINK_H
#define QW_MATH_LINK_H

#include "math/choices.h"
#include "math/exp.h"

typedef enum qw_transform {
    QW_TRANSFORM_NONE,
    QW_TRANSFORM_SQUARE, /* keeping the sign: the inverse of `reg_sqrt` */
    QW_TRANSFORM_EXP,
    QW_TRANSFORM_SIGMOID, /* of `sigmoid` times the score */
    QW_TRANSFORM_SOFTPLUS,
    QW_TRANSFORM_SOFTMAX,            /* from here on, the outputs of a row are taken together */
    QW_TRANSFORM_MEAN_AND_DEVIATION, /* the first of two scores, and e to the second */
    QW_TRANSFORM_SORT,               /* so that the predictions of ascending levels never cross */
    QW_TRANSFORM_SORTED_SQUARE
} qw_transform;

/* From qw_link_of(), or a model file's objective line. */
typedef struct qw_link {
    qw_objective_kind objective;
    qw_transform transform;
    int32_t n_classes;
    double sigmoid;
} qw_link;

QW_INLINE double qw_sigmoid(double x) {
    return 1 / (1 + qw_exp(-x));
}

/* log(1 + e^x), which is x itself to the last bit long before e^x overflows. */
QW_INLINE double qw_softplus(double x) {
    const double smooth = qw_log1p(qw_exp(x));
    return x > 40 ? x : smooth;
}

/* The prediction for one score, under a transform that takes it by itself. */
QW_INLINE double qw_link_one(const qw_link *link, double score) {
    if (link->transform == QW_TRANSFORM_SQUARE) return fabs(score) * score;
    if (link->transform == QW_TRANSFORM_EXP) return qw_exp(score);
    if (link->transform == QW_TRANSFORM_SIGMOID) return qw_sigmoid(link->sigmoid * score);
    if (link->transform == QW_TRANSFORM_SOFTPLUS) return qw_softplus(score);
    return score;
}

QW_INLINE double qw_greatest(const double *scores, int64_t count, int64_t stride) {
    double greatest = scores[0];
    for (int64_t i = 1; i < count; i++) greatest = QW_MAX(scores[i * stride], greatest);
    return greatest;
}

QW_INLINE bool qw_transform_sorts(qw_transform transform) {
    return transform == QW_TRANSFORM_SORT || transform == QW_TRANSFORM_SORTED_SQUARE;
}

QW_INLINE bool qw_transform_squares(qw_transform transform) {
    return transform == QW_TRANSFORM_SQUARE || transform == QW_TRANSFORM_SORTED_SQUARE;
}

/* No transform or the square, and then a sort. */
QW_INLINE qw_transform qw_transform_sorted(qw_transform transform) {
    return qw_transform_squares(transform) ? QW_TRANSFORM_SORTED_SQUARE : QW_TRANSFORM_SORT;
}

/* By insertion, since levels seldom cross. */
QW_INLINE void qw_link_sorted(const qw_link *link, const double *scores, int64_t stride,
                              double *out) {
    for (int64_t next = 0; next < link->n_classes * stride; next += stride) {
        const double score = scores[next];
        const double value = qw_transform_squares(link->transform) ? fabs(score) * score : score;
        int64_t at = next;
        for (; at > 0 && out[at - stride] > value; at -= stride) out[at] = out[at - stride];
        out[at] = value;
    }
}

/* Transforms one row, whose classes lie `stride` apart in both arrays. `out` may be `scores`. */
QW_INLINE void qw_link_row(const qw_link *link, const double *scores, int64_t stride, double *out) {
    const int64_t end = link->n_classes * stride;
    if (link->transform < QW_TRANSFORM_SOFTMAX) {
        for (int64_t at = 0; at < end; at += stride) out[at] = qw_link_one(link, scores[at]);
        return;
    }
    if (qw_transform_sorts(link->transform)) {
        qw_link_sorted(link, scores, stride, out);
        return;
    }
    if (link->transform == QW_TRANSFORM_MEAN_AND_DEVIATION) {
        out[0] = scores[0];
        out[stride] = qw_exp(scores[stride]);
        return;
    }
    const double greatest = qw_greatest(scores, link->n_classes, stride);
    double total = 0;
    for (int64_t at = 0; at < end; at += stride) {
        out[at] = qw_exp(scores[at] - greatest);
        total += out[at];
    }
    for (int64_t at = 0; at < end; at += stride) out[at] /= total;
}

#endif
