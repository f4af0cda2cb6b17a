#include "dataset/share.h"

#include <inttypes.h>

#include "backend/steps.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/tasks.h"
#include "dataset/fields.h"
#include "dataset/label_columns.h"
#include "dataset/positions.h"
#include "dataset/recode.h"
#include "dataset/rounding.h"
#include "dataset/runs.h"
#include "dataset/store.h"
#include "steps/input.h"

enum { MAX_OWNED = 7 };

typedef struct holding {
    qw_share share; /* first, so that the two convert */
    qw_share plain; /* these two are set once it is encoded */
    qw_share recoded;
    qw_store *store;
    qw_field_values *fields[QW_N_FIELDS];
    int64_t widths[QW_N_FIELDS]; /* values for each row, alike on all ranks; 1 for queries */
    qw_label_columns label_columns;
    int64_t first_query;
    bool speaks;            /* whether it is the part that tells other processes of the Dataset */
    void *owned[MAX_OWNED]; /* in the back end's memory */
    int32_t n_owned;
} holding;

void qw_share_free(qw_share *share) {
    if (!share) return;
    holding *self = (holding *)share;
    /* The store's memory belongs to another back end, which cannot know of our queued work. */
    (void)share->backend->memory->wait(share->backend, NULL);
    qw_recoded_free(&self->recoded);
    while (self->n_owned > 0) QW_DEVICE_FREE(share->backend, self->owned[--self->n_owned]);
    qw_label_columns_release(share, &self->label_columns);
    for (int32_t field = 0; field < QW_N_FIELDS; field++) qw_field_values_free(self->fields[field]);
    qw_store_release(self->store);
    qw_dataset_free(share->dataset);
    qw_free(self);
}

/* `out` is the address of a pointer of any type. `host` may be NULL, to leave it unwritten. */
static qw_status own(holding *self, void *out, const void *host, size_t size_bytes, qw_error *err) {
    qw_backend *backend = self->share.backend;
    void **memory = &self->owned[self->n_owned];
    QW_CHECK(qw_backend_alloc(backend, memory, size_bytes, 1, err));
    self->n_owned++;
    memcpy(out, memory, sizeof *memory);
    return host ? backend->memory->upload(backend, *memory, host, size_bytes, err) : QW_OK;
}

/* ---- Exchanges ------------------------------------------------------------------------------ */

/* The parts of one process have the same Dataset, so only processes need to hear of each other. */
static qw_ranks *peers_of(const holding *self) {
    return self->share.dataset->cluster ? self->share.ranks : NULL;
}

/* Joins every process's items, which are the caller's. */
static qw_status gather_items(const holding *self, const void *items, int64_t *count,
                              size_t item_bytes, void *out, qw_error *err) {
    qw_status status = QW_OK;
    qw_ranks *peers = peers_of(self);
    const int32_t n_ranks = qw_ranks_size(peers);
    const int64_t n_own = self->speaks || !peers ? *count : 0;
    int64_t *counts = NULL;
    uint8_t *padded = NULL;
    uint8_t *all = NULL;
    QW_TRY(QW_MALLOC(&counts, n_ranks, err));
    QW_TRY(qw_ranks_gather_host(peers, &n_own, sizeof n_own, counts, err));
    size_t block_bytes = 0;
    for (int32_t rank = 0; rank < n_ranks; rank++)
        block_bytes = QW_MAX(block_bytes, (size_t)counts[rank] * item_bytes);
    QW_TRY(QW_CALLOC(&padded, block_bytes, err));
    QW_TRY(qw_alloc(&all, (size_t)n_ranks, block_bytes, false, err));
    if (items && n_own) memcpy(padded, items, (size_t)n_own * item_bytes);
    QW_TRY(qw_ranks_gather_host(peers, padded, block_bytes, all, err));
    *count = 0;
    for (int32_t rank = 0; rank < n_ranks; *count += counts[rank++])
        memmove(all + (size_t)*count * item_bytes, all + (size_t)rank * block_bytes,
                (size_t)counts[rank] * item_bytes);
done:
    memcpy(out, &all, sizeof all);
    qw_free(padded);
    qw_free(counts);
    return status;
}

