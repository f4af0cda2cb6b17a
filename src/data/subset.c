/* A new Dataset from some rows of another. */
#include <inttypes.h>

#include "base/memory.h"
#include "cluster/cluster.h"
#include "data/fields.h"
#include "data/runs.h"
#include "data/sort.h"
#include "data/store.h"
#include "data/tasks.h"

enum { TASK_ROWS = 8192 };

typedef struct selection {
    const qw_dataset *dataset;
    qw_dataset *subset;
    const int64_t *rows;
    const qw_store *from;
} selection;

/* ---- Bins ----------------------------------------------------------------------------------- */

static inline __attribute__((always_inline)) void
take_items(size_t size, void *to, const void *from, const int64_t *rows, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        memcpy((uint8_t *)to + (size_t)i * size, (const uint8_t *)from + (size_t)rows[i] * size,
               size);
}

static qw_status copy_rows(void *context, int64_t task, int32_t thread, qw_error *err) {
    (void)thread, (void)err;
    const selection *job = context;
    const qw_bins *from = &job->from->bins;
    const qw_store *store = job->subset->stores;
    const qw_bins *to = &store->bins;
    const int64_t first = task * TASK_ROWS;
    const int64_t count = QW_MIN(TASK_ROWS, to->n_rows - first);
    const int64_t *rows = job->rows + first;
    for (int32_t column = 0; column < to->n_columns; column += QW_SLAB_COLUMNS) {
        uint8_t *codes =
            (uint8_t *)to->codes + qw_code_offset(to->n_rows, to->n_columns, column, first);
        const uint8_t *slab = from->codes + column * from->n_rows;
        if (to->n_columns - column >= QW_SLAB_COLUMNS)
            take_items(QW_SLAB_COLUMNS, codes, slab, rows, count);
        else
            take_items(QW_NARROW_SLAB_COLUMNS, codes, slab, rows, count);
    }
    for (int32_t feature = 0; store->raw_values && feature < to->n_features; feature++)
        take_items(sizeof(float), store->raw_values + feature * to->n_rows + first,
                   job->from->raw_values + feature * from->n_rows, rows, count);
    for (int64_t i = 0; to->sparse_offsets && i < count; i++) {
        const int64_t *offsets = to->sparse_offsets + first + i;
        memcpy((int32_t *)to->sparse_cells + offsets[0],
               from->sparse_cells + from->sparse_offsets[rows[i]],
               (size_t)(offsets[1] - offsets[0]) * sizeof(int32_t));
    }
    return QW_OK;
}

static qw_status place_cells(const selection *job, qw_store *store, qw_error *err) {
    const int64_t *given = job->from->bins.sparse_offsets;
    const int64_t n_rows = store->bins.n_rows;
    int64_t n_cells = 0;
    for (int64_t i = 0; given && i < n_rows; i++)
        n_cells += given[job->rows[i] + 1] - given[job->rows[i]];
    QW_CHECK(qw_store_reserve_cells(store, n_cells, err));
    if (n_cells == 0) return QW_OK;
    int64_t *offsets = (int64_t *)store->bins.sparse_offsets;
    offsets[0] = 0;
    for (int64_t i = 0; i < n_rows; i++)
        offsets[i + 1] = offsets[i] + given[job->rows[i] + 1] - given[job->rows[i]];
    return QW_OK;
}

static qw_status take_bins(selection *job, qw_error *err) {
    qw_status status = QW_OK;
    qw_dataset *subset = job->subset;
    const qw_store_shape shape = {QW_CPU, 0, subset->n_rows, subset->params->linear_tree};
    const qw_tasks tasks = {qw_divide_up(subset->n_rows, TASK_ROWS), copy_rows, job,
                            "Copying rows"};
    qw_store *from = NULL;
    qw_pool *pool = NULL;
    QW_CHECK(qw_dataset_host_store(job->dataset, &from, err));
    job->from = from;
    QW_TRY(qw_store_create(subset->binning, shape, &subset->stores, err));
    QW_TRY(place_cells(job, subset->stores, err));
    QW_TRY(qw_pool_create(subset->params->num_threads, &pool, err));
    QW_TRY(qw_tasks_run(pool, tasks, err));
done:
    qw_pool_free(pool);
    qw_store_release(from);
    return status;
}

/* ---- Fields --------------------------------------------------------------------------------- */

/* Neighbours that come from one query form one. Returns how many do; `out` may be NULL. */
static int64_t find_queries(const selection *job, const qw_values *queries, int32_t *out) {
    const int32_t *starts = queries->host;
    int64_t count = 0;
    for (int64_t i = 0, query = -1; i < job->subset->n_rows; i++) {
        const int64_t row = job->rows[i];
        if (query >= 0 && row >= starts[query] && row < starts[query + 1]) continue;
        query = qw_first_at_least(starts, queries->length, row + 1) - 1;
        if (out) out[count] = (int32_t)i;
        count++;
    }
    if (out) out[count] = (int32_t)job->subset->n_rows;
    return count;
}

