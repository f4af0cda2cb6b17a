/* What objectives.def says of each objective, for the host and for kernels. */
#ifndef QW_MATH_OBJECTIVES_H
#define QW_MATH_OBJECTIVES_H

#include "math/link.h"

/* What an objective or a metric asks of the labels, and of the weights and queries beside them.
 * objective/labels.c checks it. A Dataset keeps NaN and infinity as given, for the rule to judge.
 */
typedef enum qw_label_rule {
    QW_LABELS_FINITE,
    QW_LABELS_OPTIONAL,       /* finite, if there are any */
    QW_LABELS_AMOUNTS,        /* not negative, and not all 0 */
    QW_LABELS_POSITIVE,       /* above 0 */
    QW_LABELS_BINARY,         /* 0 and 1, or -1 and 1 */
    QW_LABELS_CLASSES,        /* whole numbers in [0, num_class) */
    QW_LABELS_PROBABILITIES,  /* in [0, 1], with weights that are not negative */
    QW_LABELS_WITH_EXPOSURES, /* in [0, 1], with weights above 0 */
    QW_LABELS_WEIGHED,        /* finite, with weights that are not negative */
    QW_LABELS_TIME_BOUNDS,    /* a lower and an upper bound on a time, with such weights */
    QW_LABELS_IN_QUERIES,     /* finite, and in queries */
    QW_LABELS_GRADES,         /* in queries, and indices into label_gain */
    QW_LABELS_EXPONENTS       /* in queries, and small enough to raise 2 to */
} qw_label_rule;

enum {
    QW_TAKES_SQRT = 1,        /* `reg_sqrt` applies */
    QW_HESSIAN_IS_WEIGHT = 2, /* so constant, if there are no weights */
    QW_RENEWS_LEAVES = 4,     /* with a percentile of the residuals, whose level is the shape */
    QW_MULTICLASS = 8,        /* a tree for each of `num_class` classes */
    QW_LOGISTIC = 16,         /* each class is a binary problem, with the slope `sigmoid` */
    QW_RANKING = 32,          /* gradients come from whole queries: objective/ranking.c */
    QW_MULTI_TARGET = 64,     /* labels may have several columns, and each gives an output */
    QW_OWN_OBJECTIVE = 128,   /* LightGBM does not know its name */
    QW_TAKES_LEVELS = 256,    /* `alpha` may be a list, and each level gives an output */
    QW_SURVIVAL = 512,        /* it has survival curves */
    QW_CLASSIFIES = QW_MULTICLASS | QW_LOGISTIC
};

typedef struct qw_objective_info {
    qw_transform transform;
    qw_label_rule labels;
    qw_metric_kind metric;
    int32_t traits;
} qw_objective_info;

QW_INLINE qw_objective_info qw_objective_describe(qw_objective_kind objective) {
    static const qw_objective_info rows[QW_N_OBJECTIVES] = {
#define QW_OBJECTIVE(kind, name, aliases, step, formula, shape, link, labels, metric, traits) \
    {QW_TRANSFORM_##link, QW_LABELS_##labels, metric, traits},
#include "math/objectives.def"
    };
    return rows[objective];
}

/* Whether it has any of these traits. */
QW_INLINE bool qw_objective_has(qw_objective_kind objective, int32_t traits) {
    return (qw_objective_describe(objective).traits & traits) != 0;
}

QW_INLINE qw_transform qw_objective_transform(qw_objective_kind objective, bool is_sqrt) {
    if (is_sqrt && qw_objective_has(objective, QW_TAKES_SQRT)) return QW_TRANSFORM_SQUARE;
    return qw_objective_describe(objective).transform;
}

#endif
