/* Finding bins on a GPU. The sample is sorted there, a batch of columns at a time, and only the
 * bounds come back; for a categorical column, its distinct values and their counts. */
#include "backend/cuda/bin.h"
#include "backend/keys.h"
#include "base/log.h"
#include "base/memory.h"
#include "steps/bin.h"

enum { BATCH_BYTES = 1 << 30 };

/* Some columns whose keys are sorted. */
typedef struct batch {
    qw_backend *backend;
    const qw_survey *survey;
    int32_t first_column;
    int32_t n_columns;
    const uint64_t *keys;
    const int64_t *starts; /* on the host; NULL if every column has a key for each row */
    const qw_feed *next;   /* or NULL: the next batch, which travels while this one is sorted */
    void *staged;          /* to here */
} batch;

/* ---- From sorted keys to bins --------------------------------------------------------------- */

static qw_column_order order_of(const batch *self, int32_t index) {
    const int64_t n_rows = self->survey->sample->n_rows;
    const int64_t first = self->starts ? self->starts[index] : index * n_rows;
    const int64_t count = self->starts ? self->starts[index + 1] - first : n_rows;
    return (qw_column_order){.rule = self->survey->columns[self->first_column + index].rule,
                             .n_keys = (int32_t)count,
                             .first_key = first};
}

static qw_status hand_over_keys(const batch *self, int32_t index, qw_error *err) {
    qw_status status = QW_OK;
    const qw_column_order order = order_of(self, index);
    uint64_t *keys = NULL;
    qw_key_runs runs = {0};
    QW_CHECK(QW_MALLOC(&keys, order.n_keys, err));
    QW_TRY(qw_key_runs_find(self->backend, self->keys + order.first_key, order.n_keys, INT64_MAX,
                            &runs, err));
    for (int64_t run = 0, at = 0; run < runs.count; run++)
        while (at < runs.ends[run]) keys[at++] = runs.keys[run];
    const qw_sorted sorted = qw_sorted_of(keys, order.n_keys, &order.rule);
    QW_TRY(
        self->survey->take_keys(self->survey->context, self->first_column + index, &sorted, err));
done:
    qw_key_runs_free(&runs);
    qw_free(keys);
    return status;
}

static qw_status upload_forced(const batch *self, const qw_column_order *orders, double **out,
                               qw_error *err) {
    const qw_column_order *last = &orders[self->n_columns - 1];
    QW_CHECK(QW_DEVICE_ALLOC(self->backend, out, last->first_forced + last->n_forced, err));
    for (int32_t i = 0; i < self->n_columns; i++)
        if (orders[i].n_forced)
            QW_CHECK(QW_UPLOAD(self->backend, *out + orders[i].first_forced,
                               self->survey->columns[self->first_column + i].forced.values,
                               orders[i].n_forced, err));
    return QW_OK;
}

static qw_status find_bounds(const batch *self, const qw_column_order *orders, int64_t n_bounds,
                             qw_bin_summary *summaries, double *bounds, qw_error *err) {
    qw_status status = QW_OK;
    qw_backend *backend = self->backend;
    qw_bound_column_args args = {.keys = self->keys};
    QW_TRY(QW_DEVICE_DUPLICATE(backend, &args.orders, orders, self->n_columns, err));
    QW_TRY(upload_forced(self, orders, &args.forced, err));
    QW_TRY(QW_DEVICE_ALLOC(backend, &args.summaries, self->n_columns, err));
    QW_TRY(QW_DEVICE_ALLOC(backend, &args.bounds, n_bounds, err));
    QW_TRY(qw_steps_run(backend, QW_STEP(qw_bound_column, &args, self->n_columns), err));
    if (self->next) QW_TRY(qw_cuda_gather_meanwhile(backend, self->staged, self->next, err));
    QW_TRY(QW_DOWNLOAD(backend, summaries, args.summaries, self->n_columns, err));
    QW_TRY(QW_DOWNLOAD(backend, bounds, args.bounds, n_bounds, err));
done:
    QW_DEVICE_FREE(backend, args.orders);
    QW_DEVICE_FREE(backend, args.forced);
    QW_DEVICE_FREE(backend, args.summaries);
    QW_DEVICE_FREE(backend, args.bounds);
    return status;
}

