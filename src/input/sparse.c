#include "input/sparse.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/tasks.h"

enum { MAX_PARTS = 64, VALUES_PER_PART = 1 << 16, VALUES_PER_REPORT = 1 << 22 };

qw_sparse qw_sparse_of_table(const qw_table *table) {
    const bool is_csr = table->kind == QW_TABLE_CSR;
    return (qw_sparse){.csr = {.offsets = table->offsets,
                               .indices = table->indices,
                               .values = table->values,
                               .dtype = (int32_t)table->dtype,
                               .has_wide_offsets = table->offset_dtype == QW_INT64,
                               .has_wide_indices = table->index_dtype == QW_INT64},
                       .n_lines = is_csr ? table->n_rows : table->n_columns,
                       .n_indices = is_csr ? table->n_columns : table->n_rows,
                       .n_values = table->n_values};
}

static int32_t count_parts(const qw_sparse *matrix, const qw_pool *pool) {
    const int32_t most = QW_MIN(qw_tasks_threads(pool), MAX_PARTS);
    return (int32_t)QW_MIN(matrix->n_values / VALUES_PER_PART + 1, most);
}

/* ---- Checking ------------------------------------------------------------------------------- */

typedef struct checking {
    const qw_sparse *matrix;
    int32_t n_parts;
    qw_sparse_findings findings[MAX_PARTS];
} checking;

static void check_line(const qw_sparse *matrix, int64_t line, qw_sparse_findings *findings) {
    const int64_t start = qw_csr_start(&matrix->csr, line);
    const int64_t end = qw_csr_start(&matrix->csr, line + 1);
    if (!qw_line_is_sound(start, end, matrix->n_values)) {
        findings->bad_line = line;
        return;
    }
    findings->longest = QW_MAX(findings->longest, end - start);
    for (int64_t at = start; at < end; at++)
        if (!qw_index_is_sound(&matrix->csr, at, matrix->n_indices))
            findings->bad_value = QW_MIN(findings->bad_value, at);
}

static qw_status check_part(void *context, int64_t part, int32_t thread, qw_error *err) {
    (void)thread, (void)err;
    checking *job = context;
    const qw_sparse matrix = *job->matrix;
    qw_sparse_findings findings = {QW_NOWHERE, QW_NOWHERE, 0};
    const int64_t end = qw_part_start(matrix.n_lines, part + 1, job->n_parts);
    for (int64_t line = qw_part_start(matrix.n_lines, part, job->n_parts);
         line < end && findings.bad_line == QW_NOWHERE; line++)
        check_line(&matrix, line, &findings);
    job->findings[part] = findings;
    return QW_OK;
}

qw_status qw_sparse_judge(const qw_sparse *matrix, const qw_sparse_findings *findings,
                          qw_error *err) {
    if (findings->bad_line != QW_NOWHERE)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "The sparse matrix's offsets must ascend from 0 to at most its %" PRId64
                       " stored values, but offsets %" PRId64 " and %" PRId64 " do not",
                       matrix->n_values, findings->bad_line, findings->bad_line + 1);
    if (findings->bad_value != QW_NOWHERE)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Stored value %" PRId64 " of the sparse matrix has an index outside "
                       "[0, %" PRId64 ")",
                       findings->bad_value, matrix->n_indices);
    return QW_OK;
}

qw_status qw_sparse_check(const qw_sparse *matrix, qw_pool *pool, int64_t *longest, qw_error *err) {
    checking job;
    job.matrix = matrix;
    job.n_parts = count_parts(matrix, pool);
    QW_CHECK(qw_tasks_run(pool, (qw_tasks){job.n_parts, check_part, &job, NULL}, err));
    *longest = 0;
    for (int32_t part = 0; part < job.n_parts; part++) {
        QW_CHECK(qw_sparse_judge(matrix, &job.findings[part], err));
        *longest = QW_MAX(*longest, job.findings[part].longest);
    }
    return QW_OK;
}

/* ---- Transposing ---------------------------------------------------------------------------- */

/* A task reads all the indices and keeps a range of them, so it needs no counters of its own, and
 * its scattered writes stay close together. */
typedef struct transposing {
    const qw_sparse *matrix;
    int32_t n_parts;
    int64_t *next; /* for each line of the result: its length, then where its next value goes */
    int32_t *indices;
    uint8_t *values;
    int64_t first; /* the stored values that are being read */
    int64_t end;
    int64_t first_line; /* that holds the first */
} transposing;

