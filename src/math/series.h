/* Metrics of several rounds at once, from each round's scores. An item is a row of a round, and a
 * round has `n_slots` exact sums in the tally. Each step runs one of metric.h or curve.h. */
#ifndef QW_MATH_SERIES_H
#define QW_MATH_SERIES_H

#include "math/curve.h"
#include "math/metric.h"

/* The metrics that sum one loss over the rows, as X(with, kind of step, name). */
#define QW_ROW_METRICS(X, with)                 \
    X(with, SUM, qw_l2_metric)                  \
    X(with, SUM, qw_l1_metric)                  \
    X(with, SUM, qw_quantile_metric)            \
    X(with, SUM, qw_huber_metric)               \
    X(with, SUM, qw_fair_metric)                \
    X(with, SUM, qw_poisson_metric)             \
    X(with, SUM, qw_mape_metric)                \
    X(with, SUM, qw_gamma_metric)               \
    X(with, SUM, qw_gamma_deviance_metric)      \
    X(with, SUM, qw_tweedie_metric)             \
    X(with, SUM, qw_binary_logloss_metric)      \
    X(with, SUM, qw_binary_error_metric)        \
    X(with, SUM, qw_cross_entropy_metric)       \
    X(with, SUM, qw_lambda_metric)              \
    X(with, BATCH_SUM, qw_multi_logloss_metric) \
    X(with, BATCH_SUM, qw_multi_error_metric)

#define QW_NUMBER_METRIC(with, kind, name) name##_number,
enum { QW_ROW_METRICS(QW_NUMBER_METRIC, ) QW_N_ROW_METRICS };

typedef struct qw_series_args {
    qw_metric_args first; /* of the first round */
    int32_t metric;       /* its number, above */
    int32_t slot;
    int32_t n_slots;
} qw_series_args;

#define QW_CALL_SUM(name) name(&own, row, &term)
#define QW_CALL_BATCH_SUM(name) name(&own, row, 1, &term)
#define QW_CALL_METRIC(with, kind, name) \
    case name##_number: QW_CALL_##kind(name); break;

QW_INLINE void qw_sum_series(const qw_series_args *args, int64_t item, qw_tally tally) {
    qw_metric_args own = args->first;
    const int64_t round = (uint32_t)item / (uint32_t)own.n_rows;
    const int64_t row = item - round * own.n_rows;
    double term = 0;
    own.predictions += round * own.n_rows * own.link.n_classes;
    switch (args->metric) {
        QW_ROW_METRICS(QW_CALL_METRIC, )
    default: break;
    }
    qw_tally_add_exact(tally, round * args->n_slots + args->slot, term);
}

/* ---- Curves --------------------------------------------------------------------------------- */

/* The rounds' keys follow one another, and so do their sums of weights. */
typedef struct qw_curve_series_args {
    qw_contest_args contest;
    qw_curve_args first;
    int64_t n_scouts;
    int64_t total;   /* of all rows' whole weights */
    int32_t n_slots; /* of which the curve has the first two */
} qw_curve_series_args;

QW_INLINE qw_curve_args qw_curve_of_round(const qw_curve_series_args *args, int64_t round) {
    qw_curve_args own = args->first;
    const int64_t count = own.own.count;
    own.own.keys += round * count;
    own.own.negatives += round * (2 * count + 2);
    own.own.positives += round * (2 * count + 2);
    own.rows += round * count;
    own.scouted += round * args->n_scouts;
    own.climbed = own.own;
    return own;
}

QW_INLINE int64_t qw_round_of_item(int64_t item, int64_t n_each) {
    return (uint32_t)item / (uint32_t)n_each;
}

QW_INLINE void qw_key_series(const qw_curve_series_args *args, int64_t item) {
    const int64_t count = args->first.own.count;
    const int64_t first = qw_round_of_item(item, count) * count;
    qw_contest_args own = args->contest;
    own.scores += first;
    own.keys += first;
    own.rows += first;
    qw_binary_keys(&own, item - first);
}

/* One prefix sum serves all rounds, since each one's last word takes its total back. */
QW_INLINE void qw_weigh_series(const qw_curve_series_args *args, int64_t item) {
    const int64_t count = args->first.own.count;
    const int64_t round = qw_round_of_item(item, count);
    const qw_curve_args own = qw_curve_of_round(args, round);
    qw_weigh_ladder(&own, item - round * count);
    if (item == round * count) own.own.positives[count] = -args->total;
}

QW_INLINE void qw_scout_series(const qw_curve_series_args *args, int64_t item) {
    const int64_t round = qw_round_of_item(item, args->n_scouts);
    const qw_curve_args own = qw_curve_of_round(args, round);
    qw_scout_ladder(&own, item - round * args->n_scouts);
}

QW_INLINE void qw_sum_curve_series(const qw_curve_series_args *args, int64_t item, qw_tally tally) {
    const int64_t round = qw_round_of_item(item, args->first.own.count);
    const qw_curve_args own = qw_curve_of_round(args, round);
    double terms[2] = {0, 0};
    qw_sum_curve(&own, item - round * own.own.count, terms);
    for (int32_t i = 0; i < 2; i++) qw_tally_add_exact(tally, round * args->n_slots + i, terms[i]);
}

#endif
