/* The public calls that build a Dataset, at once or batch by batch. */
#include <inttypes.h>

#include "backend/gpu_match.h"
#include "base/memory.h"
#include "cluster/cluster.h"
#include "dataset/build/builder.h"
#include "dataset/build/code_check.h"
#include "dataset/runs.h"

static const qw_dataset_options no_options;

static qw_status count_levels(qw_builder *builder, const qw_table *table, int64_t first_row,
                              qw_error *err) {
    qw_match match;
    if (!builder->collector) return QW_OK;
    QW_CHECK(qw_columns_match(&builder->columns, table, &match, err));
    return qw_level_collector_add(builder->collector, &match,
                                  qw_dataset_global_row(builder->dataset, first_row),
                                  qw_backends_pool(&builder->backends), err);
}

static qw_status open_table(qw_builder *builder, qw_source *source, const qw_table *table,
                            qw_error *err) {
    qw_pool *pool = qw_backends_pool(&builder->backends);
    qw_match match;
    qw_table opened;
    *source = (qw_source){0};
    QW_CHECK(qw_columns_match(&builder->columns, table, &match, err));
    QW_CHECK(qw_source_match_anywhere(source, &match, pool, &opened, err));
    QW_CHECK(qw_source_check(source, &match, pool, err));
    return qw_backends_prepare(&builder->backends, source, &opened, err);
}

static qw_status add_rows(qw_builder *builder, const qw_table *table, const qw_source *source,
                          int64_t first_row, qw_error *err) {
    QW_CHECK(qw_role_columns_add(&builder->roles, builder->dataset, table, first_row, err));
    return qw_encoder_add_all(builder->encoder, source, first_row, qw_check_codes, builder, err);
}

/* The caller frees the builder, if the Dataset no longer has it. */
static qw_status take_rows(qw_builder *builder, qw_error *err) {
    qw_dataset *dataset = builder->dataset;
    QW_CHECK(qw_encoder_finish(builder->encoder, &dataset->stores, err));
    qw_builder_lap(builder, "Binning the rows");
    dataset->builder = NULL;
    dataset->has_rows = true;
    return qw_role_columns_finish(&builder->roles, dataset, err);
}

/* ---- All at once ---------------------------------------------------------------------------- */

typedef struct table_list {
    const qw_table *items;
    qw_source *sources;
    int64_t count;
} table_list;

static bool can_sample_in_place(const qw_builder *builder, const qw_sample *sample) {
    for (int64_t i = 0; i < sample->n_parts; i++) {
        const qw_source *source = sample->parts[i].source;
        if (source->place.on_gpu ? sample->n_parts > 1 : source->is_sparse) return false;
    }
    return !builder->dataset->cluster;
}

static qw_status bin_sample(qw_builder *builder, table_list all, qw_error *err) {
    qw_status status = QW_OK;
    qw_sample_part *parts = NULL;
    QW_CHECK(QW_MALLOC(&parts, all.count, err));
    qw_sample sample = {parts, 0, (int32_t)builder->n_sample_rows,
                        builder->dataset->schema->n_columns};
    for (int64_t i = 0, row = 0; i < all.count; row += all.items[i++].n_rows) {
        const qw_sample_part part = qw_builder_next_sample(builder, &all.sources[i], row);
        builder->n_sampled += part.rows.count;
        if (part.rows.count) parts[sample.n_parts++] = part;
    }
    const bool is_in_place = can_sample_in_place(builder, &sample);
    for (int64_t i = 0; !is_in_place && i < sample.n_parts; i++)
        QW_TRY(qw_sample_copy_add(&builder->sample_copy, parts[i], &builder->backends, err));
    QW_TRY(qw_builder_fix_bins(builder, is_in_place ? &sample : NULL, err));
done:
    qw_free(parts);
    return status;
}

static qw_status bin_tables(qw_builder *builder, table_list all, qw_error *err) {
    for (int64_t i = 0; i < all.count; i++)
        if (all.items[i].n_rows) QW_CHECK(qw_builder_meet(builder, &all.items[i], err));
    for (int64_t i = 0, row = 0; i < all.count; row += all.items[i++].n_rows) {
        QW_CHECK(qw_builder_meet(builder, &all.items[i], err));
        QW_CHECK(count_levels(builder, &all.items[i], row, err));
    }
    QW_CHECK(qw_builder_fix_levels(builder, err));
    for (int64_t i = 0; i < all.count; i++)
        if (all.items[i].n_rows) QW_CHECK(open_table(builder, &all.sources[i], &all.items[i], err));
    QW_CHECK(builder->dataset->binning ? qw_builder_fix_bins(builder, NULL, err)
                                       : bin_sample(builder, all, err));
    for (int64_t i = 0, row = 0; i < all.count; row += all.items[i++].n_rows) {
        QW_CHECK(add_rows(builder, &all.items[i], &all.sources[i], row, err));
        qw_source_free_window(&all.sources[i]);
    }
    const qw_status status = take_rows(builder, err);
    if (!builder->dataset->builder) qw_builder_free(builder);
    return status;
}

