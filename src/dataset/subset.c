/* A new Dataset from some rows of another. */
#include <inttypes.h>

#include "backend/steps.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/sort.h"
#include "cluster/cluster.h"
#include "dataset/base_scores.h"
#include "dataset/fields.h"
#include "dataset/runs.h"
#include "dataset/store.h"
#include "model/model.h"
#include "steps/array.h"

enum { STEP_ROWS = 1 << 22 }; /* between two reports of progress */

/* Whatever lies on a GPU is copied there. */
typedef struct selection {
    const qw_dataset *dataset;
    qw_dataset *subset;
    const int64_t *rows;
    qw_backend *worker;
    const int64_t *worker_rows; /* the same, in its memory */
    int64_t n_copied;           /* words */
    int64_t n_words;
} selection;

/* Waits for the worker, after which what it wrote may be freed or used. */
static void dismiss(selection *job) {
    if (job->worker && job->worker->gpu != QW_CPU) QW_DEVICE_FREE(job->worker, job->worker_rows);
    qw_backend_free(job->worker);
    job->worker = NULL;
    job->worker_rows = NULL;
}

static qw_status work_on(selection *job, int32_t gpu, qw_error *err) {
    const qw_params *params = job->subset->params;
    if (job->worker_rows && job->worker->gpu == gpu) return QW_OK;
    dismiss(job);
    QW_CHECK(qw_backend_create(gpu, params->num_threads, params->verbosity, &job->worker, err));
    if (gpu != QW_CPU)
        return QW_DEVICE_DUPLICATE(job->worker, &job->worker_rows, job->rows, job->subset->n_rows,
                                   err);
    job->worker_rows = job->rows;
    return QW_OK;
}

static qw_row_block rows_from(const selection *job, int64_t first) {
    return (qw_row_block){0, (int32_t)QW_MIN(STEP_ROWS, job->subset->n_rows - first),
                          job->worker_rows + first};
}

static qw_status take_rows(selection *job, const void *from, int32_t row_bytes, void *to,
                           qw_error *err) {
    const int32_t row_words = row_bytes / (int32_t)sizeof(uint32_t);
    for (int64_t first = 0; first < job->subset->n_rows; first += STEP_ROWS) {
        const qw_row_block rows = rows_from(job, first);
        const qw_pick_args args = {from, rows.list, (uint32_t *)to + first * row_words, row_words};
        QW_CHECK(
            qw_progress("Copying rows", QW_MIN(job->n_copied, job->n_words), job->n_words, err));
        QW_CHECK(qw_steps_run(job->worker, QW_STEP(qw_pick_row, &args, rows.count), err));
        job->n_copied += (int64_t)rows.count * row_words;
    }
    return QW_OK;
}

/* ---- Bins ----------------------------------------------------------------------------------- */

/* Counts the rows' sparse cells, and copies them if `to` has room for them by now. */
static qw_status take_cells(const selection *job, const qw_bins *from, const qw_bins *to,
                            int64_t *n_cells, qw_error *err) {
    qw_status status = QW_OK;
    const qw_csr cells = {from->sparse_offsets, from->sparse_cells, .has_wide_offsets = true};
    *n_cells = 0;
    for (int64_t first = 0; status == QW_OK && first < to->n_rows; first += STEP_ROWS) {
        qw_take_sparse_args args = {.from = {cells, rows_from(job, first), NULL},
                                    .first = *n_cells,
                                    .indices = (int32_t *)to->sparse_cells};
        int64_t count = 0;
        status = qw_progress("Copying rows", job->n_copied, job->n_words, err);
        if (status == QW_OK) status = qw_rows_measure(job->worker, &args.from, 0, &count, err);
        if (status == QW_OK && to->sparse_offsets) {
            args.offsets = (int64_t *)to->sparse_offsets + first;
            status = qw_steps_run(job->worker,
                                  QW_STEP(qw_take_sparse, &args, args.from.rows.count + 1), err);
        }
        QW_DEVICE_FREE(job->worker, args.from.starts);
        *n_cells += count;
    }
    return status;
}

