/* qw_dataset_read(): from a file to a Dataset, in a pass for the sample and a pass for the rows. */
#include "dataset/dataset.h"

#include <float.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/wire.h"
#include "cluster/cluster.h"
#include "dataset/build/builder.h"
#include "math/portable.h"
#include "model/match.h"
#include "model/model.h"
#include "reader/loader.h"
#include "reader/totals.h"

/* ---- Columns -------------------------------------------------------------------------------- */

static qw_status map_to_reference(qw_reader *reader, const qw_dataset *reference, qw_error *err) {
    qw_status status = QW_OK;
    const int32_t n_columns = qw_dataset_n_features(reference);
    bool *is_used;
    QW_CHECK(QW_CALLOC(&is_used, n_columns, err));
    for (int32_t column = 0; column < n_columns; column++) {
        qw_feature_info feature;
        QW_TRY(qw_dataset_feature(reference, column, &feature, err));
        is_used[column] = feature.n_bins > 0;
    }
    const qw_known_columns known = {reference->schema, is_used, reference->label_index, true,
                                    false};
    status = qw_reader_map_known(reader, &known, err);
done:
    qw_free(is_used);
    return status;
}

/* Every column up to the greatest index costs time and memory, even if it is empty. */
static qw_status check_greatest_index(const qw_reader *reader, qw_error *err) {
    enum { ANY_INDEX = 1 << 20, INDICES_PER_BYTE = 1000 };
    const int64_t index = reader->n_columns - 1;
    const int64_t size_bytes = reader->stream.end - reader->stream.start;
    if (index <= ANY_INDEX || index / INDICES_PER_BYTE <= size_bytes) return QW_OK;
    return QW_FAIL(err, QW_ERROR_FORMAT,
                   "%s has the index %" PRId64 " in only %" PRId64
                   " bytes, and each column up to it would take memory. Number the columns without "
                   "such gaps, or with indices up to %d",
                   reader->path, index, size_bytes, ANY_INDEX);
}

/* A LibSVM file does not say how many columns it has, so another's may have more. */
static qw_status widen(qw_loader *job, qw_error *err) {
    qw_status status = QW_OK;
    qw_reader *reader = &job->reader;
    qw_cluster *cluster = job->options.cluster;
    int32_t *widths;
    const int32_t n_known = job->options.base ? qw_model_describe(job->options.base).n_features : 0;
    if (reader->n_columns > n_known) QW_CHECK(check_greatest_index(reader, err));
    reader->n_columns = QW_MAX(reader->n_columns, n_known);
    if (cluster) {
        QW_CHECK(QW_CALLOC(&widths, qw_cluster_size(cluster), err));
        status = qw_cluster_gather(cluster, &reader->n_columns, sizeof *widths, widths, err);
        for (int32_t rank = 0; rank < qw_cluster_size(cluster); rank++) {
            reader->n_columns = QW_MAX(reader->n_columns, widths[rank]);
        }
        qw_free(widths);
    }
    return status;
}

/* The model to continue has settled the columns, and which of them are text. */
static qw_status map_to_base(qw_reader *reader, const qw_model *base, qw_error *err) {
    const qw_schema *schema = reader->known;
    bool *is_used;
    QW_CHECK(QW_CALLOC(&is_used, schema->n_columns, err));
    const qw_known_columns known = {schema, is_used, qw_model_label_index(base), true, false};
    qw_status status = qw_mark_model_features(base, reader->params, is_used, err);
    if (status == QW_OK) status = qw_reader_map_known(reader, &known, err);
    reader->notes_unseen = false;
    qw_free(is_used);
    return status;
}

