#include "dataset/build/sample_copy.h"

#include "base/memory.h"
#include "base/tasks.h"
#include "base/wire.h"
#include "cluster/cluster.h"

enum { TILE_ROWS = 256, TASK_COLUMNS = 8, TASK_ROWS = 2048, FEW_VALUES = 1 << 15 };

static void clear_dense(qw_sample_copy *copy) {
    for (int32_t i = 0; copy->columns && i < copy->n_columns; i++)
        qw_free((void *)copy->columns[i].data);
    qw_free(copy->columns);
    copy->columns = NULL;
    copy->n_dense_rows = 0;
}

void qw_sample_copy_clear(qw_sample_copy *copy) {
    clear_dense(copy);
    qw_gpu_sample_copy_clear(&copy->on_gpu);
    qw_free(copy->offsets);
    qw_free(copy->indices);
    qw_free(copy->values);
    *copy = (qw_sample_copy){.n_columns = copy->n_columns, .max_rows = copy->max_rows};
}

typedef struct adding {
    qw_sample_copy *copy;
    qw_sample_part part;
    qw_entry *entries; /* max_entries for each thread */
    bool is_counting;
} adding;

/* ---- Dense rows ----------------------------------------------------------------------------- */

/* Gives the column room in this type, keeping its first `n_rows`. */
static qw_status retype(const qw_sample_copy *copy, qw_column *column, qw_dtype dtype,
                        int64_t n_rows, qw_error *err) {
    const int32_t size = qw_type_size((int32_t)dtype);
    void *data = NULL;
    QW_CHECK(qw_alloc(&data, (size_t)copy->max_rows, (size_t)size, false, err));
    for (int64_t row = 0; row < n_rows; row++)
        ((double *)data)[row] = ((const float *)column->data)[row];
    qw_free((void *)column->data);
    *column = (qw_column){.data = data, .dtype = dtype, .stride_bytes = size};
    return QW_OK;
}

static qw_status add_tile(const adding *job, int32_t index, int64_t start, qw_error *err) {
    const qw_row_block rows = qw_block_part(job->part.rows, start, TILE_ROWS);
    const int64_t at = job->copy->n_dense_rows + start;
    qw_column *column = &job->copy->columns[index];
    double values[TILE_ROWS];
    qw_source_column(job->part.source, index, rows, values, 1);
    if (!column->data) QW_CHECK(retype(job->copy, column, QW_FLOAT32, 0, err));
    if (column->dtype == QW_FLOAT32) {
        bool fits = true;
        for (int32_t i = 0; i < rows.count; i++) {
            ((float *)column->data)[at + i] = (float)values[i];
            fits &= qw_fits_float(values[i]);
        }
        if (fits) return QW_OK;
        QW_CHECK(retype(job->copy, column, QW_FLOAT64, at, err));
    }
    memcpy((double *)column->data + at, values, (size_t)rows.count * sizeof *values);
    return QW_OK;
}

static qw_status add_columns(void *context, int64_t task, int32_t thread, qw_error *err) {
    (void)thread;
    const adding *job = context;
    const int64_t end = QW_MIN((task + 1) * TASK_COLUMNS, job->copy->n_columns);
    for (int64_t start = 0; start < job->part.rows.count; start += TILE_ROWS)
        for (int64_t column = task * TASK_COLUMNS; column < end; column++)
            QW_CHECK(add_tile(job, (int32_t)column, start, err));
    return QW_OK;
}

static qw_status add_dense(qw_sample_copy *copy, qw_sample_part part, qw_pool *pool,
                           qw_error *err) {
    if (!copy->columns) QW_CHECK(QW_CALLOC(&copy->columns, copy->n_columns, err));
    adding job = {copy, part, NULL, false};
    const qw_tasks tasks = {qw_divide_up(copy->n_columns, TASK_COLUMNS), add_columns, &job, NULL};
    QW_CHECK(qw_tasks_run((int64_t)part.rows.count * copy->n_columns > FEW_VALUES ? pool : NULL,
                          tasks, err));
    copy->n_dense_rows += part.rows.count;
    return QW_OK;
}

qw_status qw_sample_copy_recode(qw_sample_copy *copy, int32_t column, const double *recoding,
                                qw_error *err) {
    qw_column *own = copy->n_dense_rows ? &copy->columns[column] : NULL;
    for (int64_t row = 0; row < copy->n_dense_rows; row++) {
        const double code = qw_load_item(own->data, (int32_t)own->dtype, row);
        if (isnan(code)) continue;
        const double value = recoding[(int64_t)code];
        if (own->dtype == QW_FLOAT32 && !qw_fits_float(value))
            QW_CHECK(retype(copy, own, QW_FLOAT64, copy->n_dense_rows, err));
        qw_store_item((void *)own->data, (int32_t)own->dtype, row, value);
    }
    return QW_OK;
}

/* ---- Sparse rows ---------------------------------------------------------------------------- */

