/* What the files of this folder share. */
#ifndef QW_METRIC_PARTS_H
#define QW_METRIC_PARTS_H

#include "math/aft.h"
#include "math/metric.h"
#include "metric/concordance.h"
#include "metric/curve.h"
#include "metric/metric.h"
#include "objective/labels.h"
#include "objective/queries.h"
#include "objective/risk_sets.h"

/* A metric that is made from one sum over the rows; the others have no step. */
typedef struct qw_metric {
    qw_metric_kind kind;
    const struct qw_step *step;
    double shape;
    double of_labels; /* the spread for r2, the entropy for kullback_leibler */
} qw_metric;

struct qw_metrics {
    const qw_share *share;
    qw_link link;
    qw_metric list[QW_N_METRICS];
    int32_t count;
    qw_label_sums labels;
    qw_curves *curves;
    qw_queries queries;
    double query_weight; /* of all */
    double *levels;      /* of the outputs, if they have any */
    qw_risk_sets *risk_sets;
    qw_concordance *concordance;
    qw_aft_args aft;
    qw_metrics **columns; /* where each output has its labels: theirs, or NULL if none is known */
};

qw_metric_args qw_metric_row_args(const qw_metrics *metrics, const qw_metric *summed,
                                  const double *predictions);

/* From what its step has summed. */
double qw_metric_value(const qw_metrics *metrics, const qw_metric *summed, double sum);

/* qw_metrics_evaluate() for metrics that have `columns`. */
qw_status qw_metrics_pool(const qw_metrics *metrics, const double *scores, double *out,
                          qw_error *err);

/* For the metrics of survival. */
qw_status qw_own_metric_set_up(qw_metrics *metrics, const qw_params *params, qw_metric_kind kind,
                               qw_error *err);
qw_status qw_own_metric_evaluate(const qw_metrics *metrics, qw_metric_kind kind,
                                 const double *scores, double *out, qw_error *err);

/* The mean over the levels, each against its column of the predictions. */
qw_status qw_metric_of_levels(const qw_metrics *metrics, const qw_metric *summed,
                              const double *scores, double *out, qw_error *err);

#endif
