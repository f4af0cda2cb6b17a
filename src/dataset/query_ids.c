/* From a query id for each row to the sizes of the queries. */
#include <inttypes.h>

#include "base/memory.h"
#include "input/table.h"
#include "math/bits.h"
#include "math/values.h"

/* A run of rows with one id. */
typedef struct query_run {
    uint64_t id;
    int64_t first_row;
} query_run;

/* 64-bit integers do not pass through a double, which would merge neighbours. */
static uint64_t id_of(const qw_array *ids, int64_t row) {
    if (ids->dtype == QW_INT64 || ids->dtype == QW_UINT64)
        return ((const uint64_t *)ids->data)[row];
    return qw_double_bits(qw_load_item(ids->data, (int32_t)ids->dtype, row) + 0.0);
}

static bool starts_run(const qw_array *ids, int64_t row) {
    return row == 0 || id_of(ids, row) != id_of(ids, row - 1);
}

static qw_status count_runs(const qw_array *ids, int64_t *out, qw_error *err) {
    for (int64_t row = 0; row < ids->length; row++) {
        if (isnan(qw_load_item(ids->data, (int32_t)ids->dtype, row)))
            return QW_FAIL(err, QW_ERROR_ARGUMENT, "The query id of row %" PRId64 " is missing",
                           row);
        *out += starts_run(ids, row);
    }
    return QW_OK;
}

/* `seen` is a hash table of 2^bits runs, whose rows count from 1 so that 0 marks a free slot. */
static qw_status add_run(query_run *seen, int32_t bits, query_run run, qw_error *err) {
    const uint64_t mask = ((uint64_t)1 << bits) - 1;
    uint64_t slot = (run.id ^ run.id >> 32) * 0x9E3779B97F4A7C15U >> (64 - bits);
    while (seen[slot].first_row && seen[slot].id != run.id) slot = (slot + 1) & mask;
    if (seen[slot].first_row)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "The rows of a query must be together, but row %" PRId64
                       " has the query id of row %" PRId64
                       ", with other queries between them. Sort the rows by query id",
                       run.first_row, seen[slot].first_row - 1);
    seen[slot] = (query_run){run.id, run.first_row + 1};
    return QW_OK;
}

qw_status qw_query_sizes(const qw_array *ids, double **out, int64_t *count, qw_error *err) {
    qw_status status = QW_OK;
    query_run *seen = NULL;
    int64_t n_runs = 0;
    if (!out || !count) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The place for the sizes is NULL");
    *out = NULL;
    *count = 0;
    QW_CHECK(qw_array_check(ids, "query ids", err));
    if (ids->place.on_gpu)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Query ids must be in host memory");
    QW_CHECK(count_runs(ids, &n_runs, err));
    int32_t bits = 1;
    while ((int64_t)1 << bits < 2 * n_runs) bits++;
    QW_TRY(QW_CALLOC(&seen, (int64_t)1 << bits, err));
    QW_TRY(QW_CALLOC(out, n_runs, err));
    for (int64_t row = 0, query = -1; row < ids->length; row++) {
        if (starts_run(ids, row)) {
            QW_TRY(add_run(seen, bits, (query_run){id_of(ids, row), row}, err));
            query++;
        }
        (*out)[query]++;
    }
    *count = n_runs;
done:
    qw_free(seen);
    if (status != QW_OK) {
        qw_free(*out);
        *out = NULL;
    }
    return status;
}