static qw_status add_entries(void *context, int64_t task, int32_t thread, qw_error *err) {
    (void)err;
    const adding *job = context;
    const qw_sample_copy *copy = job->copy;
    const qw_row_block rows = qw_block_part(job->part.rows, task * TASK_ROWS, TASK_ROWS);
    qw_entry *entries = job->entries + (int64_t)thread * job->part.source->max_entries;
    int64_t *offsets = copy->offsets + copy->n_sparse_rows + task * TASK_ROWS;
    for (int32_t i = 0; i < rows.count; i++) {
        const int32_t count = qw_source_entries(job->part.source, qw_block_row(rows, i), entries);
        if (job->is_counting) offsets[i + 1] = count;
        for (int32_t k = 0; !job->is_counting && k < count; k++) {
            copy->indices[offsets[i] + k] = entries[k].column;
            copy->values[offsets[i] + k] = entries[k].value;
        }
    }
    return QW_OK;
}

static qw_status add_sparse(qw_sample_copy *copy, qw_sample_part part, qw_pool *pool,
                            qw_error *err) {
    qw_status status = QW_OK;
    if (!copy->offsets) QW_CHECK(QW_CALLOC(&copy->offsets, copy->max_rows + 1, err));
    adding job = {copy, part, NULL, true};
    const qw_tasks tasks = {qw_divide_up(part.rows.count, TASK_ROWS), add_entries, &job, NULL};
    const int64_t end = copy->n_sparse_rows + part.rows.count;
    QW_CHECK(QW_MALLOC(&job.entries, (int64_t)qw_pool_size(pool) * part.source->max_entries, err));
    QW_TRY(qw_tasks_run(pool, tasks, err));
    for (int64_t row = copy->n_sparse_rows; row < end; row++)
        copy->offsets[row + 1] += copy->offsets[row];
    QW_TRY(QW_RESERVE(&copy->indices, &copy->index_capacity, copy->offsets[end], err));
    QW_TRY(QW_RESERVE(&copy->values, &copy->value_capacity, copy->offsets[end], err));
    job.is_counting = false;
    QW_TRY(qw_tasks_run(pool, tasks, err));
    copy->n_sparse_rows = end;
done:
    qw_free(job.entries);
    return status;
}

/* ---- Any rows ------------------------------------------------------------------------------- */

static qw_status add_table(qw_sample_copy *copy, const qw_table *table, bool as_sparse,
                           qw_backends *backends, qw_error *err) {
    qw_source source;
    if (table->n_rows == 0) return QW_OK;
    QW_CHECK(qw_source_open(&source, table, qw_backends_pool(backends), err));
    const qw_sample_part part = {&source, {0, (int32_t)table->n_rows, NULL}};
    const qw_status status = (as_sparse || source.is_sparse ? add_sparse : add_dense)(
        copy, part, qw_backends_pool(backends), err);
    qw_source_free_window(&source);
    return status;
}

static qw_status add_gpu_copy(qw_sample_copy *copy, const qw_gpu_sample_copy *gpu_copy,
                              qw_backends *backends, qw_error *err) {
    qw_table fetched;
    qw_status status = qw_gpu_sample_copy_download(gpu_copy, &fetched, err);
    if (status == QW_OK) status = add_table(copy, &fetched, false, backends, err);
    qw_free((void *)fetched.values);
    qw_free((void *)fetched.offsets);
    qw_free((void *)fetched.indices);
    return status;
}

qw_status qw_sample_copy_leave_gpu(qw_sample_copy *copy, qw_backends *backends, qw_error *err) {
    if (copy->on_gpu.backend) QW_CHECK(add_gpu_copy(copy, &copy->on_gpu, backends, err));
    qw_gpu_sample_copy_clear(&copy->on_gpu);
    return QW_OK;
}

static qw_status add_from_gpu(qw_sample_copy *copy, qw_sample_part part, qw_backends *backends,
                              qw_error *err) {
    qw_status status = QW_OK;
    qw_backend *backend = NULL;
    qw_gpu_sample_copy passing = {0};
    QW_CHECK(qw_backends_get(backends, part.source->place.gpu, &backend, err));
    if (copy->n_dense_rows + copy->n_sparse_rows == 0 &&
        qw_gpu_sample_copy_accepts(&copy->on_gpu, part.source)) {
        status = qw_gpu_sample_copy_add(&copy->on_gpu, part, copy->max_rows, backend, err);
        if (status != QW_ERROR_MEMORY) return status;
    }
    QW_TRY(qw_sample_copy_leave_gpu(copy, backends, err));
    QW_TRY(qw_gpu_sample_copy_add(&passing, part, part.rows.count, backend, err));
    QW_TRY(add_gpu_copy(copy, &passing, backends, err));
done:
    qw_gpu_sample_copy_clear(&passing);
    return status;
}

qw_status qw_sample_copy_add(qw_sample_copy *copy, qw_sample_part part, qw_backends *backends,
                             qw_error *err) {
    if (part.rows.count == 0) return QW_OK;
    if (part.source->place.on_gpu) return add_from_gpu(copy, part, backends, err);
    QW_CHECK(qw_sample_copy_leave_gpu(copy, backends, err));
    return (part.source->is_sparse ? add_sparse : add_dense)(copy, part, qw_backends_pool(backends),
                                                             err);
}