static qw_status create(table_list all, const qw_dataset_options *options, qw_dataset **out,
                        qw_error *err) {
    qw_status status = QW_OK;
    int64_t n_rows = 0;
    const char **names = NULL;
    qw_dataset_options named = *options;
    if (!all.items || all.count < 1)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "A Dataset needs at least one table");
    for (int64_t i = 0; i < all.count && n_rows <= QW_MAX_ROWS; n_rows += all.items[i++].n_rows)
        QW_CHECK(qw_table_check(&all.items[i], err));
    QW_CHECK(QW_CALLOC(&all.sources, all.count, err));
    QW_TRY(qw_table_names(&all.items[0], &names, err));
    if (!named.feature_names && qw_columns_take_names(options)) named.feature_names = names;
    QW_TRY(qw_builder_begin(n_rows, all.items[0].n_columns, &named, out, err));
    /* As after qw_dataset_begin(), so that the other ranks may give their rows in batches. */
    QW_TRY(qw_cluster_conclude(options->cluster, err));
    QW_TRY(bin_tables((*out)->builder, all, err));
done:
    for (int64_t i = 0; i < all.count; i++) qw_source_free_window(&all.sources[i]);
    qw_free(all.sources);
    qw_free((void *)names);
    return status;
}

qw_status qw_dataset_create(const qw_table *tables, int64_t n_tables,
                            const qw_dataset_options *options, qw_dataset **out, qw_error *err) {
    qw_error spare;
    if (!err) err = &spare;
    if (!options) options = &no_options;
    *out = NULL;
    const qw_status status = create((table_list){tables, NULL, n_tables}, options, out, err);
    return qw_dataset_settle(options->cluster, status, out, err);
}

/* ---- Batch by batch ------------------------------------------------------------------------- */

qw_status qw_dataset_begin(int64_t n_rows, int32_t n_columns, const qw_dataset_options *options,
                           qw_dataset **out, qw_error *err) {
    qw_error spare;
    if (!err) err = &spare;
    if (!options) options = &no_options;
    const qw_status status = qw_builder_begin(n_rows, n_columns, options, out, err);
    return qw_dataset_settle(options->cluster, status, out, err);
}

static qw_status check_batch(qw_builder *builder, const qw_table *batch, int64_t first_row,
                             qw_error *err) {
    const int64_t n_rows = builder->dataset->n_rows;
    QW_CHECK(qw_builder_meet(builder, batch, err));
    if (first_row >= 0 && first_row <= n_rows - batch->n_rows) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "A batch of %" PRId64 " rows from row %" PRId64
                   " does not fit a Dataset of %" PRId64 " rows",
                   batch->n_rows, first_row, n_rows);
}

static qw_status check_sampling(const qw_builder *builder, qw_error *err) {
    if (!builder->dataset->binning && !builder->is_gathered) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "The Dataset has its bins already, so it takes no sample");
}

/* Fails if a row that belongs to the sample was passed over, up to `end`. */
static qw_status check_sampled(const qw_builder *builder, int64_t end, qw_error *err) {
    if (!builder->sample_rows || builder->n_sampled == builder->n_sample_rows) return QW_OK;
    const int64_t next = builder->sample_rows[builder->n_sampled];
    if (next >= end) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "Row %" PRId64
                   " is needed to find the bins, but was not sampled: sample every batch, "
                   "in order, before pushing any",
                   next);
}

static qw_status sample_batch(qw_builder *builder, const qw_table *batch, int64_t first_row,
                              qw_error *err) {
    qw_status status = QW_OK;
    QW_CHECK(check_sampling(builder, err));
    QW_CHECK(check_batch(builder, batch, first_row, err));
    if (batch->n_rows == 0) return QW_OK;
    if (first_row < builder->sampled_end)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Batches are sampled in order, but one starts at row %" PRId64
                       " after another ended at row %" PRId64,
                       first_row, builder->sampled_end);
    QW_CHECK(check_sampled(builder, first_row, err));
    QW_CHECK(count_levels(builder, batch, first_row, err));
    qw_source source;
    QW_TRY(open_table(builder, &source, batch, err));
    const qw_sample_part part = qw_builder_next_sample(builder, &source, first_row);
    QW_TRY(qw_sample_copy_add(&builder->sample_copy, part, &builder->backends, err));
    builder->n_sampled += part.rows.count;
    builder->sampled_end = first_row + batch->n_rows;
done:
    qw_source_free_window(&source);
    return status;
}

