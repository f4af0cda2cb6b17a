#include "dataset/build/builder.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/pick.h"
#include "cluster/cluster.h"
#include "dataset/build/choose_storage.h"
#include "dataset/file/format.h"
#include "dataset/runs.h"
#include "model/model.h"

static void end_sampling(qw_builder *builder) {
    qw_bin_finder_free(builder->finder);
    qw_level_collector_free(builder->collector);
    qw_free(builder->sample_rows);
    qw_sample_copy_clear(&builder->sample_copy);
    builder->finder = NULL;
    builder->collector = NULL;
    builder->sample_rows = NULL;
}

void qw_builder_free(qw_builder *builder) {
    if (!builder) return;
    end_sampling(builder);
    qw_encoder_free(builder->encoder);
    qw_backends_end(&builder->backends);
    qw_model_free(builder->base);
    qw_columns_clear(&builder->columns);
    qw_role_columns_clear(&builder->roles);
    qw_free(builder->pushed);
    qw_free(builder);
}

void qw_builder_lap(qw_builder *builder, const char *stage) {
    const double now_s = qw_seconds();
    qw_log(builder->dataset->params->verbosity, QW_LOG_DEBUG, "%s took %" PRId64 " microseconds",
           stage, (int64_t)((now_s - builder->lap_start_s) * 1e6));
    builder->lap_start_s = now_s;
}

/* ---- Beginning ------------------------------------------------------------------------------ */

qw_status qw_builder_pick_sample(int64_t n_rows, const qw_params *params, int64_t **out,
                                 int64_t *count, qw_error *err) {
    qw_lcg lcg = {(uint32_t)params->data_random_seed};
    *count = QW_MIN(n_rows, params->bin_construct_sample_cnt);
    QW_CHECK(QW_MALLOC(out, *count, err));
    const qw_status status = qw_pick(&lcg, n_rows, *count, *out, err);
    if (status != QW_OK) {
        qw_free(*out);
        *out = NULL;
    }
    return status;
}

qw_status qw_dataset_sample_rows(int64_t n_rows, const char *params, int64_t **out, int64_t *count,
                                 qw_error *err) {
    qw_params *parsed = NULL;
    *out = NULL;
    *count = 0;
    if (n_rows < 0)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "There cannot be %" PRId64 " rows", n_rows);
    QW_CHECK(qw_params_parse_quietly(params, &parsed, err));
    const qw_status status = qw_builder_pick_sample(n_rows, parsed, out, count, err);
    qw_params_free(parsed);
    return status;
}

static qw_status take_params(qw_dataset *dataset, const qw_dataset_options *options,
                             qw_error *err) {
    const qw_dataset *reference = options->reference;
    if (!reference) {
        QW_CHECK(qw_params_parse(options->params, &dataset->params, err));
        return qw_role_columns_inherit(options->base, &dataset->params, err);
    }
    QW_CHECK(qw_params_inherit(reference->params, options->params, &dataset->params, err));
    if (reference->binning) dataset->binning = qw_binning_retain(reference->binning);
    dataset->label_index = reference->label_index;
    return QW_OK;
}

static qw_status agree_on_options(const qw_dataset *dataset, qw_error *err) {
    qw_status status = QW_OK;
    qw_params *fixed = NULL;
    qw_text text = {0};
    if (!dataset->cluster) return QW_OK;
    qw_text_format(&text, "%d columns\n%s\n", dataset->schema->n_columns,
                   dataset->binning ? "a reference" : "no reference");
    for (int32_t i = 0; i < dataset->schema->n_columns; i++)
        qw_text_format(&text, "%s\n", dataset->schema->plain_names[i]);
    QW_TRY(qw_text_check(&text, err));
    QW_TRY(qw_cluster_agree(dataset->cluster, "columns", text.data, err));
    qw_text_free(&text);
    QW_TRY(qw_params_of_bins(dataset->params, &fixed, err));
    qw_params_write_canonical(fixed, &text);
    QW_TRY(qw_text_check(&text, err));
    QW_TRY(qw_cluster_agree(dataset->cluster, "Dataset parameters", text.data, err));
done:
    qw_params_free(fixed);
    qw_text_free(&text);
    return status;
}