/* A process without rows has no fields, and goes by the others. */
static qw_status agree_on_fields(holding *self, qw_error *err) {
    qw_status status = QW_OK;
    const int64_t n_rows = self->share.dataset->n_rows;
    for (int32_t field = 0; n_rows && field < QW_N_FIELDS; field++)
        if (self->fields[field])
            self->widths[field] =
                field == QW_FIELD_GROUP ? 1 : self->fields[field]->length / n_rows;
    int64_t count = n_rows > 0;
    int64_t *all = NULL;
    QW_TRY(gather_items(self, self->widths, &count, sizeof self->widths, &all, err));
    if (count) memcpy(self->widths, all, sizeof self->widths);
    for (int64_t i = 0; i < count * QW_N_FIELDS; i++)
        if (all[i] != self->widths[i % QW_N_FIELDS])
            QW_TRY(QW_FAIL(err, QW_ERROR_ARGUMENT,
                           "The ranks differ in whether they have %s, or in how many a row",
                           qw_field_name((qw_field)(i % QW_N_FIELDS))));
done:
    qw_free(all);
    return status;
}

/* ---- Rows and queries ----------------------------------------------------------------------- */

/* The first query that starts at or after `row`. Empty ones at the very end belong to the rows. */
static int64_t query_at(const holding *self, int64_t row) {
    const qw_field_values *queries = self->fields[QW_FIELD_GROUP];
    if (row == self->share.dataset->n_rows) return queries->length - 1;
    return qw_first_at_least(queries->host, queries->length, row);
}

static qw_status cut(holding *self, int32_t part, int32_t n_parts, qw_error *err) {
    qw_share *share = &self->share;
    int64_t first = qw_part_start(share->dataset->n_rows, part, n_parts);
    int64_t end = qw_part_start(share->dataset->n_rows, part + 1, n_parts);
    if (self->fields[QW_FIELD_GROUP] && share->dataset->n_rows) {
        const int32_t *starts = self->fields[QW_FIELD_GROUP]->host;
        self->first_query = query_at(self, first);
        share->n_queries = query_at(self, end) - self->first_query;
        first = starts[self->first_query];
        end = starts[self->first_query + share->n_queries];
    }
    share->first_row = first;
    share->n_rows = end - first;
    if (share->n_rows <= INT32_MAX) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "One device takes at most 2^31 - 1 rows, not %" PRId64
                   "; use more GPUs or processes",
                   share->n_rows);
}

/* The map of some of the Dataset's rows or queries, whose runs are given. */
static qw_status make_map(holding *self, const qw_row_run *runs, qw_row_run items, qw_run_map *out,
                          qw_error *err) {
    const int32_t n_runs = self->share.dataset->n_runs;
    qw_run_start *starts = NULL;
    QW_CHECK(QW_CALLOC(&starts, n_runs + 1, err));
    int32_t count = 0;
    for (int64_t i = 0, local = -items.first_row; i < n_runs; local += runs[i++].n_rows) {
        const int64_t first = QW_MAX(local, 0);
        if (first < QW_MIN(local + runs[i].n_rows, items.n_rows))
            starts[count++] = (qw_run_start){first, runs[i].first_row + first - local};
    }
    out->n_runs = QW_MAX(count, 1);
    const qw_status status =
        own(self, &out->starts, starts, (size_t)out->n_runs * sizeof *starts, err);
    qw_free(starts);
    return status;
}

static qw_status count_run_queries(const holding *self, qw_row_run *out, qw_error *err) {
    const qw_dataset *dataset = self->share.dataset;
    for (int64_t i = 0, row = 0; i < dataset->n_runs; row += dataset->runs[i++].n_rows) {
        const int64_t first = query_at(self, row);
        if (((const int32_t *)self->fields[QW_FIELD_GROUP]->host)[first] != row)
            return QW_FAIL(err, QW_ERROR_ARGUMENT,
                           "A query spans two runs of rows, at row %" PRId64
                           "; its rows must be consecutive",
                           row);
        out[i] = (qw_row_run){dataset->runs[i].first_row,
                              query_at(self, row + dataset->runs[i].n_rows) - first};
    }
    return QW_OK;
}