static qw_status choose_columns(qw_loader *job, qw_error *err) {
    qw_reader *reader = &job->reader;
    if (job->options.reference) {
        QW_CHECK(map_to_reference(reader, job->options.reference, err));
    } else if (job->only_predicts) {
        QW_CHECK(qw_reader_map_model(reader, job->options.base, true, err));
    } else if (job->options.base && !reader->dialect.is_libsvm) {
        QW_CHECK(map_to_base(reader, job->options.base, err));
    } else {
        if (reader->dialect.is_libsvm) QW_CHECK(widen(job, err));
        QW_CHECK(qw_reader_map_new(reader, job->options.feature_names, err));
    }
    return qw_reader_find_column_types(reader, err);
}

/* ---- Rows ----------------------------------------------------------------------------------- */

static qw_status sizes_from_ids(const uint64_t *ids, int64_t n_rows, qw_side_file *out,
                                qw_error *err) {
    return qw_query_sizes(&(qw_array){ids, QW_UINT64, n_rows, {0}}, &out->values, &out->n_rows,
                          err);
}

static qw_status find_all_queries(qw_loader *job, qw_error *err) {
    qw_status status = QW_OK;
    qw_reader *reader = &job->reader;
    qw_parsed batch = {0};
    QW_TRY(QW_MALLOC(&batch.groups, reader->n_rows, err));
    QW_TRY(qw_reader_stream(reader, qw_all_rows(reader), &batch, &(qw_taker){0}, err));
    status = sizes_from_ids(batch.groups, reader->n_rows, &job->sides[QW_FIELD_GROUP], err);
done:
    qw_free(batch.groups);
    qw_parsed_free(&batch);
    return status;
}

/* Ranks with files of their own would each keep only a part. The first rows tell them apart. */
static qw_status agree_on_file(const qw_loader *job, qw_error *err) {
    enum { COMPARED_BYTES = 64 << 10 };
    const qw_reader *reader = &job->reader;
    qw_text_window window = {0};
    qw_span rows = {0};
    const qw_status status =
        qw_stream_read(&reader->stream, reader->first_byte, reader->first_byte + COMPARED_BYTES,
                       &window, &rows, err);
    const uint32_t crc = status == QW_OK ? qw_crc32(0, rows.at, qw_span_size(rows)) : 0;
    qw_free(window.bytes);
    QW_CHECK(status);
    return qw_cluster_agree_on_data(job->options.cluster, QW_UNSHARED_FILES, reader->n_rows, "rows",
                                    crc, err);
}

/* Takes this rank's part of the file, and keeps the sizes of the queries that start in it. */
static qw_status choose_rows(qw_loader *job, qw_error *err) {
    const int64_t n_rows = job->reader.n_rows;
    job->rows = qw_all_rows(&job->reader);
    if (!job->shares_file) return QW_OK;

    qw_cluster *cluster = job->options.cluster;
    QW_CHECK(agree_on_file(job, err));
    const int64_t first = n_rows * qw_cluster_rank(cluster) / qw_cluster_size(cluster);
    const int64_t last = n_rows * (qw_cluster_rank(cluster) + 1) / qw_cluster_size(cluster);
    job->rows = (qw_selection){first, last, NULL};
    if (job->reader.has_groups) QW_CHECK(find_all_queries(job, err));

    qw_side_file *queries = &job->sides[QW_FIELD_GROUP];
    if (!queries->values) return QW_OK;
    int64_t n_kept = 0;
    job->rows = (qw_selection){0};
    for (int64_t query = 0, start = 0; query < queries->n_rows; query++) {
        const int64_t end = start + (int64_t)queries->values[query];
        if (start < first) job->rows.first = end;
        if (start < last) job->rows.last = end;
        if (start >= first && (start < last || last == n_rows)) {
            queries->values[n_kept++] = queries->values[query];
        }
        start = end;
    }
    queries->n_rows = n_kept;
    return QW_OK;
}

