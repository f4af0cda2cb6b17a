#include "backend/gpu_match.h"

#include "base/memory.h"

typedef struct gpu_job {
    const qw_match *match;
    qw_table *opened;
    void *copy; /* on the card, or NULL while the table serves as it is */
} gpu_job;

static qw_status allocate(const qw_table *table, size_t count, size_t size_bytes, void **out,
                          qw_error *err) {
    QW_CHECK(qw_size_mul(count, size_bytes, &size_bytes, err));
    return qw_gpu_allocate(table->place.gpu, size_bytes, out, err);
}

/* ---- Dense ---------------------------------------------------------------------------------- */

static qw_status pack_column(const qw_table *table, int32_t column, void *to, qw_error *err) {
    qw_table one = *table;
    one.values = (const char *)table->values + column * table->column_stride_bytes;
    one.n_columns = 1;
    one.names = NULL;
    return qw_table_pack(&one, true, QW_FLOAT64, to, err);
}

static qw_status copy_dense(gpu_job *job, qw_error *err) {
    const qw_table *table = job->match->table;
    const int32_t n_features = job->match->target->schema->n_columns;
    const int64_t column_bytes = table->n_rows * (int64_t)sizeof(double);
    if (job->copy) return QW_OK;
    QW_CHECK(allocate(table, (size_t)n_features, (size_t)column_bytes, &job->copy, err));
    *job->opened = (qw_table){.n_rows = table->n_rows,
                              .n_columns = n_features,
                              .place = table->place,
                              .values = job->copy,
                              .dtype = QW_FLOAT64,
                              .row_stride_bytes = sizeof(double),
                              .column_stride_bytes = column_bytes};
    for (int32_t i = 0; i < n_features; i++) {
        const int32_t place = qw_match_place(job->match, i);
        if (place >= 0)
            QW_CHECK(pack_column(table, place, (char *)job->copy + i * column_bytes, err));
    }
    return QW_OK;
}

/* `host` has room for the column twice, and `card` once. */
static qw_status match_column(gpu_job *job, int32_t feature, double *host, void *card,
                              qw_error *err) {
    const qw_match *match = job->match;
    const qw_table *table = match->table;
    const size_t size_bytes = (size_t)table->n_rows * sizeof *host;
    double *matched = host + table->n_rows;
    qw_matched_column column = {.first_code = table->first_code};
    column.given = (qw_frame_column){.items.dtype = (int32_t)table->dtype, .is_of_matrix = true};
    QW_CHECK(qw_matched_open(&column, match->target, feature, err));
    QW_CHECK(pack_column(table, qw_match_place(match, feature), card, err));
    QW_CHECK(qw_gpu_copy(host, NULL, card, &table->place, size_bytes, err));
    bool has_changed = false;
    for (int64_t row = 0; row < table->n_rows; row++) {
        const qw_status status = qw_matched_code(&column, host[row], &matched[row], err);
        if (status != QW_OK) qw_match_blame(match, feature, err);
        QW_CHECK(status);
        has_changed |= matched[row] != host[row] && !isnan(host[row]);
    }
    if (!has_changed) return QW_OK;
    QW_CHECK(copy_dense(job, err));
    return qw_gpu_copy((char *)job->copy + (size_t)feature * size_bytes, &table->place, matched,
                       NULL, size_bytes, err);
}

static qw_status fill_column(gpu_job *job, int32_t feature, double *host, qw_error *err) {
    const qw_table *table = job->match->table;
    const size_t size_bytes = (size_t)table->n_rows * sizeof *host;
    for (int64_t row = 0; row < table->n_rows; row++)
        host[row] = job->match->target->is_lenient ? 0 : QW_NAN;
    return qw_gpu_copy((char *)job->copy + (size_t)feature * size_bytes, &table->place, host, NULL,
                       size_bytes, err);
}

