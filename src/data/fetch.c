/* Copying sampled rows from a GPU. */
#include "backend/steps.h"
#include "base/memory.h"
#include "data/pile.h"

static qw_status download(qw_backend *worker, const void *from, int64_t size_bytes,
                          const void **out, qw_error *err) {
    QW_CHECK(qw_alloc(out, (size_t)size_bytes, 1, false, err));
    return worker->memory->download(worker, (void *)*out, from, (size_t)size_bytes, err);
}

static qw_status fetch_dense(const qw_source *source, qw_row_block rows, qw_backend *worker,
                             qw_table *out, qw_error *err) {
    qw_status status = QW_OK;
    const int64_t size = qw_type_size(source->matrix.dtype);
    const int64_t n_values = (int64_t)rows.count * source->n_columns;
    qw_take_dense_args args = {source->matrix, rows, source->n_columns, NULL};
    out->kind = QW_TABLE_DENSE;
    out->dtype = (qw_dtype)source->matrix.dtype;
    out->row_stride_bytes = source->n_columns * size;
    out->column_stride_bytes = size;
    QW_TRY(QW_DEVICE_ALLOC(worker, &args.values, n_values * size, err));
    QW_TRY(qw_steps_run(worker, QW_STEP(qw_take_dense, &args, n_values), err));
    QW_TRY(download(worker, args.values, n_values * size, &out->values, err));
done:
    QW_DEVICE_FREE(worker, args.values);
    return status;
}

static qw_status fetch_sparse(const qw_source *source, qw_row_block rows, qw_backend *worker,
                              qw_table *out, qw_error *err) {
    qw_status status = QW_OK;
    const int64_t size = qw_type_size(source->csr.dtype);
    qw_take_sparse_args args = {.from = {source->csr, rows, NULL}};
    out->kind = QW_TABLE_CSR;
    out->dtype = (qw_dtype)source->csr.dtype;
    out->offset_dtype = QW_INT64;
    out->index_dtype = QW_INT32;
    QW_TRY(qw_rows_measure(worker, &args.from, 0, &out->n_values, err));
    QW_TRY(QW_DEVICE_ALLOC(worker, &args.indices, out->n_values, err));
    QW_TRY(QW_DEVICE_ALLOC(worker, &args.values, out->n_values * size, err));
    QW_TRY(qw_steps_run(worker, QW_STEP(qw_take_sparse, &args, rows.count), err));
    QW_TRY(download(worker, args.from.starts, 8 * ((int64_t)rows.count + 1), &out->offsets, err));
    QW_TRY(download(worker, args.indices, 4 * out->n_values, &out->indices, err));
    QW_TRY(download(worker, args.values, size * out->n_values, &out->values, err));
done:
    QW_DEVICE_FREE(worker, args.from.starts);
    QW_DEVICE_FREE(worker, args.indices);
    QW_DEVICE_FREE(worker, args.values);
    return status;
}

qw_status qw_fetch_rows(qw_sample_part part, qw_backend *worker, qw_table *out, qw_error *err) {
    qw_status status = QW_OK;
    qw_row_block rows;
    *out = (qw_table){.n_rows = part.rows.count, .n_columns = part.source->n_columns};
    QW_TRY(qw_rows_upload(worker, part.rows, &rows, err));
    status = part.source->is_sparse ? fetch_sparse(part.source, rows, worker, out, err)
                                    : fetch_dense(part.source, rows, worker, out, err);
done:
    QW_DEVICE_FREE(worker, rows.list);
    return status;
}
