#include "dataset/recode.h"

#include "backend/steps.h"
#include "base/memory.h"
#include "binning/encoding.h"
#include "dataset/store.h"

qw_row_folds qw_share_folds(const qw_share *share, uint64_t key, int32_t n_folds) {
    return (qw_row_folds){key, n_folds, (int32_t)share->n_queries, share->query_starts,
                          share->query_starts ? share->global_queries : share->global_rows};
}

void qw_recoded_free(qw_share *recoded) {
    qw_backend *backend = recoded->backend;
    if (!backend) return;
    qw_bins_free(backend, &recoded->bins);
    QW_DEVICE_FREE(backend, recoded->raw_values);
    *recoded = (qw_share){0};
}

static qw_status write_codes(const qw_share *share, bool is_training, qw_share *out,
                             qw_error *err) {
    qw_status status = QW_OK;
    qw_backend *backend = share->backend;
    const qw_level_encoding *encoding = out->binning->encoding;
    const int32_t n_columns = out->bins.n_columns;
    qw_column_source *sources = NULL;
    qw_rewrite_args args = {
        .from = share->bins,
        .to = out->bins,
        .folds = qw_share_folds(share, encoding->fold_key, is_training ? encoding->n_folds : 0)};
    QW_TRY(QW_MALLOC(&sources, n_columns, err));
    qw_encoding_map_columns(out->binning, sources);
    QW_TRY(QW_DEVICE_DUPLICATE(backend, &args.sources, sources, n_columns, err));
    QW_TRY(
        QW_DEVICE_DUPLICATE(backend, &args.tables, encoding->tables, encoding->n_table_bytes, err));
    QW_TRY(qw_steps_run(
        backend,
        QW_STEP(qw_recode_columns, &args, share->n_rows * (n_columns / QW_RECODED_COLUMNS)), err));
done:
    QW_DEVICE_FREE(backend, args.sources);
    QW_DEVICE_FREE(backend, args.tables);
    qw_free(sources);
    return status;
}

static qw_status write_cells(const qw_share *share, qw_bins *to, qw_rewrite_args *args,
                             qw_error *err) {
    qw_backend *backend = share->backend;
    const int64_t n_items = share->n_rows + 1;
    int64_t n_cells = 0;
    QW_CHECK(QW_DEVICE_ALLOC(backend, &to->sparse_offsets, n_items, err));
    args->to = *to;
    QW_CHECK(qw_steps_run(backend, QW_STEP(qw_recode_cells, args, n_items), err));
    QW_CHECK(qw_steps_scan(backend, (int64_t *)to->sparse_offsets, n_items, err));
    QW_CHECK(QW_DOWNLOAD(backend, &n_cells, to->sparse_offsets + share->n_rows, 1, err));
    if (n_cells == 0) {
        QW_DEVICE_FREE(backend, to->sparse_offsets);
        to->sparse_offsets = NULL;
        return QW_OK;
    }
    QW_CHECK(QW_DEVICE_ALLOC(backend, &to->sparse_cells, n_cells, err));
    args->to = *to;
    return qw_steps_run(backend, QW_STEP(qw_recode_cells, args, n_items), err);
}

static qw_status write_sparse_store(const qw_share *share, qw_share *out, qw_error *err) {
    qw_status status = QW_OK;
    qw_rewrite_args args = {.from = share->bins};
    int32_t *cells = NULL;
    QW_CHECK(QW_MALLOC(&cells, share->bins.n_cells, err));
    qw_encoding_map_cells(out->binning, cells);
    QW_TRY(QW_DEVICE_DUPLICATE(share->backend, &args.cells, cells, share->bins.n_cells, err));
    QW_TRY(write_cells(share, &out->bins, &args, err));
done:
    QW_DEVICE_FREE(share->backend, args.cells);
    qw_free(cells);
    return status;
}

/* An encoded feature keeps its column's values, which no linear leaf reads. */
static qw_status copy_raw_values(const qw_share *share, qw_share *out, qw_error *err) {
    const int64_t n_rows = share->n_rows;
    const qw_level_encoding *encoding = out->binning->encoding;
    QW_CHECK(QW_DEVICE_ALLOC(share->backend, &out->raw_values, n_rows * encoding->n_features, err));
    for (int32_t i = 0; i < encoding->n_features && n_rows; i++)
        QW_CHECK(QW_DEVICE_COPY(share->backend, (float *)out->raw_values + i * n_rows,
                                share->raw_values + encoding->features[i].feature * n_rows, n_rows,
                                err));
    return QW_OK;
}

qw_status qw_share_recode(const qw_share *share, const qw_binning *binning, bool is_training,
                          qw_share *out, qw_error *err) {
    *out = *share;
    out->binning = binning;
    out->features = binning->features;
    out->columns = binning->columns;
    out->raw_values = NULL;
    QW_CHECK(qw_bins_create(share->backend, binning, share->n_rows, &out->bins, err));
    QW_CHECK(write_codes(share, is_training, out, err));
    if (share->bins.sparse_offsets) QW_CHECK(write_sparse_store(share, out, err));
    return share->raw_values ? copy_raw_values(share, out, err) : QW_OK;
}