static qw_status place_queries(holding *self, qw_error *err) {
    qw_status status = QW_OK;
    qw_share *share = &self->share;
    int64_t n_all = share->dataset->n_runs;
    qw_row_run *runs = NULL;
    qw_row_run *all = NULL;
    int32_t *starts = NULL;
    QW_TRY(QW_MALLOC(&runs, n_all, err));
    QW_TRY(count_run_queries(self, runs, err));
    QW_TRY(gather_items(self, runs, &n_all, sizeof *runs, &all, err));
    share->n_global_queries = qw_runs_number(all, n_all, runs, share->dataset->n_runs);
    QW_TRY(make_map(self, runs, (qw_row_run){self->first_query, share->n_queries},
                    &share->global_queries, err));
    QW_TRY(QW_CALLOC(&starts, share->n_queries + 1, err));
    for (int64_t i = 1; i <= share->n_queries; i++)
        starts[i] = ((const int32_t *)self->fields[QW_FIELD_GROUP]->host)[self->first_query + i] -
                    (int32_t)share->first_row;
    QW_TRY(own(self, &share->query_starts, starts, (size_t)(share->n_queries + 1) * sizeof *starts,
               err));
done:
    qw_free(starts);
    qw_free(all);
    qw_free(runs);
    return status;
}

/* ---- Fields --------------------------------------------------------------------------------- */

qw_status qw_share_copy_rows(const qw_share *share, qw_field_values *values, int64_t n_classes,
                             void *out, qw_error *err) {
    for (int64_t k = 0; share->n_rows && k < n_classes; k++) {
        const qw_row_run rows = {k * share->dataset->n_rows + share->first_row, share->n_rows};
        void *to = (uint8_t *)out + k * share->n_rows * qw_type_size((int32_t)values->dtype);
        QW_CHECK(qw_field_values_copy(share->dataset, values, rows, share->backend, to, err));
    }
    return QW_OK;
}

/* Positions are numbered in ascending order, over all processes. */
static qw_status place_positions(holding *self, qw_error *err) {
    qw_status status = QW_OK;
    qw_share *share = &self->share;
    int32_t *distinct = NULL;
    int32_t *all = NULL;
    int32_t *numbers = NULL;
    int64_t count = 0;
    QW_TRY(
        qw_positions_list(share->dataset, self->fields[QW_FIELD_POSITION], &count, &distinct, err));
    QW_TRY(gather_items(self, distinct, &count, sizeof *distinct, &all, err));
    qw_free(distinct);
    QW_TRY(qw_distinct_positions(all, &count, &distinct, err));
    share->n_positions = (int32_t)count;
    QW_TRY(own(self, &numbers, NULL, (size_t)share->n_rows * sizeof *numbers, err));
    share->positions = numbers;
    QW_TRY(qw_share_copy_rows(share, self->fields[QW_FIELD_POSITION], 1, numbers, err));
    QW_TRY(qw_positions_number(share->backend, distinct, share->n_positions, numbers, share->n_rows,
                               err));
done:
    qw_free(all);
    qw_free(distinct);
    return status;
}

/* `out` is the address of a pointer to items of this size. `values` is NULL if there are no rows.
 */
static qw_status place_values(holding *self, qw_field_values *values, int64_t n_columns,
                              size_t item_bytes, void *out, qw_error *err) {
    const qw_share *share = &self->share;
    const bool are_adjacent = n_columns == 1 || share->n_rows == share->dataset->n_rows;
    uint8_t *placed = NULL;
    if (values && share->backend->gpu == QW_CPU && are_adjacent) {
        QW_CHECK(qw_field_values_to_host(share->dataset, values, err));
        placed = (uint8_t *)values->host + (size_t)share->first_row * item_bytes;
    } else {
        QW_CHECK(own(self, &placed, NULL, (size_t)(share->n_rows * n_columns) * item_bytes, err));
        if (values) QW_CHECK(qw_share_copy_rows(share, values, n_columns, placed, err));
    }
    memcpy(out, &placed, sizeof placed);
    return QW_OK;
}

/* Fills in whether float32 would blur each column of the labels. */
static qw_status find_blurred(const holding *self, bool *out, qw_error *err) {
    const qw_field_values *labels = self->fields[QW_FIELD_LABEL];
    const int32_t n_columns = self->share.n_label_columns;
    int64_t count = labels ? n_columns : 0;
    qw_rounding *all = NULL;
    const qw_status status =
        gather_items(self, labels ? labels->roundings : NULL, &count, sizeof *all, &all, err);
    for (int64_t i = 0; status == QW_OK && i < count; i++) {
        const int64_t column = i % n_columns;
        if (i != column) all[column] = qw_rounding_merge(all[column], all[i]);
        out[column] = qw_rounding_blurs(all[column]);
    }
    qw_free(all);
    return status;
}