static qw_status begin(qw_loader *job, qw_error *err) {
    const qw_reader *reader = &job->reader;
    qw_dataset_options options = job->options;
    const char **header = NULL;
    if (!options.feature_names && !options.reference && reader->known && reader->known->has_names &&
        reader->known->n_columns == reader->n_columns) {
        options.feature_names = (const char *const *)reader->known->names;
    } else if (!options.feature_names && !options.reference && !reader->given_names) {
        QW_CHECK(qw_reader_names(reader, &header, err));
        options.feature_names = header;
    }
    const qw_status status = qw_dataset_begin(job->rows.last - job->rows.first, reader->n_columns,
                                              &options, &job->dataset, err);
    if (status == QW_OK) {
        job->dataset->label_index = reader->label_field;
        job->dataset->builder->roles.are_given = true;
    }
    qw_free((void *)header);
    return status;
}

static qw_status copy_levels(const qw_loader *job, qw_error *err) {
    const qw_schema *lent = job->reader.known;
    for (int32_t i = 0; i < lent->n_columns; i++) {
        QW_CHECK(qw_schema_set_levels(job->dataset->schema, i, qw_schema_levels(lent, i), err));
    }
    return QW_OK;
}

static qw_status sample_batch(void *context, const qw_table *table, int64_t first, qw_error *err) {
    const qw_loader *job = context;
    return qw_dataset_sample(job->dataset, table, first - job->rows.first, err);
}

static qw_status push_batch(void *context, const qw_table *table, int64_t first, qw_error *err) {
    const qw_loader *job = context;
    return qw_dataset_push(job->dataset, table, first - job->rows.first, err);
}

/* A level that the sample lacks would share a bin with missing values, so only the sample's are
 * learnt. That also bounds the memory for a column of identifiers. */
static qw_status sample_rows(qw_loader *job, qw_selection picked, qw_error *err) {
    qw_reader *reader = &job->reader;
    qw_cluster *cluster = job->options.cluster;
    qw_cluster *with_other_rows = job->shares_file ? NULL : cluster;
    const qw_status status = qw_reader_learn_levels(reader, with_other_rows ? job->rows : picked,
                                                    with_other_rows, job->dataset->schema, err);
    QW_CHECK(qw_cluster_settle(cluster, status, err));

    /* Holding the sample as one table pays only if it spares most of the rows. */
    if (cluster || picked.last * 2 > reader->n_rows) {
        return qw_reader_stream(reader, job->rows, &job->batch, &(qw_taker){sample_batch, job, 0},
                                err);
    }
    qw_parsed sample = {0};
    qw_status parsed = qw_reader_parse(reader, picked, &sample, err);
    const qw_table table = qw_parsed_table(reader, &sample);
    if (parsed == QW_OK) parsed = qw_dataset_set_sample(job->dataset, &table, err);
    qw_parsed_free(&sample);
    return parsed;
}

static qw_status sample(qw_loader *job, qw_error *err) {
    int64_t *rows = NULL;
    int64_t count = 0;
    QW_CHECK(qw_builder_pick_sample(job->reader.n_rows, job->dataset->params, &rows, &count, err));
    const qw_status status = sample_rows(job, (qw_selection){0, count, rows}, err);
    qw_free(rows);
    return status;
}

qw_status qw_loader_read(qw_loader *job, const qw_taker *taker, qw_error *err) {
    qw_reader *reader = &job->reader;
    qw_parsed *batch = &job->batch;
    const int64_t n_rows = job->rows.last - job->rows.first;
    const bool needs_ids = reader->has_groups && !job->shares_file;
    batch->origin = job->rows.first;
    batch->n_label_rows = n_rows;
    QW_CHECK(QW_MALLOC(&batch->labels, n_rows * reader->n_labels, err));
    if (reader->has_weights) QW_CHECK(QW_MALLOC(&batch->weights, n_rows, err));
    if (needs_ids) QW_CHECK(QW_MALLOC(&batch->groups, n_rows, err));
    qw_reader_report(reader, true);
    QW_CHECK(qw_reader_stream(reader, job->rows, batch, taker, err));
    qw_reader_report(reader, false);
    if (n_rows == reader->n_rows) QW_CHECK(qw_reader_check_totals(reader, batch->labels, err));
    return needs_ids ? sizes_from_ids(batch->groups, n_rows, &job->sides[QW_FIELD_GROUP], err)
                     : QW_OK;
}