static qw_status match_dense(gpu_job *job, qw_error *err) {
    qw_status status = QW_OK;
    const qw_match *match = job->match;
    const qw_table *table = match->table;
    const int32_t n_features = match->target->schema->n_columns;
    double *host = NULL;
    void *card = NULL;
    QW_TRY(QW_MALLOC(&host, 2 * table->n_rows, err));
    QW_TRY(allocate(table, (size_t)table->n_rows, sizeof *host, &card, err));
    if (table->n_columns != n_features) QW_TRY(copy_dense(job, err));
    for (int32_t i = 0; i < n_features; i++) {
        const int32_t place = qw_match_place(match, i);
        bool is_matched = false;
        if (place != i) QW_TRY(copy_dense(job, err));
        QW_TRY(
            qw_matrix_column_needs_matching(match->target, i, table->first_code, &is_matched, err));
        if (place < 0)
            QW_TRY(fill_column(job, i, host, err));
        else if (is_matched)
            QW_TRY(match_column(job, i, host, card, err));
    }
done:
    if (card) qw_gpu_free(table->place.gpu, card);
    qw_free(host);
    return status;
}

/* ---- Sparse --------------------------------------------------------------------------------- */

/* The copy is the caller's. */
static qw_status fetch(const qw_place *place, const void *from, int64_t count, qw_dtype dtype,
                       const void **out, qw_error *err) {
    const size_t size_bytes = (size_t)qw_type_size((int32_t)dtype);
    QW_CHECK(qw_alloc((void *)out, (size_t)count, size_bytes, false, err));
    return qw_gpu_copy((void *)*out, NULL, from, place, (size_t)count * size_bytes, err);
}

static qw_status send_rows(gpu_job *job, const qw_source *rows, qw_error *err) {
    const qw_table *table = job->match->table;
    const char *start = rows->own_rows;
    const int64_t n_values = qw_csr_start(&rows->csr, rows->n_rows);
    const ptrdiff_t indices_at = (const char *)rows->csr.indices - start;
    const size_t size_bytes = (size_t)indices_at + (size_t)n_values * sizeof(int32_t);
    QW_CHECK(allocate(table, size_bytes, 1, &job->copy, err));
    const char *copy = job->copy;
    *job->opened = (qw_table){.kind = QW_TABLE_CSR,
                              .n_rows = rows->n_rows,
                              .n_columns = rows->n_columns,
                              .place = table->place,
                              .values = copy + ((const char *)rows->csr.values - start),
                              .dtype = QW_FLOAT64,
                              .offsets = copy,
                              .indices = copy + indices_at,
                              .offset_dtype = QW_INT64,
                              .index_dtype = QW_INT32,
                              .n_values = n_values};
    return qw_gpu_copy(job->copy, &table->place, start, NULL, size_bytes, err);
}

static qw_status match_sparse(gpu_job *job, qw_pool *pool, qw_error *err) {
    qw_status status = QW_OK;
    const qw_table *table = job->match->table;
    const qw_place *place = &table->place;
    const int64_t n_lines = table->kind == QW_TABLE_CSR ? table->n_rows : table->n_columns;
    qw_source rows = {0};
    qw_table host = *table;
    host.place = (qw_place){0};
    host.offsets = host.indices = host.values = NULL;
    QW_TRY(fetch(place, table->offsets, n_lines + 1, table->offset_dtype, &host.offsets, err));
    QW_TRY(fetch(place, table->indices, table->n_values, table->index_dtype, &host.indices, err));
    QW_TRY(fetch(place, table->values, table->n_values, table->dtype, &host.values, err));
    QW_TRY(qw_source_match(&rows, &(qw_match){job->match->target, &host, job->match->places}, pool,
                           err));
    status = send_rows(job, &rows, err);
done:
    qw_source_close(&rows);
    qw_free((void *)host.offsets);
    qw_free((void *)host.indices);
    qw_free((void *)host.values);
    return status;
}

qw_status qw_source_match_anywhere(qw_source *source, const qw_match *match, qw_pool *pool,
                                   qw_table *opened, qw_error *err) {
    qw_status status = QW_OK;
    const qw_table *table = match->table;
    gpu_job job = {match, opened, NULL};
    bool is_plain = true;
    *opened = *table;
    if (!table->place.on_gpu) return qw_source_match(source, match, pool, err);
    *source = (qw_source){0};
    if (table->n_rows) QW_CHECK(qw_match_is_plain(match, &is_plain, err));
    if (!is_plain)
        QW_TRY(table->kind == QW_TABLE_DENSE ? match_dense(&job, err)
                                             : match_sparse(&job, pool, err));
    QW_TRY(qw_source_open(source, opened, pool, err));
    source->gpu_copy = job.copy;
    return QW_OK;
done:
    if (job.copy) qw_gpu_free(table->place.gpu, job.copy);
    return status;
}
