#include "dataset/build/sample_copy_gpu.h"

#include "backend/steps.h"
#include "base/memory.h"

static int32_t type_of(const qw_source *source) {
    return source->is_sparse ? source->csr.dtype : source->matrix.dtype;
}

bool qw_hoard_accepts(const qw_hoard *hoard, const qw_source *source) {
    if (!hoard->backend) return true;
    return source->place.gpu == hoard->backend->gpu &&
           source->is_sparse == (hoard->table.kind == QW_TABLE_CSR) &&
           type_of(source) == (int32_t)hoard->table.dtype;
}

void qw_hoard_clear(qw_hoard *hoard) {
    if (!hoard->backend) return;
    QW_DEVICE_FREE(hoard->backend, hoard->table.values);
    QW_DEVICE_FREE(hoard->backend, hoard->table.offsets);
    QW_DEVICE_FREE(hoard->backend, hoard->table.indices);
    *hoard = (qw_hoard){0};
}

/* ---- Adding --------------------------------------------------------------------------------- */

static qw_status begin(qw_hoard *hoard, const qw_source *source, int64_t max_rows, qw_error *err) {
    const int64_t size = qw_type_size(type_of(source));
    qw_table *table = &hoard->table;
    *table = (qw_table){.kind = source->is_sparse ? QW_TABLE_CSR : QW_TABLE_DENSE,
                        .n_columns = source->n_columns,
                        .place = {.on_gpu = true, .gpu = source->place.gpu},
                        .dtype = (qw_dtype)type_of(source),
                        .row_stride_bytes = source->n_columns * size,
                        .column_stride_bytes = size,
                        .offset_dtype = QW_INT64,
                        .index_dtype = QW_INT32};
    if (source->is_sparse)
        return qw_backend_alloc(hoard->backend, (void *)&table->offsets, (size_t)max_rows + 1,
                                sizeof(int64_t), err);
    return qw_backend_alloc(hoard->backend, (void *)&table->values, (size_t)max_rows,
                            (size_t)table->row_stride_bytes, err);
}

static qw_status add_dense(qw_hoard *hoard, const qw_source *source, qw_row_block rows,
                           qw_error *err) {
    const qw_table *table = &hoard->table;
    const qw_take_dense_args args = {source->matrix, rows, source->n_columns,
                                     (uint8_t *)table->values +
                                         table->n_rows * table->row_stride_bytes};
    const int64_t n_values = (int64_t)rows.count * source->n_columns;
    return qw_steps_run(hoard->backend, QW_STEP(qw_take_dense, &args, n_values), err);
}

static qw_status grow(const qw_hoard *hoard, const void **items, int64_t capacity, size_t size,
                      qw_error *err) {
    qw_backend *backend = hoard->backend;
    void *grown = NULL;
    QW_CHECK(qw_backend_alloc(backend, (void *)&grown, (size_t)capacity, size, err));
    const qw_status status =
        backend->memory->copy(backend, grown, *items, (size_t)hoard->table.n_values * size, err);
    QW_DEVICE_FREE(backend, status == QW_OK ? *items : grown);
    if (status == QW_OK) *items = grown;
    return status;
}

static qw_status reserve(qw_hoard *hoard, int64_t n_values, qw_error *err) {
    qw_table *table = &hoard->table;
    if (n_values <= hoard->capacity) return QW_OK;
    const int64_t capacity = QW_MAX(n_values, 2 * hoard->capacity);
    QW_CHECK(grow(hoard, &table->indices, capacity, sizeof(int32_t), err));
    QW_CHECK(
        grow(hoard, &table->values, capacity, (size_t)qw_type_size((int32_t)table->dtype), err));
    hoard->capacity = capacity;
    return QW_OK;
}

static qw_status add_sparse(qw_hoard *hoard, const qw_source *source, qw_row_block rows,
                            int64_t *n_added, qw_error *err) {
    qw_status status = QW_OK;
    qw_backend *backend = hoard->backend;
    const qw_table *table = &hoard->table;
    qw_take_sparse_args args = {.from = {source->csr, rows, NULL},
                                .first = table->n_values,
                                .offsets = (int64_t *)table->offsets + table->n_rows};
    QW_TRY(qw_rows_measure(backend, &args.from, 0, n_added, err));
    QW_TRY(reserve(hoard, table->n_values + *n_added, err));
    args.indices = (int32_t *)table->indices;
    args.values = (uint8_t *)table->values;
    QW_TRY(qw_steps_run(backend, QW_STEP(qw_take_sparse, &args, (int64_t)rows.count + 1), err));
done:
    QW_DEVICE_FREE(backend, args.from.starts);
    return status;
}

qw_status qw_hoard_add(qw_hoard *hoard, qw_sample_part part, int64_t max_rows, qw_backend *worker,
                       qw_error *err) {
    qw_status status = QW_OK;
    qw_row_block rows = {0};
    int64_t n_values = 0;
    if (!hoard->backend) {
        hoard->backend = worker;
        QW_TRY(begin(hoard, part.source, max_rows, err));
    }
    QW_TRY(qw_rows_upload(worker, part.rows, &rows, err));
    QW_TRY(part.source->is_sparse ? add_sparse(hoard, part.source, rows, &n_values, err)
                                  : add_dense(hoard, part.source, rows, err));
    QW_TRY(worker->memory->wait(worker, err));
    hoard->table.n_rows += rows.count;
    hoard->table.n_values += n_values;
done:
    if (status != QW_OK) (void)worker->memory->wait(worker, NULL);
    QW_DEVICE_FREE(worker, rows.list);
    if (hoard->table.n_rows == 0) qw_hoard_clear(hoard);
    return status;
}

/* ---- Leaving -------------------------------------------------------------------------------- */

static qw_status download(const qw_hoard *hoard, const void *from, int64_t size_bytes,
                          const void **out, qw_error *err) {
    QW_CHECK(qw_alloc((void *)out, (size_t)size_bytes, 1, false, err));
    return hoard->backend->memory->download(hoard->backend, (void *)*out, from, (size_t)size_bytes,
                                            err);
}

qw_status qw_hoard_download(const qw_hoard *hoard, qw_table *out, qw_error *err) {
    const qw_table *table = &hoard->table;
    *out = *table;
    out->place = (qw_place){0};
    out->values = out->offsets = out->indices = NULL;
    if (table->kind == QW_TABLE_DENSE)
        return download(hoard, table->values, table->n_rows * table->row_stride_bytes, &out->values,
                        err);
    const int64_t size = qw_type_size((int32_t)table->dtype);
    QW_CHECK(download(hoard, table->offsets, 8 * (table->n_rows + 1), &out->offsets, err));
    QW_CHECK(download(hoard, table->indices, 4 * table->n_values, &out->indices, err));
    return download(hoard, table->values, size * table->n_values, &out->values, err);
}
