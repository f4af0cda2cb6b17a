/* One value from labels of several columns. A loss is the mean over all known cells. r2, auc and
 * average_precision compare the rows of a column with each other, and are the mean over columns. */
#include "base/memory.h"
#include "cluster/reduce.h"
#include "metric/parts.h"
#include "objective/link.h"

/* Adds each metric's sum over a column's rows to the exact sums at `counters`. */
static qw_status queue_sums(const qw_metrics *column, const double *predictions, int64_t *counters,
                            qw_error *err) {
    for (int64_t i = 0; i < column->count; i++) {
        const qw_metric *summed = &column->list[i];
        if (!summed->step) continue;
        const qw_metric_args args = qw_metric_row_args(column, summed, predictions);
        QW_CHECK(qw_steps_add(column->share->backend,
                              (qw_step_call){summed->step, &args, args.n_rows, 1},
                              counters + i * QW_EXACT_LIMBS, QW_EXACT_LIMBS, err));
    }
    return QW_OK;
}

/* Gives a sum for each metric of each column, with one wait for all. */
static qw_status sum_columns(const qw_metrics *metrics, const double *scores, qw_exact *sums,
                             qw_error *err) {
    const qw_share *share = metrics->share;
    const int64_t n_columns = metrics->link.n_classes;
    const int64_t column_counters = (int64_t)metrics->count * QW_EXACT_LIMBS;
    qw_status status = QW_OK;
    double *linked = NULL;
    int64_t *counters = NULL;
    if (metrics->link.transform != QW_TRANSFORM_NONE) {
        QW_TRY(QW_DEVICE_ALLOC(share->backend, &linked, n_columns * share->n_rows, err));
        QW_TRY(
            qw_link_transform(share->backend, &metrics->link, scores, share->n_rows, linked, err));
        scores = linked;
    }
    QW_TRY(QW_DEVICE_ALLOC(share->backend, &counters, n_columns * column_counters, err));
    QW_TRY(QW_DEVICE_ZERO(share->backend, counters, n_columns * column_counters, err));
    for (int64_t k = 0; k < n_columns; k++)
        if (metrics->columns[k])
            QW_TRY(queue_sums(metrics->columns[k], scores + k * share->n_rows,
                              counters + k * column_counters, err));
    QW_TRY(qw_ranks_sum(share->ranks, counters, (size_t)(n_columns * column_counters), err));
    QW_TRY(
        QW_DOWNLOAD(share->backend, (int64_t *)sums, counters, n_columns * column_counters, err));
done:
    QW_DEVICE_FREE(share->backend, counters);
    QW_DEVICE_FREE(share->backend, linked);
    return status;
}

/* A metric of all the columns so far. */
typedef struct pooled {
    qw_metric metric;
    double sum;    /* of its step, or else of its values */
    double weight; /* of the cells, or else the number of columns */
} pooled;

static bool is_mean_of_columns(const qw_metric *metric) {
    return !metric->step || metric->kind == QW_METRIC_R2;
}

static qw_status add_column(const qw_metrics *column, const double *scores, const qw_exact *sums,
                            pooled *pools, qw_error *err) {
    qw_areas areas = {0};
    if (column->curves) QW_CHECK(qw_curves_binary(column->curves, scores, &areas, err));
    for (int32_t i = 0; i < column->count; i++) {
        const qw_metric *own = &column->list[i];
        const double sum = qw_exact_value(&sums[i]);
        pools[i].metric.kind = own->kind;
        pools[i].metric.step = own->step;
        pools[i].metric.of_labels += own->of_labels;
        pools[i].weight += is_mean_of_columns(own) ? 1 : column->labels.weight;
        if (!own->step)
            pools[i].sum += own->kind == QW_METRIC_AUC ? areas.auc : areas.average_precision;
        else
            pools[i].sum += is_mean_of_columns(own) ? qw_metric_value(column, own, sum) : sum;
    }
    return QW_OK;
}

qw_status qw_metrics_pool(const qw_metrics *metrics, const double *scores, double *out,
                          qw_error *err) {
    qw_status status = QW_OK;
    const int64_t n_columns = metrics->link.n_classes;
    pooled pools[QW_N_METRICS] = {0};
    qw_exact *sums = NULL;
    QW_CHECK(QW_MALLOC(&sums, n_columns * metrics->count, err));
    QW_TRY(sum_columns(metrics, scores, sums, err));
    for (int64_t k = 0; k < n_columns; k++)
        if (metrics->columns[k])
            QW_TRY(add_column(metrics->columns[k], scores + k * metrics->share->n_rows,
                              sums + k * metrics->count, pools, err));
    for (int32_t i = 0; i < metrics->count; i++) {
        const qw_metrics all = {.labels.weight = pools[i].weight};
        out[i] = is_mean_of_columns(&pools[i].metric)
                     ? pools[i].sum / pools[i].weight
                     : qw_metric_value(&all, &pools[i].metric, pools[i].sum);
    }
done:
    qw_free(sums);
    return status;
}
