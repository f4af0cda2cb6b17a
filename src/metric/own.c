/* The metrics of survival, and those of a list of levels. */
#include "objective/own.h"
#include "base/memory.h"
#include "cluster/reduce.h"
#include "metric/parts.h"
#include "objective/link.h"
#include "steps/survival.h"

qw_status qw_own_metric_set_up(qw_metrics *metrics, const qw_params *params, qw_metric_kind kind,
                               qw_error *err) {
    const qw_share *share = metrics->share;
    if (kind == QW_METRIC_COX_NLL) return qw_risk_sets_create(share, &metrics->risk_sets, err);
    if (kind == QW_METRIC_CONCORDANCE)
        return qw_concordance_create(share, metrics->labels.weight, &metrics->concordance, err);
    metrics->aft = qw_aft_args_of(share, params);
    return QW_OK;
}

qw_status qw_own_metric_evaluate(const qw_metrics *metrics, qw_metric_kind kind,
                                 const double *scores, double *out, qw_error *err) {
    const qw_share *share = metrics->share;
    if (kind == QW_METRIC_COX_NLL) return qw_risk_sets_loss(metrics->risk_sets, scores, out, err);
    if (kind == QW_METRIC_CONCORDANCE)
        return qw_concordance_measure(metrics->concordance, scores, out, err);
    qw_aft_args args = metrics->aft;
    double sums[QW_MAX_TERMS];
    args.rows.scores = scores;
    QW_CHECK(qw_reduce_sum(share->backend, share->ranks,
                           kind == QW_METRIC_AFT_NLL
                               ? QW_STEP(qw_sum_aft, &args, share->n_rows)
                               : QW_STEP(qw_interval_accuracy_metric, &args, share->n_rows),
                           sums, err));
    *out = sums[0] / metrics->labels.weight;
    return QW_OK;
}

qw_status qw_metric_of_levels(const qw_metrics *metrics, const qw_metric *summed,
                              const double *scores, double *out, qw_error *err) {
    qw_status status = QW_OK;
    const qw_share *share = metrics->share;
    qw_backend *backend = share->backend;
    const int64_t n_levels = metrics->link.n_classes;
    double *predictions = NULL;
    int64_t *counters = NULL;
    qw_exact sum;
    QW_TRY(QW_DEVICE_ALLOC(backend, &predictions, n_levels * share->n_rows, err));
    QW_TRY(QW_DEVICE_ALLOC(backend, &counters, QW_EXACT_LIMBS, err));
    QW_TRY(QW_DEVICE_ZERO(backend, counters, QW_EXACT_LIMBS, err));
    QW_TRY(qw_link_transform(backend, &metrics->link, scores, share->n_rows, predictions, err));
    for (int64_t k = 0; k < n_levels; k++) {
        qw_metric_args args = qw_metric_row_args(metrics, summed, predictions + k * share->n_rows);
        args.shape = metrics->levels[k];
        QW_TRY(qw_steps_add(backend, (qw_step_call){summed->step, &args, share->n_rows, 1},
                            counters, QW_EXACT_LIMBS, err));
    }
    QW_TRY(qw_ranks_sum(share->ranks, counters, QW_EXACT_LIMBS, err));
    QW_TRY(QW_DOWNLOAD(backend, sum.limbs, counters, QW_EXACT_LIMBS, err));
    *out = qw_metric_value(metrics, summed, qw_exact_value(&sum)) / (double)n_levels;
done:
    QW_DEVICE_FREE(backend, counters);
    QW_DEVICE_FREE(backend, predictions);
    return status;
}
