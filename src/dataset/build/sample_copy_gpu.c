#include "dataset/build/sample_copy_gpu.h"

#include "backend/steps.h"
#include "base/memory.h"

static int32_t type_of(const qw_source *source) {
    return source->is_sparse ? source->csr.dtype : source->matrix.dtype;
}

bool qw_gpu_sample_copy_accepts(const qw_gpu_sample_copy *gpu_copy, const qw_source *source) {
    if (!gpu_copy->backend) return true;
    return source->place.gpu == gpu_copy->backend->gpu &&
           source->is_sparse == (gpu_copy->table.kind == QW_TABLE_CSR) &&
           type_of(source) == (int32_t)gpu_copy->table.dtype;
}

void qw_gpu_sample_copy_clear(qw_gpu_sample_copy *gpu_copy) {
    if (!gpu_copy->backend) return;
    QW_DEVICE_FREE(gpu_copy->backend, gpu_copy->table.values);
    QW_DEVICE_FREE(gpu_copy->backend, gpu_copy->table.offsets);
    QW_DEVICE_FREE(gpu_copy->backend, gpu_copy->table.indices);
    *gpu_copy = (qw_gpu_sample_copy){0};
}

/* ---- Adding --------------------------------------------------------------------------------- */

static qw_status begin(qw_gpu_sample_copy *gpu_copy, const qw_source *source, int64_t max_rows,
                       qw_error *err) {
    const int64_t size = qw_type_size(type_of(source));
    qw_table *table = &gpu_copy->table;
    *table = (qw_table){.kind = source->is_sparse ? QW_TABLE_CSR : QW_TABLE_DENSE,
                        .n_columns = source->n_columns,
                        .place = {.on_gpu = true, .gpu = source->place.gpu},
                        .dtype = (qw_dtype)type_of(source),
                        .row_stride_bytes = source->n_columns * size,
                        .column_stride_bytes = size,
                        .offset_dtype = QW_INT64,
                        .index_dtype = QW_INT32};
    if (source->is_sparse)
        return qw_backend_alloc(gpu_copy->backend, (void *)&table->offsets, (size_t)max_rows + 1,
                                sizeof(int64_t), err);
    return qw_backend_alloc(gpu_copy->backend, (void *)&table->values, (size_t)max_rows,
                            (size_t)table->row_stride_bytes, err);
}

static qw_status add_dense(qw_gpu_sample_copy *gpu_copy, const qw_source *source, qw_row_block rows,
                           qw_error *err) {
    const qw_table *table = &gpu_copy->table;
    const qw_take_dense_args args = {source->matrix, rows, source->n_columns,
                                     (uint8_t *)table->values +
                                         table->n_rows * table->row_stride_bytes};
    const int64_t n_values = (int64_t)rows.count * source->n_columns;
    return qw_steps_run(gpu_copy->backend, QW_STEP(qw_take_dense, &args, n_values), err);
}

static qw_status grow(const qw_gpu_sample_copy *gpu_copy, const void **items, int64_t capacity,
                      size_t size, qw_error *err) {
    qw_backend *backend = gpu_copy->backend;
    void *grown = NULL;
    QW_CHECK(qw_backend_alloc(backend, (void *)&grown, (size_t)capacity, size, err));
    const qw_status status =
        backend->memory->copy(backend, grown, *items, (size_t)gpu_copy->table.n_values * size, err);
    QW_DEVICE_FREE(backend, status == QW_OK ? *items : grown);
    if (status == QW_OK) *items = grown;
    return status;
}

static qw_status reserve(qw_gpu_sample_copy *gpu_copy, int64_t n_values, qw_error *err) {
    qw_table *table = &gpu_copy->table;
    if (n_values <= gpu_copy->capacity) return QW_OK;
    const int64_t capacity = QW_MAX(n_values, 2 * gpu_copy->capacity);
    QW_CHECK(grow(gpu_copy, &table->indices, capacity, sizeof(int32_t), err));
    QW_CHECK(
        grow(gpu_copy, &table->values, capacity, (size_t)qw_type_size((int32_t)table->dtype), err));
    gpu_copy->capacity = capacity;
    return QW_OK;
}

static qw_status add_sparse(qw_gpu_sample_copy *gpu_copy, const qw_source *source,
                            qw_row_block rows, int64_t *n_added, qw_error *err) {
    qw_status status = QW_OK;
    qw_backend *backend = gpu_copy->backend;
    const qw_table *table = &gpu_copy->table;
    qw_take_sparse_args args = {.from = {source->csr, rows, NULL},
                                .first = table->n_values,
                                .offsets = (int64_t *)table->offsets + table->n_rows};
    QW_TRY(qw_rows_measure(backend, &args.from, 0, n_added, err));
    QW_TRY(reserve(gpu_copy, table->n_values + *n_added, err));
    args.indices = (int32_t *)table->indices;
    args.values = (uint8_t *)table->values;
    QW_TRY(qw_steps_run(backend, QW_STEP(qw_take_sparse, &args, (int64_t)rows.count + 1), err));
done:
    QW_DEVICE_FREE(backend, args.from.starts);
    return status;
}

qw_status qw_gpu_sample_copy_add(qw_gpu_sample_copy *gpu_copy, qw_sample_part part,
                                 int64_t max_rows, qw_backend *backend, qw_error *err) {
    qw_status status = QW_OK;
    qw_row_block rows = {0};
    int64_t n_values = 0;
    if (!gpu_copy->backend) {
        gpu_copy->backend = backend;
        QW_TRY(begin(gpu_copy, part.source, max_rows, err));
    }
    QW_TRY(qw_rows_upload(backend, part.rows, &rows, err));
    QW_TRY(part.source->is_sparse ? add_sparse(gpu_copy, part.source, rows, &n_values, err)
                                  : add_dense(gpu_copy, part.source, rows, err));
    QW_TRY(backend->memory->wait(backend, err));
    gpu_copy->table.n_rows += rows.count;
    gpu_copy->table.n_values += n_values;
done:
    if (status != QW_OK) (void)backend->memory->wait(backend, NULL);
    QW_DEVICE_FREE(backend, rows.list);
    if (gpu_copy->table.n_rows == 0) qw_gpu_sample_copy_clear(gpu_copy);
    return status;
}

/* ---- Leaving -------------------------------------------------------------------------------- */

static qw_status download(const qw_gpu_sample_copy *gpu_copy, const void *from, int64_t size_bytes,
                          const void **out, qw_error *err) {
    QW_CHECK(qw_alloc((void *)out, (size_t)size_bytes, 1, false, err));
    return gpu_copy->backend->memory->download(gpu_copy->backend, (void *)*out, from,
                                               (size_t)size_bytes, err);
}

qw_status qw_gpu_sample_copy_download(const qw_gpu_sample_copy *gpu_copy, qw_table *out,
                                      qw_error *err) {
    const qw_table *table = &gpu_copy->table;
    *out = *table;
    out->place = (qw_place){0};
    out->values = out->offsets = out->indices = NULL;
    if (table->kind == QW_TABLE_DENSE)
        return download(gpu_copy, table->values, table->n_rows * table->row_stride_bytes,
                        &out->values, err);
    const int64_t size = qw_type_size((int32_t)table->dtype);
    QW_CHECK(download(gpu_copy, table->offsets, 8 * (table->n_rows + 1), &out->offsets, err));
    QW_CHECK(download(gpu_copy, table->indices, 4 * table->n_values, &out->indices, err));
    return download(gpu_copy, table->values, size * table->n_values, &out->values, err);
}