static qw_status begin_sampling(qw_builder *builder, const qw_model *base, qw_error *err) {
    qw_dataset *dataset = builder->dataset;
    const int32_t n_columns = dataset->schema->n_columns;
    QW_CHECK(qw_bin_finder_create(dataset->params, dataset->schema, base != NULL, &builder->finder,
                                  err));
    if (base) {
        builder->base = qw_model_retain(base);
    } else {
        QW_CHECK(qw_level_collector_create(dataset->schema, &builder->collector, err));
        qw_level_collector_declare(builder->collector, qw_bin_finder_named(builder->finder));
    }
    int64_t count = 0;
    QW_CHECK(qw_builder_pick_sample(dataset->n_global_rows, dataset->params, &builder->sample_rows,
                                    &count, err));
    builder->n_sample_rows = qw_dataset_own_rows(dataset, builder->sample_rows, count);
    builder->sample_copy =
        (qw_sample_copy){.n_columns = n_columns, .max_rows = builder->n_sample_rows};
    return QW_OK;
}

/* Columns take their memory in small pieces, so too many would fill it before one piece failed. */
static qw_status check_width(int32_t n_columns, qw_error *err) {
    enum { FEW_COLUMNS = 1 << 16, LEAST_COLUMN_BYTES = 160 };
    if (n_columns <= FEW_COLUMNS) return QW_OK;
    const size_t needed_bytes = (size_t)n_columns * LEAST_COLUMN_BYTES;
    const size_t free_bytes = qw_host_free_bytes();
    if (needed_bytes <= free_bytes) return QW_OK;
    return QW_FAIL(err, QW_ERROR_MEMORY,
                   "Not enough memory: %d columns need at least %zu bytes and %zu are available",
                   n_columns, needed_bytes, free_bytes);
}

qw_status qw_builder_begin(int64_t n_rows, int32_t n_columns, const qw_dataset_options *options,
                           qw_dataset **out, qw_error *err) {
    qw_status status = QW_OK;
    qw_dataset *dataset = NULL;
    *out = NULL;
    if (n_rows < 0 || n_rows > QW_MAX_ROWS || n_columns < 1)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "A Dataset cannot have %" PRId64 " rows and %d columns", n_rows, n_columns);
    QW_CHECK(check_width(n_columns, err));
    QW_CHECK(qw_dataset_new(&dataset, err));
    dataset->n_rows = n_rows;
    QW_TRY(take_params(dataset, options, err));
    QW_TRY(QW_CALLOC(&dataset->builder, 1, err));
    qw_builder *builder = dataset->builder;
    builder->lock = (qw_mutex)QW_MUTEX_INIT;
    builder->dataset = dataset;
    builder->has_reference = options->reference;
    builder->roles.has_lender = options->reference || options->base;
    builder->lap_start_s = qw_seconds();
    QW_TRY(qw_columns_choose(&builder->columns, options, dataset->params, n_columns,
                             &dataset->schema, err));
    QW_TRY(qw_dataset_place_rows(dataset, options, err));
    QW_TRY(agree_on_options(dataset, err));
    QW_TRY(qw_backends_start(&builder->backends, dataset->params, err));
    if (!dataset->binning) QW_TRY(begin_sampling(builder, options->base, err));
    *out = dataset;
    return QW_OK;
done:
    qw_dataset_free(dataset);
    return status;
}

/* ---- The first table ------------------------------------------------------------------------ */