static qw_status copy_store(selection *job, const qw_store *from, qw_store *to, qw_error *err) {
    const int64_t n_given = from->bins.n_rows;
    const int64_t n_rows = to->bins.n_rows;
    const int32_t n_columns = to->bins.n_columns;
    const int32_t n_raw = to->raw_values ? to->bins.n_features : 0;
    job->n_copied = 0;
    job->n_words = n_rows * (n_columns / 4 + n_raw);
    for (int32_t column = 0; column < n_columns; column += QW_SLAB_COLUMNS)
        QW_CHECK(take_rows(job, from->bins.codes + column * n_given,
                           qw_slab_width(n_columns, column / QW_SLAB_COLUMNS),
                           (uint8_t *)to->bins.codes + column * n_rows, err));
    for (int32_t feature = 0; feature < n_raw; feature++)
        QW_CHECK(take_rows(job, from->raw_values + feature * n_given, sizeof(float),
                           to->raw_values + feature * n_rows, err));
    int64_t n_cells = 0;
    if (from->n_sparse_cells) QW_CHECK(take_cells(job, &from->bins, &to->bins, &n_cells, err));
    QW_CHECK(qw_store_reserve_cells(to, n_cells, err));
    if (n_cells) QW_CHECK(take_cells(job, &from->bins, &to->bins, &n_cells, err));
    return job->worker->memory->wait(job->worker, err);
}

/* Takes over the reference to `from`. */
static qw_status take_store(selection *job, qw_store *from, qw_error *err) {
    qw_status status = QW_OK;
    qw_dataset *subset = job->subset;
    const qw_store_shape shape = {from->backend->gpu, 0, subset->n_rows,
                                  subset->params->linear_tree};
    qw_store *to = NULL;
    QW_TRY(work_on(job, shape.gpu, err));
    QW_TRY(qw_store_create(subset->binning, shape, &to, err));
    QW_TRY(copy_store(job, from, to, err));
    subset->stores = qw_store_retain(to);
done:
    if (status != QW_OK) dismiss(job);
    qw_store_release(to);
    qw_store_release(from);
    return status;
}

static qw_status take_bins(selection *job, qw_error *err) {
    qw_store *from = job->subset->n_rows ? qw_dataset_gpu_store(job->dataset) : NULL;
    if (from) {
        const qw_status status = take_store(job, from, err);
        if (status != QW_ERROR_MEMORY) return status;
    }
    QW_CHECK(qw_dataset_host_store(job->dataset, &from, err));
    return take_store(job, from, err);
}

/* ---- Fields --------------------------------------------------------------------------------- */

/* Neighbours that come from one query form one. Returns how many do; `out` may be NULL. */
static int64_t find_queries(const selection *job, const qw_field_values *queries, int32_t *out) {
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

static qw_status take_columns(selection *job, const qw_field_values *from, qw_field_values **to,
                              qw_error *err) {
    const int64_t n_rows = job->subset->n_rows;
    const int64_t n_given = job->dataset->n_rows;
    const int32_t size = qw_type_size((int32_t)from->dtype);
    const int64_t n_columns = from->length / n_given;
    QW_CHECK(work_on(job, qw_field_values_gpu(from), err));
    QW_CHECK(qw_field_values_create(from->dtype, n_columns * n_rows, job->worker->gpu, to, err));
    for (int64_t k = 0; k < n_columns; k++)
        QW_CHECK(take_rows(job, (const uint8_t *)qw_field_values_data(from) + k * n_given * size,
                           size, (uint8_t *)qw_field_values_data(*to) + k * n_rows * size, err));
    return job->worker->memory->wait(job->worker, err);
}

static qw_status take_values(selection *job, qw_field field, const qw_field_values *from,
                             qw_error *err) {
    qw_field_values **to = &job->subset->fields[field];
    if (from->dtype == QW_INT32 && job->subset->n_rows >= INT32_MAX)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "With %s, a subset can hold at most 2^31 - 2 rows",
                       qw_field_name(field));
    if (field != QW_FIELD_GROUP) {
        QW_CHECK(take_columns(job, from, to, err));
        return field == QW_FIELD_LABEL ? qw_dataset_round_labels(job->subset, err) : QW_OK;
    }
    QW_CHECK(
        qw_field_values_create(from->dtype, find_queries(job, from, NULL) + 1, QW_CPU, to, err));
    find_queries(job, from, (*to)->host);
    return QW_OK;
}