/* ---- Fields --------------------------------------------------------------------------------- */

static qw_status set_side_field(qw_loader *job, qw_field field, qw_error *err) {
    const qw_side_file *side = &job->sides[field];
    if (field == QW_FIELD_GROUP) {
        const qw_array sizes = {side->values, QW_FLOAT64, side->n_rows, {0}};
        return qw_dataset_set_field(job->dataset, field, &sizes, err);
    }
    const int64_t n_rows = job->rows.last - job->rows.first;
    const double *rows = side->values + job->rows.first * side->n_columns;
    double *values;
    QW_CHECK(QW_MALLOC(&values, n_rows * side->n_columns, err));
    for (int64_t row = 0; row < n_rows; row++) {
        for (int32_t k = 0; k < side->n_columns; k++) values[k * n_rows + row] = *rows++;
    }
    const qw_array array = {values, QW_FLOAT64, n_rows * side->n_columns, {0}};
    const qw_status status = qw_dataset_set_field(job->dataset, field, &array, err);
    qw_free(values);
    return status;
}

/* Cox's label is the time, negated if it is censored. An event at 0 needs a sign too. */
static void sign_times(double *times, const double *events, int64_t n_rows) {
    for (int64_t row = 0; row < n_rows; row++)
        times[row] = events[row] != 0 ? QW_MAX(times[row], (double)FLT_MIN) : -times[row];
}

qw_status qw_loader_set_fields(qw_loader *job, qw_error *err) {
    const int64_t n_rows = job->rows.last - job->rows.first;
    const int32_t n_labels = job->reader.has_events ? 1 : job->reader.n_labels;
    if (job->reader.has_events) sign_times(job->batch.labels, job->batch.labels + n_rows, n_rows);
    const qw_array labels = {job->batch.labels, QW_FLOAT64, n_rows * n_labels, {0}};
    const qw_array weights = {job->batch.weights, QW_FLOAT32, n_rows, {0}};
    QW_CHECK(qw_dataset_set_labels(job->dataset, &labels, n_labels, err));
    if (weights.data) QW_CHECK(qw_dataset_set_field(job->dataset, QW_FIELD_WEIGHT, &weights, err));
    for (qw_field field = QW_FIELD_WEIGHT; field <= QW_FIELD_POSITION; field++) {
        if (job->sides[field].values) QW_CHECK(set_side_field(job, field, err));
    }
    return QW_OK;
}

/* ---- The whole ------------------------------------------------------------------------------ */

static qw_status choose_classes(qw_loader *job, qw_error *err) {
    const qw_dataset_options *options = &job->options;
    if (options->reference)
        return qw_reader_take_classes(&job->reader, qw_dataset_classes(options->reference), err);
    if (options->base)
        return qw_reader_take_classes(&job->reader, qw_model_classes(options->base), err);
    return qw_reader_find_classes(&job->reader, job->shares_file ? NULL : options->cluster, err);
}

qw_status qw_loader_open(qw_loader *job, const char *path, const qw_params *params, qw_error *err) {
    const qw_dataset *reference = job->options.reference;
    const qw_model *base = job->options.base;
    const qw_schema *known = reference ? reference->schema : base ? qw_model_schema(base) : NULL;
    if (base && !reference) QW_CHECK(qw_model_schema_for(base, NULL, &job->placed, err));
    qw_reader_options options = {.params = params, .known = job->placed ? job->placed : known};
    bool are_places = false;
    if (known && job->options.feature_names)
        QW_CHECK(qw_names_place_features(known, job->options.feature_names, &are_places, err));
    if (are_places) {
        options.given_names = job->options.feature_names;
        job->options.feature_names = NULL;
    }
    QW_CHECK(qw_reader_open(&job->reader, path, &options, err));
    QW_CHECK(choose_columns(job, err));
    if (job->shares_file || !job->options.cluster || known) QW_CHECK(choose_classes(job, err));
    for (qw_field field = QW_FIELD_WEIGHT; field <= QW_FIELD_POSITION; field++) {
        QW_CHECK(qw_side_file_read(&job->reader, field, &job->sides[field], err));
    }
    return choose_rows(job, err);
}

