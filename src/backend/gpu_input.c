#include "backend/gpu_input.h"

#include <inttypes.h>

#include "backend/bin.h"
#include "backend/steps.h"
#include "input/sparse.h"
#include "steps/input.h"

enum {
    WINDOW_BYTES = 1 << 30, /* large, since each window costs two passes over all the indices */
    VALUE_BYTES = sizeof(qw_entry) + sizeof(int32_t) + sizeof(double),
};

qw_status qw_source_check_on_gpu(qw_source *source, const qw_table *table, qw_backend *backend,
                                 qw_error *err) {
    QW_CHECK(backend->memory->follow(backend, table->place.stream, err));
    if (!source->is_sparse) return QW_OK;
    const qw_sparse matrix = qw_sparse_of_table(table);
    const qw_check_sparse_args args = {matrix.csr, matrix.n_lines, matrix.n_values,
                                       matrix.n_indices};
    uint64_t found[3];
    QW_CHECK(qw_steps_max(backend, QW_STEP(qw_check_line, &args, matrix.n_lines), found, err));
    qw_sparse_findings findings = {QW_NOWHERE - (int64_t)found[0], QW_NOWHERE, (int64_t)found[1]};
    QW_CHECK(qw_sparse_judge(&matrix, &findings, err));
    source->n_values = (int64_t)found[2];
    QW_CHECK(qw_steps_max(backend, QW_STEP(qw_check_index, &args, source->n_values), found, err));
    findings.bad_value -= (int64_t)found[0];
    QW_CHECK(qw_sparse_judge(&matrix, &findings, err));
    if (!source->is_by_column) return qw_source_set_longest(source, findings.longest, err);
    if (findings.longest <= INT32_MAX) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "A column of the sparse matrix stores %" PRId64
                   " values, but in GPU memory the limit is 2^31 - 1; pass it as CSR",
                   findings.longest);
}

void qw_source_free_window(qw_source *source) {
    if (source->holder) {
        QW_DEVICE_FREE(source->holder, source->csr.offsets);
        QW_DEVICE_FREE(source->holder, source->csr.indices);
        QW_DEVICE_FREE(source->holder, source->csr.values);
    }
    if (source->gpu_copy) qw_gpu_free(source->place.gpu, source->gpu_copy);
    qw_source_close(source);
}

/* Leaves each row's count in the place of its end. Rows are given up until the values are few
 * enough. */
static qw_status count_values(qw_backend *backend, qw_window_args *args, int64_t most_values,
                              int64_t *n_values, qw_error *err) {
    for (;; args->n_rows /= 2) {
        QW_CHECK(QW_DEVICE_ZERO(backend, args->offsets, args->n_rows + 1, err));
        QW_CHECK(qw_steps_total(backend, QW_STEP(qw_window_count, args, args->n_values), n_values,
                                1, err));
        if (*n_values <= most_values || args->n_rows <= 1) return QW_OK;
    }
}

static qw_status move_values(qw_source *window, qw_window_args args, int64_t n_values,
                             qw_error *err) {
    qw_status status = QW_OK;
    qw_backend *backend = window->holder;
    qw_csr *csr = &window->csr;
    uint64_t longest = 0;
    QW_TRY(QW_DEVICE_ALLOC(backend, &args.indices, n_values, err));
    csr->indices = args.indices;
    QW_TRY(qw_backend_alloc(backend, &args.values, (size_t)n_values,
                            (size_t)qw_type_size(csr->dtype), err));
    csr->values = args.values;
    QW_TRY(QW_DEVICE_ALLOC(backend, &args.entries, n_values, err));
    QW_TRY(qw_steps_scan(backend, args.offsets + 1, args.n_rows, err));
    QW_TRY(qw_steps_run(backend, QW_STEP(qw_window_deal, &args, args.n_values), err));
    QW_TRY(qw_steps_max(backend, QW_STEP(qw_window_length, &args, args.n_rows), &longest, err));
    QW_TRY(qw_source_set_longest(window, (int64_t)longest, err));
    QW_TRY(qw_steps_run(backend, QW_STEP(qw_window_order, &args, args.n_rows), err));
done:
    QW_DEVICE_FREE(backend, args.entries);
    return status;
}

static qw_status open_rows(qw_source *window, const qw_source *columns, qw_row_run rows,
                           int64_t most_values, qw_error *err) {
    qw_backend *backend = window->holder;
    qw_window_args args = {.columns = columns->csr,
                           .n_columns = columns->n_columns,
                           .n_values = columns->n_values,
                           .first_row = rows.first_row,
                           .n_rows = rows.n_rows};
    int64_t n_values = 0;
    QW_CHECK(QW_DEVICE_ALLOC(backend, &args.offsets, rows.n_rows + 1, err));
    window->csr = (qw_csr){.offsets = args.offsets,
                           .dtype = columns->is_narrow ? QW_TYPE_FLOAT32 : QW_TYPE_FLOAT64,
                           .has_wide_offsets = true};
    QW_CHECK(count_values(backend, &args, most_values, &n_values, err));
    window->n_values = n_values;
    window->first_row = rows.first_row;
    window->n_rows = rows.first_row + args.n_rows;
    return move_values(window, args, n_values, err);
}

static qw_source empty_window(const qw_source *columns, qw_backend *backend) {
    return (qw_source){.n_columns = columns->n_columns,
                       .is_sparse = true,
                       .is_narrow = columns->is_narrow,
                       .place = columns->place,
                       .holder = backend};
}

qw_status qw_window_open(qw_source *window, const qw_source *columns, int64_t first_row,
                         qw_backend *backend, qw_error *err) {
    const int64_t most_values = qw_chunk_items(backend, WINDOW_BYTES, VALUE_BYTES);
    const int64_t n_likely = most_values / (columns->n_values / columns->n_rows + 2);
    const qw_row_run rows = {first_row, QW_MIN(QW_MAX(n_likely, 1), columns->n_rows - first_row)};
    *window = empty_window(columns, backend);
    return open_rows(window, columns, rows, most_values, err);
}

qw_status qw_window_open_all(qw_source *source, qw_backend *backend, qw_error *err) {
    const qw_source columns = *source;
    *source = empty_window(&columns, backend);
    source->gpu_copy = columns.gpu_copy;
    return open_rows(source, &columns, (qw_row_run){0, columns.n_rows}, INT64_MAX, err);
}