static void copy_value(uint8_t *to, const uint8_t *from, int32_t size_bytes) {
    switch (size_bytes) {
    case 8: memcpy(to, from, 8); break;
    case 4: memcpy(to, from, 4); break;
    case 2: memcpy(to, from, 2); break;
    default: *to = *from;
    }
}

static qw_status count_part(void *context, int64_t part, int32_t thread, qw_error *err) {
    (void)thread, (void)err;
    const transposing job = *(transposing *)context;
    const qw_sparse matrix = *job.matrix;
    const int64_t low = qw_part_start(matrix.n_indices, part, job.n_parts);
    const int64_t width = qw_part_start(matrix.n_indices, part + 1, job.n_parts) - low;
    for (int64_t at = job.first; at < job.end; at++) {
        const int64_t index = qw_load_index(matrix.csr.indices, matrix.csr.has_wide_indices, at);
        if ((uint64_t)(index - low) < (uint64_t)width) job.next[index]++;
    }
    return QW_OK;
}

static qw_status move_part(void *context, int64_t part, int32_t thread, qw_error *err) {
    (void)thread, (void)err;
    const transposing job = *(transposing *)context;
    const qw_sparse matrix = *job.matrix;
    const uint8_t *values = matrix.csr.values;
    const int32_t size = qw_type_size(matrix.csr.dtype);
    const int64_t low = qw_part_start(matrix.n_indices, part, job.n_parts);
    const int64_t width = qw_part_start(matrix.n_indices, part + 1, job.n_parts) - low;
    for (int64_t line = job.first_line, at = job.first; at < job.end; line++) {
        const int64_t line_end = qw_csr_start(&matrix.csr, line + 1);
        for (const int64_t end = QW_MIN(line_end, job.end); at < end; at++) {
            const int64_t index =
                qw_load_index(matrix.csr.indices, matrix.csr.has_wide_indices, at);
            if ((uint64_t)(index - low) >= (uint64_t)width) continue;
            const int64_t to = job.next[index]++;
            job.indices[to] = (int32_t)line;
            if (values) copy_value(job.values + to * size, values + at * size, size);
        }
    }
    return QW_OK;
}

static qw_status read_all(transposing *job, qw_work_fn *work, qw_pool *pool, qw_error *err) {
    const qw_csr *csr = &job->matrix->csr;
    const int64_t start = qw_csr_start(csr, 0);
    const int64_t end = qw_csr_start(csr, job->matrix->n_lines);
    job->first_line = 0;
    for (job->first = start; job->first < end; job->first = job->end) {
        job->end = QW_MIN(job->first + VALUES_PER_REPORT, end);
        while (qw_csr_start(csr, job->first_line + 1) <= job->first) job->first_line++;
        if (job->first > start)
            QW_CHECK(qw_progress("Transposing", job->first - start, end - start, err));
        QW_CHECK(qw_tasks_run(pool, (qw_tasks){job->n_parts, work, job, NULL}, err));
    }
    return QW_OK;
}

qw_status qw_sparse_transpose(const qw_sparse *matrix, qw_pool *pool, qw_csr *out, void **memory,
                              qw_error *err) {
    const qw_csr *csr = &matrix->csr;
    const size_t n_values = (size_t)(qw_csr_start(csr, matrix->n_lines) - qw_csr_start(csr, 0));
    const size_t value_bytes = csr->values ? (size_t)qw_type_size(csr->dtype) : 0;
    size_t offsets_bytes = 0;
    size_t size_bytes = 0;
    *memory = NULL;
    QW_CHECK(qw_size_mul((size_t)matrix->n_indices + 1, sizeof(int64_t), &offsets_bytes, err));
    QW_CHECK(qw_size_mul(n_values + 1, sizeof(int32_t) + value_bytes, &size_bytes, err));
    QW_CHECK(qw_size_add(size_bytes, offsets_bytes, &size_bytes, err));
    QW_CHECK(qw_alloc_aligned(memory, size_bytes, 1, err));
    int64_t *offsets = *memory;
    transposing job = {.matrix = matrix, .n_parts = count_parts(matrix, pool), .next = offsets + 1};
    job.indices = (int32_t *)(job.next + matrix->n_indices);
    job.values = (uint8_t *)(job.indices + n_values + n_values % 2);
    memset(offsets, 0, offsets_bytes);
    QW_CHECK(read_all(&job, count_part, pool, err));
    for (int64_t line = 0, start = 0; line < matrix->n_indices; line++) {
        const int64_t length = job.next[line];
        job.next[line] = start;
        start += length;
    }
    QW_CHECK(read_all(&job, move_part, pool, err));
    *out = (qw_csr){offsets, job.indices, job.values, csr->dtype, true, false};
    return QW_OK;
}