static qw_status build(qw_loader *job, qw_error *err) {
    QW_CHECK(begin(job, err));
    if (job->reader.given_names)
        QW_CHECK(qw_schema_create(job->reader.known->n_columns, job->reader.given_names,
                                  &job->dataset->file_names, err));
    if (!job->options.reference) {
        if (job->options.base) QW_CHECK(copy_levels(job, err));
        if (job->options.cluster && !job->shares_file) {
            if (!job->options.base) QW_CHECK(choose_classes(job, err));
            QW_CHECK(qw_reader_agree_on_notations(&job->reader, job->options.cluster, err));
        }
        QW_CHECK(qw_reader_note_origin(&job->reader, job->dataset->schema, err));
        QW_CHECK(sample(job, err));
    }
    QW_CHECK(qw_loader_read(job, &(qw_taker){push_batch, job, 0}, err));
    QW_CHECK(qw_dataset_finish(job->dataset, err));
    return qw_loader_set_fields(job, err);
}

void qw_loader_close(qw_loader *job) {
    for (int field = 0; field < QW_N_FIELDS; field++) qw_free(job->sides[field].values);
    qw_free(job->batch.labels);
    qw_free(job->batch.weights);
    qw_free(job->batch.groups);
    qw_parsed_free(&job->batch);
    qw_dataset_free(job->dataset);
    qw_reader_close(&job->reader);
    qw_schema_free(job->placed);
}

static qw_status read_text(const char *path, const qw_dataset_options *options,
                           const qw_params *params, qw_dataset **out, qw_error *err) {
    qw_status status = QW_OK;
    qw_loader job = {.options = *options,
                     .shares_file = options->cluster && !params->pre_partition};
    QW_TRY(qw_cluster_settle(options->cluster, qw_loader_open(&job, path, params, err), err));
    QW_TRY(build(&job, err));
    *out = job.dataset;
    job.dataset = NULL;
done:
    qw_loader_close(&job);
    return status;
}

qw_status qw_dataset_read(const char *path, const qw_dataset_options *options, qw_dataset **out,
                          qw_error *err) {
    static const qw_dataset_options defaults;
    if (!path || !out) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The path or the result is NULL");
    qw_status status = QW_OK;
    qw_params *params = NULL;
    qw_text text = {0};
    qw_error own_error;
    *out = NULL;
    if (!options) options = &defaults;
    if (!err) err = &own_error;
    const qw_params *inherited = options->reference ? options->reference->params : NULL;
    QW_TRY(qw_params_update_quietly(inherited, options->params, &params, err));
    qw_dataset_options with_roles = *options;
    if (options->base && !options->reference) {
        qw_text_add(&text, options->params ? options->params : "");
        QW_TRY(qw_add_model_roles(options->base, params, true, &text, err));
        with_roles.params = text.data;
        qw_params_free(params);
        params = NULL;
        QW_TRY(qw_params_parse_quietly(text.data, &params, err));
    }
    const bool shares_file = options->cluster && !params->pre_partition;
    if (shares_file && options->runs) {
        QW_TRY(QW_FAIL(err, QW_ERROR_ARGUMENT, "Runs of rows need pre_partition=true"));
    }
    QW_TRY(qw_read_saved(path, options, shares_file, out, err));
    if (!*out) status = read_text(path, &with_roles, params, out, err);
done:
    if (status != QW_OK && options->cluster) qw_cluster_abort(options->cluster, err->message);
    qw_params_free(params);
    qw_text_free(&text);
    return status;
}