/* Rows are put where training will want them: on all its cards, if there are several. */
static qw_status choose_devices(const qw_dataset *dataset, const qw_table *table, qw_devices *out,
                                qw_error *err) {
    const qw_params *params = dataset->params;
    const bool is_sparse = table->kind == QW_TABLE_CSR || table->kind == QW_TABLE_CSC;
    const int64_t row_values =
        is_sparse ? qw_divide_up(table->n_values, QW_MAX(table->n_rows, 1)) : table->n_columns;
    const bool names_several = params->num_gpu > 1 || params->gpu_device_id_list.count > 1;
    const qw_job job = {
        .kind = names_several && params->device_type != QW_DEVICE_CPU ? QW_JOB_TRAIN : QW_JOB_BIN,
        .n_rows = dataset->n_rows,
        .n_values = (int64_t)QW_MIN((double)dataset->n_rows * (double)row_values, 0x1p62),
        .n_trees = QW_GIVEN(params, num_iterations) ? params->num_iterations : 0,
        .n_leaves = params->num_leaves,
        .place = table->place};
    qw_devices devices;
    QW_CHECK(qw_devices_choose(params, &job, &devices, err));
    if (table->place.on_gpu && !names_several)
        devices.is_automatic =
            params->device_type == QW_DEVICE_AUTO || params->device_type == QW_DEVICE_CPU;
    *out = devices;
    return QW_OK;
}

qw_status qw_builder_meet(qw_builder *builder, const qw_table *table, qw_error *err) {
    qw_schema *schema = builder->dataset->schema;
    QW_CHECK(qw_table_check(table, err));
    if (builder->devices.count) return QW_OK;
    QW_CHECK(qw_columns_meet(&builder->columns, schema, builder->base, table, err));
    /* Levels that are there by now, from the reader of a text file, are final. */
    if (qw_schema_has_levels(schema)) {
        qw_level_collector_free(builder->collector);
        builder->collector = NULL;
    }
    return choose_devices(builder->dataset, table, &builder->devices, err);
}

qw_sample_part qw_builder_next_sample(const qw_builder *builder, const qw_source *source,
                                      int64_t first_row) {
    const qw_sorted_keys rows = {(const uint64_t *)builder->sample_rows,
                                 (int32_t)builder->n_sampled, (int32_t)builder->n_sample_rows};
    const int32_t count =
        source->n_rows
            ? qw_keys_above(rows, (uint64_t)(first_row + source->n_rows - 1), 0) - rows.start
            : 0;
    if (count == source->n_rows) return (qw_sample_part){source, {0, count, NULL}};
    return (qw_sample_part){source, {-first_row, count, builder->sample_rows + rows.start}};
}

/* ---- Levels and bins ------------------------------------------------------------------------ */

qw_status qw_builder_fix_levels(qw_builder *builder, qw_error *err) {
    const qw_dataset *dataset = builder->dataset;
    const qw_table nothing = {.n_columns = dataset->schema->n_columns};
    QW_CHECK(qw_builder_meet(builder, &nothing, err));
    if (!builder->collector) return QW_OK;
    QW_CHECK(qw_level_collector_finish(builder->collector, dataset->cluster, err));
    for (int32_t i = 0; i < dataset->schema->n_columns; i++) {
        const double *recoding = qw_level_collector_recoding(builder->collector, i);
        if (recoding) QW_CHECK(qw_sample_copy_recode(&builder->sample_copy, i, recoding, err));
    }
    qw_level_collector_free(builder->collector);
    builder->collector = NULL;
    return QW_OK;
}

/* A sample is sorted where it lies, except that a GPU takes over dense rows from the host. */
static qw_status survey(qw_builder *builder, const qw_sample *sample, qw_binning **out,
                        qw_error *err) {
    const qw_source *source = sample->parts[0].source;
    const bool stays = source->place.on_gpu || source->is_sparse;
    for (;;) {
        qw_backend *backend = NULL;
        qw_status status = qw_backends_get(
            &builder->backends, stays ? qw_source_device(source) : builder->devices.gpus[0],
            &backend, err);
        if (status == QW_OK)
            status = qw_bin_finder_run(builder->finder, builder->dataset->n_global_rows, sample,
                                       backend, out, err);
        if (status == QW_OK || stays || !qw_devices_fall_back(&builder->devices, status, err))
            return status;
    }
}

/* Levels that a base lent were judged on its data, and a small batch says little against that. */
static void note_identifiers(const qw_builder *builder) {
    enum { SMALL_BATCH_LEVELS = 100 };
    qw_schema *schema = builder->dataset->schema;
    const qw_column_facts *facts = qw_bin_finder_facts(builder->finder);
    for (int32_t i = 0; i < schema->n_columns; i++)
        if (facts[i].n_identities > (builder->base ? SMALL_BATCH_LEVELS : 0))
            schema->traits[i] |= QW_TRAIT_IDENTIFIER;
}