static qw_status take_field(selection *job, qw_field field, qw_error *err) {
    qw_field_values *from = qw_dataset_values(job->dataset, field);
    const qw_status status = from && job->subset->n_rows
                                 ? take_values(job, field, qw_field_values_given(from), err)
                                 : QW_OK;
    if (status != QW_OK) dismiss(job);
    qw_field_values_free(from);
    return status;
}

static qw_status take_base_scores(selection *job, qw_error *err) {
    qw_status status = QW_OK;
    qw_base_scores from = qw_dataset_base_scores(job->dataset);
    qw_base_scores to = {0};
    if (job->subset->n_rows && from.scores && from.n_scored == job->dataset->n_rows) {
        to =
            (qw_base_scores){.model = qw_model_retain(from.model), .n_scored = job->subset->n_rows};
        QW_TRY(take_columns(job, from.scores, &to.scores, err));
        if (from.init_scores) QW_TRY(take_columns(job, from.init_scores, &to.init_scores, err));
    }
    qw_dataset_swap_base_scores(job->subset, &to);
done:
    if (status != QW_OK) dismiss(job);
    qw_base_scores_free(&to);
    qw_base_scores_free(&from);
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
    QW_CHECK(take_base_scores(job, err));
    return take_bins(job, err);
}

static qw_status list_rows(const qw_dataset *dataset, const qw_array *rows, int64_t **out,
                           qw_error *err) {
    QW_CHECK(qw_array_check(rows, "The rows of a subset", err));
    return qw_array_integers(rows, "rows of a subset", 0, dataset->n_rows - 1, out, err);
}

qw_status qw_dataset_subset(const qw_dataset *dataset, const qw_array *rows, qw_dataset **out,
                            qw_error *err) {
    qw_status status = QW_OK;
    int64_t *list = NULL;
    *out = NULL;
    QW_CHECK(qw_dataset_check_ready(dataset, err));
    QW_TRY(list_rows(dataset, rows, &list, err));
    QW_TRY(qw_dataset_new(out, err));
    (*out)->n_rows = rows->length;
    selection job = {.dataset = dataset, .subset = *out, .rows = list};
    status = fill_subset(&job, err);
    dismiss(&job);
    if (status != QW_OK || dataset->cluster) goto done;
    for (int64_t i = 0; i < rows->length; i++) list[i] = qw_dataset_source_row(dataset, list[i]);
    (*out)->source_rows = list;
    list = NULL;
done:
    qw_free(list);
    return qw_dataset_settle(dataset->cluster, status, out, err);
}

qw_status qw_dataset_inherit_base_scores(qw_dataset *subset, const qw_dataset *parent,
                                         const qw_array *rows, qw_error *err) {
    int64_t *list = NULL;
    if (rows->length != subset->n_rows)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "%" PRId64 " rows are listed, but the subset has %" PRId64, rows->length,
                       subset->n_rows);
    QW_CHECK(list_rows(parent, rows, &list, err));
    selection job = {.dataset = parent, .subset = subset, .rows = list};
    const qw_status status = take_base_scores(&job, err);
    dismiss(&job);
    qw_free(list);
    return status;
}