static qw_status set_sample(qw_builder *builder, const qw_table *sample, int64_t first_row,
                            qw_error *err) {
    qw_status status = QW_OK;
    QW_CHECK(check_sampling(builder, err));
    QW_CHECK(qw_builder_meet(builder, sample, err));
    if (builder->sampled_end > 0)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "A sample cannot be set after batches were sampled");
    if (sample->n_rows > INT32_MAX || (sample->n_rows == 0 && !builder->dataset->cluster))
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "A sample cannot have %" PRId64 " rows",
                       sample->n_rows);
    QW_CHECK(count_levels(builder, sample, first_row, err));
    qw_source source;
    qw_sample_copy_clear(&builder->sample_copy);
    builder->sample_copy.max_rows = QW_MAX(sample->n_rows, builder->n_sample_rows);
    QW_TRY(open_table(builder, &source, sample, err));
    const qw_sample_part part = {&source, {0, (int32_t)sample->n_rows, NULL}};
    QW_TRY(qw_sample_copy_add(&builder->sample_copy, part, &builder->backends, err));
    builder->n_sampled = builder->n_sample_rows;
    QW_TRY(qw_builder_fix_bins(builder, NULL, err));
done:
    qw_source_free_window(&source);
    return status;
}

/* The first of the pushed runs that ends after `row`. */
static size_t pushed_after(const qw_builder *builder, int64_t row) {
    size_t at = builder->n_pushed;
    while (at > 0 && builder->pushed[at - 1].first_row + builder->pushed[at - 1].n_rows > row) at--;
    return at;
}

/* There is room for one more run. */
static void note_pushed(qw_builder *builder, size_t at, qw_row_run rows) {
    qw_row_run *runs = builder->pushed;
    size_t end = at;
    if (end < builder->n_pushed && runs[end].first_row == rows.first_row + rows.n_rows)
        rows.n_rows += runs[end++].n_rows;
    if (at > 0 && runs[at - 1].first_row + runs[at - 1].n_rows == rows.first_row) {
        at--;
        rows = (qw_row_run){runs[at].first_row, runs[at].n_rows + rows.n_rows};
    }
    memmove(runs + at + 1, runs + end, (builder->n_pushed - end) * sizeof *runs);
    runs[at] = rows;
    builder->n_pushed = builder->n_pushed + 1 - (end - at);
}

static qw_status push_batch(qw_builder *builder, const qw_table *batch, int64_t first_row,
                            qw_error *err) {
    qw_status status = QW_OK;
    QW_CHECK(check_batch(builder, batch, first_row, err));
    QW_CHECK(check_sampled(builder, INT64_MAX, err));
    QW_CHECK(qw_builder_fix_bins(builder, NULL, err));
    if (batch->n_rows == 0) return QW_OK;
    const size_t at = pushed_after(builder, first_row);
    if (at < builder->n_pushed && builder->pushed[at].first_row < first_row + batch->n_rows)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Row %" PRId64 " was pushed already",
                       QW_MAX(first_row, builder->pushed[at].first_row));
    QW_CHECK(QW_RESERVE(&builder->pushed, &builder->pushed_capacity, builder->n_pushed + 1, err));
    qw_source source;
    QW_TRY(open_table(builder, &source, batch, err));
    QW_TRY(add_rows(builder, batch, &source, first_row, err));
    note_pushed(builder, at, (qw_row_run){first_row, batch->n_rows});
done:
    qw_source_free_window(&source);
    return status;
}

static qw_status finish(qw_builder *builder, const qw_table *batch, int64_t first_row,
                        qw_error *err) {
    (void)batch, (void)first_row;
    const bool has_start = builder->n_pushed > 0 && builder->pushed[0].first_row == 0;
    const int64_t n_leading = has_start ? builder->pushed[0].n_rows : 0;
    if (n_leading < builder->dataset->n_rows)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Row %" PRId64 " of %" PRId64 " was not pushed",
                       n_leading, builder->dataset->n_rows);
    QW_CHECK(qw_builder_fix_bins(builder, NULL, err));
    return take_rows(builder, err);
}

typedef qw_status stage_fn(qw_builder *builder, const qw_table *batch, int64_t first_row,
                           qw_error *err);

static qw_status run_stage(qw_dataset *dataset, stage_fn *stage, const qw_table *batch,
                           int64_t first_row, qw_error *err) {
    qw_error spare;
    if (!err) err = &spare;
    qw_builder *builder = dataset->builder;
    if (!builder) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The Dataset is finished already");
    qw_mutex_lock(&builder->lock);
    const qw_status status =
        qw_cluster_settle(dataset->cluster, stage(builder, batch, first_row, err), err);
    const bool is_finished = !dataset->builder;
    qw_mutex_unlock(&builder->lock);
    if (is_finished) qw_builder_free(builder);
    return status;
}

qw_status qw_dataset_sample(qw_dataset *dataset, const qw_table *batch, int64_t first_row,
                            qw_error *err) {
    return run_stage(dataset, sample_batch, batch, first_row, err);
}

qw_status qw_dataset_set_sample(qw_dataset *dataset, const qw_table *sample, qw_error *err) {
    return run_stage(dataset, set_sample, sample, 0, err);
}

qw_status qw_dataset_push(qw_dataset *dataset, const qw_table *batch, int64_t first_row,
                          qw_error *err) {
    return run_stage(dataset, push_batch, batch, first_row, err);
}

qw_status qw_dataset_finish(qw_dataset *dataset, qw_error *err) {
    return run_stage(dataset, finish, NULL, 0, err);
}