static qw_status take_values(const selection *job, qw_field field, const qw_values *from,
                             qw_error *err) {
    const int64_t n_rows = job->subset->n_rows;
    const int64_t n_given = job->dataset->n_rows;
    qw_values **to = &job->subset->fields[field];
    if (from->dtype == QW_INT32 && n_rows >= INT32_MAX)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "With %s, a subset can hold at most 2^31 - 2 rows",
                       qw_field_name(field));
    if (field == QW_FIELD_GROUP) {
        QW_CHECK(qw_values_create(field, find_queries(job, from, NULL) + 1, to, err));
        find_queries(job, from, (*to)->host);
        return QW_OK;
    }
    QW_CHECK(qw_values_create(field, from->length / n_given * n_rows, to, err));
    if (field != QW_FIELD_INIT_SCORE)
        take_items(sizeof(float), (*to)->host, from->host, job->rows, n_rows);
    for (int64_t k = 0; field == QW_FIELD_INIT_SCORE && k < from->length / n_given; k++)
        take_items(sizeof(double), (double *)(*to)->host + k * n_rows,
                   (const double *)from->host + k * n_given, job->rows, n_rows);
    return QW_OK;
}

static qw_status take_field(const selection *job, qw_field field, qw_error *err) {
    qw_values *from = NULL;
    qw_status status = qw_dataset_host_values(job->dataset, field, &from, err);
    if (status == QW_OK && from && job->subset->n_rows) status = take_values(job, field, from, err);
    qw_values_free(from);
    return status;
}

/* ---- The whole ------------------------------------------------------------------------------ */

/* In a cluster the chosen rows keep the order that they had among all the ranks' rows. */
static qw_status place_rows(const selection *job, qw_error *err) {
    qw_status status = QW_OK;
    const qw_dataset *dataset = job->dataset;
    const int64_t n_rows = job->subset->n_rows;
    qw_dataset_options options = {.cluster = dataset->cluster, .n_runs = 0};
    if (!dataset->cluster) return qw_dataset_place_rows(job->subset, &options, err);
    for (int64_t i = 1; i < n_rows; i++)
        if (job->rows[i] < job->rows[i - 1])
            return QW_FAIL(err, QW_ERROR_ARGUMENT,
                           "In a cluster, the rows of a subset must ascend");
    qw_row_run *runs = NULL;
    qw_parts parts = {0};
    QW_CHECK(QW_MALLOC(&runs, dataset->n_runs, err));
    for (int64_t i = 0, end = 0, next = 0; i < dataset->n_runs; i++) {
        runs[i] = (qw_row_run){dataset->runs[i].first_row, 0};
        for (end += dataset->runs[i].n_rows; next < n_rows && job->rows[next] < end; next++)
            runs[i].n_rows++;
    }
    QW_TRY(qw_cluster_gather_parts(dataset->cluster, runs, (size_t)dataset->n_runs * sizeof *runs,
                                   &parts, err));
    const size_t n_all = parts.starts[qw_cluster_size(dataset->cluster)] / sizeof *runs;
    qw_runs_number((qw_row_run *)parts.bytes, (int64_t)n_all, runs, dataset->n_runs);
    options.runs = runs;
    options.n_runs = dataset->n_runs;
    QW_TRY(qw_dataset_place_rows(job->subset, &options, err));
done:
    qw_parts_free(&parts);
    qw_free(runs);
    return status;
}

static qw_status fill_subset(selection *job, qw_error *err) {
    const qw_dataset *dataset = job->dataset;
    qw_dataset *subset = job->subset;
    subset->label_index = dataset->label_index;
    subset->binning = qw_binning_retain(dataset->binning);
    subset->has_rows = true;
    QW_CHECK(qw_params_copy(dataset->params, &subset->params, err));
    QW_CHECK(qw_schema_copy(dataset->schema, &subset->schema, err));
    QW_CHECK(place_rows(job, err));
    for (qw_field field = 0; field <= QW_FIELD_POSITION; field++)
        QW_CHECK(take_field(job, field, err));
    return take_bins(job, err);
}

qw_status qw_dataset_subset(const qw_dataset *dataset, const qw_array *rows, qw_dataset **out,
                            qw_error *err) {
    qw_status status = QW_OK;
    int64_t *list = NULL;
    *out = NULL;
    QW_CHECK(qw_dataset_check_ready(dataset, err));
    QW_TRY(qw_array_check(rows, "The rows of a subset", err));
    QW_TRY(qw_array_integers(rows, "rows of a subset", 0, dataset->n_rows - 1, &list, err));
    QW_TRY(qw_dataset_new(out, err));
    (*out)->n_rows = rows->length;
    QW_TRY(fill_subset(&(selection){dataset, *out, list, NULL}, err));
done:
    qw_free(list);
    return qw_dataset_settle(dataset->cluster, status, out, err);
}
