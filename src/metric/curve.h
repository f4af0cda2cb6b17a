/* The metrics that sort the rows by score: auc, average_precision and auc_mu. All ranks make these
 * calls together. */
#ifndef QW_METRIC_CURVE_H
#define QW_METRIC_CURVE_H

#include "dataset/share.h"
#include "math/exact.h"
#include "params/params.h"

typedef struct qw_curves qw_curves;

typedef struct qw_areas {
    double auc;
    double average_precision;
} qw_areas;

/* With several classes, the labels and `auc_mu_weights` must have been checked. */
qw_status qw_curves_create(const qw_share *share, const qw_params *params, qw_curves **out,
                           qw_error *err);
void qw_curves_free(qw_curves *curves);

/* For one class, and for several. The results are NaN if some class has no weight. */
qw_status qw_curves_binary(const qw_curves *curves, const double *scores, qw_areas *out,
                           qw_error *err);
qw_status qw_curves_auc_mu(const qw_curves *curves, const double *scores, double *out,
                           qw_error *err);

/* The scores of several rounds, and the exact sums that each is to have. In back-end memory. */
typedef struct qw_series {
    const double *scores;
    int32_t n_rounds;
    int64_t *counters;
    int32_t n_slots;
} qw_series;

static inline int64_t qw_series_counters(const qw_series *series) {
    return (int64_t)series->n_rounds * series->n_slots * QW_EXACT_LIMBS;
}

/* qw_curves_binary() in two halves, for one rank. They use a round's first two sums. */
qw_status qw_curves_queue_series(const qw_curves *curves, const qw_series *series, qw_error *err);
qw_areas qw_curves_read_series(const qw_curves *curves, const qw_exact *sums);

#endif