static qw_status finish_batch(const batch *self, qw_error *err) {
    qw_status status = QW_OK;
    const qw_survey *survey = self->survey;
    const qw_survey_column *columns = survey->columns + self->first_column;
    qw_column_order *orders = NULL;
    qw_bin_summary *summaries = NULL;
    double *bounds = NULL;
    int64_t n_bounds = 0;
    QW_CHECK(QW_MALLOC(&orders, self->n_columns, err));
    for (int64_t i = 0, n_forced = 0; i < self->n_columns; n_forced += orders[i++].n_forced) {
        orders[i] = order_of(self, (int32_t)i);
        orders[i].first_forced = n_forced;
        orders[i].n_forced = columns[i].forced.count;
        orders[i].first_bound = n_bounds;
        if (columns[i].wish == QW_WANT_BOUNDS)
            n_bounds += qw_bound_capacity(&orders[i].rule, orders[i].n_keys) + orders[i].n_forced;
        else
            orders[i].n_keys = -1;
    }
    QW_TRY(QW_MALLOC(&summaries, self->n_columns, err));
    QW_TRY(QW_MALLOC(&bounds, n_bounds, err));
    QW_TRY(find_bounds(self, orders, n_bounds, summaries, bounds, err));
    for (int32_t i = 0; i < self->n_columns; i++) {
        const int32_t column = self->first_column + i;
        QW_TRY(qw_progress(QW_SURVEY_STAGE, column, survey->sample->n_columns, err));
        if (columns[i].wish == QW_WANT_KEYS) QW_TRY(hand_over_keys(self, i, err));
        if (columns[i].wish == QW_WANT_BOUNDS)
            QW_TRY(survey->take_bounds(survey->context, column, &summaries[i],
                                       bounds + orders[i].first_bound, err));
    }
done:
    qw_free(orders);
    qw_free(summaries);
    qw_free(bounds);
    return status;
}

/* ---- Dense samples -------------------------------------------------------------------------- */

/* Up to `width` columns from the `first` on. */
static qw_feed feed_of_batch(qw_stage *stage, int64_t first, int64_t width) {
    stage->packing.first_column = (int32_t)first;
    stage->packing.n_columns = (int32_t)QW_MIN(width, stage->rows.n_columns - first);
    return qw_stage_feed(stage);
}

static qw_status survey_dense(qw_backend *backend, const qw_survey *survey, qw_row_block rows,
                              qw_error *err) {
    qw_status status = QW_OK;
    const qw_sample *sample = survey->sample;
    const qw_source *source = sample->parts[0].source;
    qw_stage stage = qw_stage_of(*sample);
    const int64_t value_bytes = source->place.on_gpu ? 0 : qw_type_size(stage.packing.dtype);
    const int64_t column_bytes = (value_bytes + 2 * (int64_t)sizeof(uint64_t)) * rows.count;
    const int64_t most = qw_chunk_items(backend, BATCH_BYTES, column_bytes);
    const int64_t width = qw_divide_up(sample->n_columns, qw_divide_up(sample->n_columns, most));
    qw_dense_key_args args = {.matrix = source->matrix, .rows = rows};
    uint8_t *staged = NULL;
    QW_TRY(QW_DEVICE_ALLOC(backend, &args.keys, width * rows.count, err));
    QW_TRY(QW_DEVICE_ALLOC(backend, &staged, width * rows.count * value_bytes, err));
    qw_feed feed = feed_of_batch(&stage, 0, width);
    if (!source->place.on_gpu) QW_TRY(qw_cuda_gather(backend, staged, &feed, err));
    for (int64_t first = 0; first < sample->n_columns; first += width) {
        const int32_t count = (int32_t)QW_MIN(width, sample->n_columns - first);
        batch own = {backend, survey, (int32_t)first, count, args.keys, NULL, NULL, staged};
        if (source->place.on_gpu)
            args.matrix.values = source->matrix.values + first * source->matrix.column_stride_bytes;
        else
            args.matrix = qw_stage_matrix(&stage, staged, rows.count);
        /* This waits for the keys, but not for their sort. */
        const qw_sort sort = {.keys = args.keys, .n_items = rows.count, .n_segments = count};
        QW_TRY(qw_keys_make_and_sort(
            backend, QW_STEP(qw_dense_key, &args, (int64_t)count * rows.count), sort, err));
        if (!source->place.on_gpu && first + width < sample->n_columns) {
            feed = feed_of_batch(&stage, first + width, width);
            own.next = &feed;
        }
        QW_TRY(finish_batch(&own, err));
    }
done:
    QW_DEVICE_FREE(backend, args.keys);
    QW_DEVICE_FREE(backend, staged);
    return status;
}