static qw_table sparse_table(int64_t n_rows, int32_t n_columns) {
    return (qw_table){.kind = QW_TABLE_CSR,
                      .n_rows = n_rows,
                      .n_columns = n_columns,
                      .dtype = QW_FLOAT64,
                      .offset_dtype = QW_INT64,
                      .index_dtype = QW_INT32};
}

qw_status qw_sample_copy_table(qw_sample_copy *copy, qw_backends *backends, qw_table *out,
                               qw_error *err) {
    *out = (qw_table){.kind = QW_TABLE_COLUMNS,
                      .n_rows = copy->n_dense_rows,
                      .n_columns = copy->n_columns,
                      .columns = copy->columns};
    if (copy->on_gpu.backend) *out = copy->on_gpu.table;
    if (copy->n_sparse_rows == 0) return QW_OK;
    QW_CHECK(add_table(copy, out, true, backends, err));
    clear_dense(copy);
    *out = sparse_table(copy->n_sparse_rows, copy->n_columns);
    out->offsets = copy->offsets;
    out->indices = copy->indices;
    out->values = copy->values;
    out->n_values = copy->offsets[copy->n_sparse_rows];
    return QW_OK;
}

/* ---- Across ranks --------------------------------------------------------------------------- */

static void write_table(const qw_table *table, qw_writer *writer) {
    const size_t n_rows = (size_t)table->n_rows;
    qw_write_int(writer, table->n_rows);
    qw_write_int(writer, table->kind == QW_TABLE_CSR);
    if (table->kind == QW_TABLE_CSR) {
        qw_write_int(writer, table->n_values);
        qw_write_bytes(writer, table->offsets, (n_rows + 1) * sizeof(int64_t));
        qw_write_bytes(writer, table->indices, (size_t)table->n_values * sizeof(int32_t));
        qw_write_bytes(writer, table->values, (size_t)table->n_values * sizeof(double));
        return;
    }
    for (int32_t i = 0; n_rows && i < table->n_columns; i++) {
        qw_write_int(writer, table->columns[i].dtype);
        qw_write_bytes(writer, table->columns[i].data,
                       n_rows * (size_t)table->columns[i].stride_bytes);
    }
}

/* `columns` is room for the table's. */
static qw_status add_written(qw_sample_copy *copy, qw_cursor cursor, qw_column *columns,
                             qw_backends *backends) {
    const int64_t room = copy->max_rows - copy->n_dense_rows - copy->n_sparse_rows;
    qw_table table = sparse_table(qw_read_int(&cursor, 0, room, "sample"), copy->n_columns);
    if (qw_read_int(&cursor, 0, 1, "sample")) {
        table.n_values = qw_read_int(&cursor, 0, INT64_MAX, "sample");
        table.offsets = qw_read_in_place(&cursor, table.n_rows + 1, sizeof(int64_t), "sample");
        table.indices = qw_read_in_place(&cursor, table.n_values, sizeof(int32_t), "sample");
        table.values = qw_read_in_place(&cursor, table.n_values, sizeof(double), "sample");
    } else {
        table.kind = QW_TABLE_COLUMNS;
        table.columns = columns;
        for (int32_t i = 0; table.n_rows && i < copy->n_columns; i++) {
            const int32_t dtype = (int32_t)qw_read_int(&cursor, QW_FLOAT32, QW_FLOAT64, "sample");
            columns[i] = (qw_column){.dtype = (qw_dtype)dtype, .stride_bytes = qw_type_size(dtype)};
            columns[i].data =
                qw_read_in_place(&cursor, table.n_rows, qw_type_size(dtype), "sample");
        }
    }
    QW_CHECK(cursor.status);
    return add_table(copy, &table, false, backends, cursor.err);
}

qw_status qw_sample_copy_gather(qw_sample_copy *copy, qw_cluster *cluster, qw_backends *backends,
                                qw_error *err) {
    qw_status status = QW_OK;
    qw_writer writer = {.err = err};
    qw_parts parts = {0};
    qw_column *columns = NULL;
    qw_table own;
    QW_CHECK(qw_sample_copy_leave_gpu(copy, backends, err));
    QW_CHECK(qw_sample_copy_table(copy, backends, &own, err));
    int64_t n_rows = own.n_rows;
    QW_CHECK(qw_cluster_sum(cluster, &n_rows, 1, err));
    if (n_rows > INT32_MAX)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "The sample has 2^31 rows or more");
    write_table(&own, &writer);
    QW_TRY(qw_writer_flush(&writer));
    qw_sample_copy_clear(copy);
    copy->max_rows = n_rows;
    QW_TRY(qw_cluster_gather_parts(cluster, writer.buffer.data, writer.buffer.size_bytes, &parts,
                                   err));
    qw_text_free(&writer.buffer);
    QW_TRY(QW_MALLOC(&columns, copy->n_columns, err));
    for (int32_t rank = 0; rank < qw_cluster_size(cluster); rank++)
        QW_TRY(add_written(copy, qw_cursor_of_part(&parts, rank, err), columns, backends));
done:
    qw_free(columns);
    qw_parts_free(&parts);
    qw_text_free(&writer.buffer);
    return status;
}