static qw_status find_bins(qw_builder *builder, const qw_sample *sample, qw_error *err) {
    qw_status status = QW_OK;
    qw_binning *binning = NULL;
    qw_builder_lap(builder, "Sampling");
    QW_CHECK(survey(builder, sample, &binning, err));
    note_identifiers(builder);
    qw_builder_lap(builder, "Finding bins");
    const qw_storage_job job = {binning, qw_bin_finder_facts(builder->finder), sample,
                                &builder->backends};
    QW_TRY(qw_choose_storage(&job, err));
    QW_TRY(qw_binning_arrange(binning, err));
    builder->dataset->binning = qw_binning_retain(binning);
    qw_builder_lap(builder, "Choosing storage");
done:
    qw_binning_free(binning);
    return status;
}

static qw_status survey_sample_copy(qw_builder *builder, qw_error *err) {
    qw_table table;
    qw_source source;
    QW_CHECK(qw_sample_copy_table(&builder->sample_copy, &builder->backends, &table, err));
    if (table.n_rows == 0) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The sample has no rows");
    qw_status status = qw_source_open(&source, &table, qw_backends_pool(&builder->backends), err);
    if (status == QW_OK) status = qw_backends_prepare(&builder->backends, &source, &table, err);
    const qw_sample_part part = {&source, {0, (int32_t)table.n_rows, NULL}};
    if (status == QW_OK)
        status = find_bins(builder, &(qw_sample){&part, 1, part.rows.count, table.n_columns}, err);
    qw_source_free_window(&source);
    return status;
}

static qw_status find_bins_in_sample_copy(qw_builder *builder, qw_error *err) {
    qw_cluster *cluster = builder->dataset->cluster;
    if (cluster && !builder->is_gathered)
        QW_CHECK(qw_sample_copy_gather(&builder->sample_copy, cluster, &builder->backends, err));
    builder->is_gathered = true;
    const qw_status status = survey_sample_copy(builder, err);
    if (status != QW_ERROR_MEMORY || !builder->sample_copy.on_gpu.backend) return status;
    QW_CHECK(qw_sample_copy_leave_gpu(&builder->sample_copy, &builder->backends, err));
    return survey_sample_copy(builder, err);
}

qw_status qw_dataset_agree_on_bins(const qw_dataset *dataset, qw_error *err) {
    if (!dataset->cluster) return QW_OK;
    qw_writer writer = {.err = err};
    qw_text text = {0};
    for (int32_t i = 0; i < dataset->schema->n_columns; i++) {
        writer.crc = 0;
        writer.buffer.size_bytes = 0;
        qw_write_column(&writer, dataset, i);
        qw_text_format(&text, "%s: %d bins, checksum %08x\n", dataset->schema->plain_names[i],
                       dataset->binning->inputs[i].n_bins, writer.crc);
    }
    qw_status status = qw_writer_flush(&writer);
    if (status == QW_OK) status = qw_text_check(&text, err);
    if (status == QW_OK)
        status = qw_cluster_agree(dataset->cluster, "bins or levels", text.data, err);
    qw_text_free(&writer.buffer);
    qw_text_free(&text);
    return status;
}

qw_status qw_builder_fix_bins(qw_builder *builder, const qw_sample *sample, qw_error *err) {
    const qw_dataset *dataset = builder->dataset;
    if (builder->encoder) return QW_OK;
    QW_CHECK(qw_builder_fix_levels(builder, err));
    if (!dataset->binning)
        QW_CHECK(sample ? find_bins(builder, sample, err) : find_bins_in_sample_copy(builder, err));
    end_sampling(builder);
    QW_CHECK(qw_dataset_agree_on_bins(dataset, err));
    const qw_encoder_plan plan = {dataset->binning, dataset->n_rows, dataset->params->linear_tree,
                                  builder->devices};
    return qw_encoder_create(&builder->backends, &plan, &builder->encoder, err);
}