/* ---- Sparse samples ------------------------------------------------------------------------- */

/* The scratch is done with by now, and has room for two arrays of keys. */
static qw_status regroup(const qw_sparse_keys_args *made, int32_t n_keys, batch *whole,
                         int64_t *starts, qw_error *err) {
    qw_status status = QW_OK;
    qw_backend *backend = whole->backend;
    const int64_t n_starts = (int64_t)whole->n_columns + 1;
    uint64_t *room = (uint64_t *)made->scratch;
    qw_regroup_args args = {made->keys, made->columns, room, room + n_keys, NULL, n_keys};
    const qw_sort sort = {.keys = args.columns,
                          .values = args.places,
                          .n_items = n_keys,
                          .end_bit = (39 - __builtin_clz((uint32_t)whole->n_columns)) / 8 * 8};
    QW_CHECK(QW_DEVICE_ALLOC(backend, &args.starts, n_starts, err));
    QW_TRY(qw_steps_run(backend, QW_STEP(qw_regroup_begin, &args, n_keys), err));
    QW_TRY(qw_steps_sort(backend, &sort, err));
    QW_TRY(qw_steps_run(backend, QW_STEP(qw_regroup_key, &args, n_keys), err));
    QW_TRY(qw_steps_run(backend, QW_STEP(qw_regroup_start, &args, n_starts), err));
    QW_TRY(QW_DOWNLOAD(backend, starts, args.starts, n_starts, err));
    whole->keys = args.grouped;
    whole->starts = starts;
done:
    QW_DEVICE_FREE(backend, args.starts);
    return status;
}

static qw_status survey_sparse(qw_backend *backend, const qw_survey *survey, qw_row_block rows,
                               qw_error *err) {
    qw_status status = QW_OK;
    batch whole = {backend, survey, 0, survey->sample->n_columns, NULL, NULL, NULL, NULL};
    qw_sparse_keys_args args = {.from = {survey->sample->parts[0].source->csr, rows, NULL}};
    int64_t *starts = NULL;
    int64_t n_keys = 0;
    QW_TRY(qw_rows_measure(backend, &args.from, 0, &n_keys, err));
    if (n_keys > INT32_MAX)
        QW_TRY(QW_FAIL(err, QW_ERROR_MEMORY,
                       "The sampled rows store over 2^31 values; lower bin_construct_sample_cnt"));
    QW_TRY(QW_MALLOC(&starts, (int64_t)whole.n_columns + 1, err));
    QW_TRY(QW_DEVICE_ALLOC(backend, &args.scratch, n_keys, err));
    QW_TRY(QW_DEVICE_ALLOC(backend, &args.keys, n_keys, err));
    QW_TRY(QW_DEVICE_ALLOC(backend, &args.columns, n_keys, err));
    const qw_sort sort = {.keys = args.keys, .values = args.columns, .n_items = n_keys};
    QW_TRY(qw_keys_make_and_sort(backend, QW_STEP(qw_sparse_keys, &args, rows.count), sort, err));
    QW_TRY(regroup(&args, (int32_t)n_keys, &whole, starts, err));
    QW_TRY(finish_batch(&whole, err));
done:
    QW_DEVICE_FREE(backend, args.from.starts);
    QW_DEVICE_FREE(backend, args.scratch);
    QW_DEVICE_FREE(backend, args.keys);
    QW_DEVICE_FREE(backend, args.columns);
    qw_free(starts);
    return status;
}

qw_status qw_cuda_survey(qw_backend *backend, const qw_survey *survey, qw_error *err) {
    qw_status status = QW_OK;
    const qw_sample_part *part = survey->sample->parts;
    qw_row_block rows = {0, survey->sample->n_rows, NULL};
    if (part->source->place.on_gpu) QW_TRY(qw_rows_upload(backend, part->rows, &rows, err));
    status = part->source->is_sparse ? survey_sparse(backend, survey, rows, err)
                                     : survey_dense(backend, survey, rows, err);
done:
    QW_DEVICE_FREE(backend, rows.list);
    return status;
}
