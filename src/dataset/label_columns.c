#include "dataset/label_columns.h"

#include "base/memory.h"
#include "base/packed.h"
#include "cluster/cluster.h"
#include "cluster/reduce.h"
#include "dataset/dataset.h"
#include "steps/loss.h"

enum { ALIGNMENT = 16 };

static void take_room(qw_packed *packed, const qw_share *column, qw_unknown_args *out) {
    QW_PACK(packed, out->known_labels, column->n_rows);
    if (column->precise_labels) QW_PACK(packed, out->known_precise_labels, column->n_rows);
    QW_PACK(packed, out->known_weights, column->n_rows);
    QW_PACK(packed, out->is_known, column->n_rows);
}

static qw_status mask_column(qw_packed *packed, qw_share *column, qw_error *err) {
    qw_unknown_args args = {.labels = column->labels,
                            .precise_labels = column->precise_labels,
                            .weights = column->weights};
    take_room(packed, column, &args);
    column->labels = args.known_labels;
    column->precise_labels = args.known_precise_labels;
    column->weights = args.known_weights;
    column->is_known = args.is_known;
    return qw_steps_run(column->backend, QW_STEP(qw_mask_unknown, &args, column->n_rows), err);
}

static qw_status mask_columns(const qw_share *share, qw_label_columns *columns, qw_error *err) {
    qw_packed packed = {.alignment = ALIGNMENT};
    for (int32_t k = 0; k < share->n_label_columns; k++)
        if (columns->shares[k].n_unknown)
            take_room(&packed, &columns->shares[k], &(qw_unknown_args){0});
    QW_CHECK(QW_DEVICE_ALLOC(share->backend, &columns->masked, packed.size_bytes + 1, err));
    packed = (qw_packed){.block = columns->masked, .alignment = ALIGNMENT};
    for (int32_t k = 0; k < share->n_label_columns; k++)
        if (columns->shares[k].n_unknown) QW_CHECK(mask_column(&packed, &columns->shares[k], err));
    return QW_OK;
}

qw_status qw_label_columns_make(qw_share *share, const bool *are_blurred, qw_label_columns *out,
                                qw_error *err) {
    qw_status status = QW_OK;
    const int32_t count = share->n_label_columns;
    const qw_unknown_args args = {.labels = share->labels, .n_rows = share->n_rows};
    int64_t *n_unknown = NULL;
    QW_TRY(QW_MALLOC(&out->shares, count, err));
    QW_TRY(QW_MALLOC(&n_unknown, count, err));
    QW_TRY(qw_reduce_total(share->backend, share->ranks,
                           QW_STEP(qw_count_unknown, &args, share->n_rows * count), n_unknown,
                           count, err));
    for (int32_t k = 0; k < count; k++) {
        qw_share *column = &out->shares[k];
        *column = *share;
        column->whole = share;
        column->n_label_columns = 1;
        column->n_unknown = n_unknown[k];
        column->labels += k * share->n_rows;
        column->precise_labels = are_blurred[k] ? share->precise_labels + k * share->n_rows : NULL;
    }
    for (int32_t k = 0; k < count; k++) share->n_partial_columns += n_unknown[k] > 0;
    share->of_columns = out->shares;
    QW_TRY(mask_columns(share, out, err));
done:
    qw_free(n_unknown);
    return status;
}

void qw_label_columns_release(const qw_share *share, qw_label_columns *columns) {
    QW_DEVICE_FREE(share->backend, columns->masked);
    qw_free(columns->shares);
}

qw_status qw_label_columns_count(const qw_dataset *dataset, int32_t *out, qw_error *err) {
    const int32_t own = qw_dataset_n_label_columns(dataset);
    int64_t sums[2] = {own, own > 0};
    QW_CHECK(qw_cluster_sum(dataset->cluster, sums, 2, err));
    *out = own ? own : (int32_t)QW_MAX(sums[0] / QW_MAX(sums[1], 1), 1);
    return QW_OK;
}