static qw_status place_precise_labels(holding *self, qw_error *err) {
    qw_share *share = &self->share;
    const qw_field_values *labels = self->fields[QW_FIELD_LABEL];
    if (labels && labels->precise)
        return place_values(self, labels->precise, share->n_label_columns, sizeof(double),
                            &share->precise_labels, err);

    /* Only other processes' labels are blurred. */
    const int64_t count = share->n_rows * share->n_label_columns;
    QW_CHECK(own(self, &share->precise_labels, NULL, (size_t)count * sizeof(double), err));
    const qw_convert_args args = {share->labels, (double *)share->precise_labels, QW_FLOAT32};
    int64_t n_moved = 0;
    return qw_steps_total(share->backend, QW_STEP(qw_widen_label, &args, count), &n_moved, 1, err);
}

/* Comes last, since the share of a column is a copy of this one. */
static qw_status place_labels(holding *self, qw_error *err) {
    qw_status status = QW_OK;
    qw_share *share = &self->share;
    const int32_t n_columns = share->n_label_columns;
    bool *are_blurred = NULL;
    QW_CHECK(QW_CALLOC(&are_blurred, n_columns, err));
    QW_TRY(find_blurred(self, are_blurred, err));
    QW_TRY(place_values(self, self->fields[QW_FIELD_LABEL], n_columns, sizeof(float),
                        &share->labels, err));
    if (memchr(are_blurred, true, (size_t)n_columns)) QW_TRY(place_precise_labels(self, err));
    if (n_columns > 1) QW_TRY(qw_label_columns_make(share, are_blurred, &self->label_columns, err));
done:
    qw_free(are_blurred);
    return status;
}

/* ---- Shares --------------------------------------------------------------------------------- */

static qw_status fill(holding *self, int32_t part, int32_t n_parts, qw_error *err) {
    qw_share *share = &self->share;
    qw_dataset *dataset = share->dataset;
    share->version = dataset->version;
    for (qw_field field = 0; field <= QW_FIELD_POSITION; field++)
        self->fields[field] = qw_dataset_values(dataset, field);
    QW_CHECK(agree_on_fields(self, err));
    QW_CHECK(cut(self, part, n_parts, err));
    const qw_row_run rows = {share->first_row, share->n_rows};
    QW_CHECK(qw_dataset_store(dataset, rows, share->backend, &self->store, err));
    const qw_binning *binning = self->store->binning;
    share->n_global_rows = dataset->n_global_rows;
    share->n_input_columns = binning->n_inputs;
    share->n_init_classes = self->widths[QW_FIELD_INIT_SCORE];
    share->n_label_columns = (int32_t)self->widths[QW_FIELD_LABEL];
    share->binning = binning;
    share->features = binning->features;
    share->columns = binning->columns;
    share->bins = self->store->bins;
    share->raw_values = self->store->raw_values;
    QW_CHECK(make_map(self, dataset->runs, rows, &share->global_rows, err));
    if (self->widths[QW_FIELD_WEIGHT])
        QW_CHECK(place_values(self, self->fields[QW_FIELD_WEIGHT], 1, sizeof(float),
                              &share->weights, err));
    if (self->widths[QW_FIELD_GROUP]) QW_CHECK(place_queries(self, err));
    if (self->widths[QW_FIELD_POSITION]) QW_CHECK(place_positions(self, err));
    return share->n_label_columns ? place_labels(self, err) : QW_OK;
}

qw_status qw_share_create(qw_dataset *dataset, int32_t part, int32_t n_parts, qw_backend *backend,
                          qw_ranks *ranks, qw_share **out, qw_error *err) {
    holding *self = NULL;
    *out = NULL;
    QW_CHECK(qw_dataset_check_ready(dataset, err));
    QW_CHECK(QW_CALLOC(&self, 1, err));
    self->share =
        (qw_share){.backend = backend, .ranks = ranks, .dataset = qw_dataset_retain(dataset)};
    self->speaks = part == 0;
    const qw_status status = fill(self, part, n_parts, err);
    if (status == QW_OK)
        *out = &self->share;
    else
        qw_share_free(&self->share);
    return status;
}

qw_status qw_share_encode(qw_share *share, const qw_binning *binning, bool is_training,
                          qw_error *err) {
    holding *self = (holding *)share;
    qw_recoded_free(&self->recoded);
    QW_CHECK(qw_share_recode(share, binning, is_training, &self->recoded, err));
    self->plain = *share;
    *share = self->recoded;
    share->plain = &self->plain;
    return QW_OK;
}
