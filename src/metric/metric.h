/* The metrics of one set of rows. They are computed on the back end, over the rows of all ranks,
 * and give the same bits whatever the device and the number of ranks.
 *
 *   metric.c  names, set-up, and the metrics that sum over rows or queries
 *   columns.c  one value from labels of several columns
 *   own.c     those of survival and of several levels; concordance.c has the concordance index
 *   curve.c   those that sort the rows by score: auc, average_precision and auc_mu
 *
 * The formulas are in math/metric.h, math/curve.h, math/query.h and math/series.h. */
#ifndef QW_METRIC_METRIC_H
#define QW_METRIC_METRIC_H

#include "dataset/share.h"
#include "params/params.h"

typedef struct qw_metrics qw_metrics;

typedef struct qw_metric_label {
    char name[32]; /* "l2", "ndcg@5" */
    bool higher_is_better;
} qw_metric_label;

/* The values that the parameters ask for, each cut-off of `eval_at` counting as one. */
int32_t qw_metrics_count(const qw_params *params);
qw_metric_label qw_metrics_label(const qw_params *params, int32_t index);

/* Checks the labels, weights and queries. The share is borrowed and the parameters are not. All
 * ranks call this together, as they do qw_metrics_evaluate(). */
qw_status qw_metrics_create(const qw_share *share, const qw_params *params, qw_metrics **out,
                            qw_error *err);
void qw_metrics_free(qw_metrics *metrics);

/* `scores` are raw, in back-end memory, class after class. `out` is in host memory. */
qw_status qw_metrics_evaluate(qw_metrics *metrics, const double *scores, double *out,
                              qw_error *err);

/* ---- Several rounds at once, with no wait, for one rank ------------------------------------- */

/* The counters that a round needs; 0 if there are no metrics, or one that cannot be had this way.
 */
int32_t qw_metrics_series_counters(const qw_metrics *metrics);

/* Both arrays are in back-end memory, round after round. The counters start at 0. */
qw_status qw_metrics_queue_series(qw_metrics *metrics, const double *scores, int32_t n_rounds,
                                  int64_t *counters, qw_error *err);

/* What qw_metrics_evaluate() would give, to the bit, from a copy of those counters on the host. */
void qw_metrics_read_series(const qw_metrics *metrics, const int64_t *counters, int64_t round,
                            double *out);

#endif
