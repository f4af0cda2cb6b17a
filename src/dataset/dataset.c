#include "dataset/dataset.h"

#include "base/memory.h"
#include "cluster/cluster.h"
#include "dataset/base_scores.h"
#include "dataset/build/builder.h"
#include "dataset/fields.h"
#include "input/match_names.h"

qw_status qw_dataset_new(qw_dataset **out, qw_error *err) {
    QW_CHECK(QW_CALLOC(out, 1, err));
    (*out)->n_references = 1;
    return QW_OK;
}

qw_dataset *qw_dataset_retain(const qw_dataset *dataset) {
    qw_dataset *handle = (qw_dataset *)dataset;
    handle->n_references++;
    return handle;
}

void qw_dataset_free(qw_dataset *dataset) {
    if (!dataset || --dataset->n_references > 0) return;
    qw_builder_free(dataset->builder);
    qw_stores_release(dataset->stores);
    for (int32_t field = 0; field < QW_N_FIELDS; field++)
        qw_field_values_free(dataset->fields[field]);
    qw_base_scores_free(&dataset->base);
    qw_binning_free(dataset->binning);
    qw_schema_free(dataset->schema);
    qw_schema_free(dataset->file_names);
    qw_params_free(dataset->params);
    qw_cluster_free(dataset->cluster);
    qw_free(dataset->runs);
    qw_free(dataset->source_rows);
    qw_free(dataset);
}

qw_dataset *qw_dataset_lock(const qw_dataset *dataset) {
    qw_dataset *locked = (qw_dataset *)dataset;
    qw_fork_lock_take(&locked->lock);
    return locked;
}

void qw_dataset_unlock(qw_dataset *dataset) {
    qw_fork_lock_release(&dataset->lock);
}

qw_status qw_dataset_settle(qw_cluster *cluster, qw_status status, qw_dataset **made,
                            qw_error *err) {
    status = qw_cluster_settle(cluster, status, err);
    if (status != QW_OK) {
        qw_dataset_free(*made);
        *made = NULL;
    }
    return status;
}

qw_status qw_dataset_check_ready(const qw_dataset *dataset, qw_error *err) {
    if (!dataset) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The Dataset is NULL");
    if (dataset->builder)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "The Dataset is not finished: push all its rows and finish it first");
    if (!dataset->has_rows)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "The Dataset was saved without its rows, so it can only be a reference");
    return QW_OK;
}

/* ---- Parameters ----------------------------------------------------------------------------- */

/* Takes the Dataset group from `built`, and the leaf size by which it left columns out. */
static qw_status adopt(const qw_params *params, const qw_params *built, qw_params **out,
                       qw_error *err) {
    qw_status status = QW_OK;
    qw_params *adopted = NULL;
    qw_text text = {0};
    qw_text_add(&text, "min_data_in_leaf=");
    if (built->feature_pre_filter) qw_text_format(&text, "%d", built->min_data_in_leaf);
    QW_TRY(qw_text_check(&text, err));
    QW_TRY(qw_params_adopt_dataset(params, built, &adopted, err));
    QW_TRY(qw_params_update(adopted, text.data, out, err));
done:
    qw_params_free(adopted);
    qw_text_free(&text);
    return status;
}

qw_status qw_params_inherit(const qw_params *built, const char *text, qw_params **out,
                            qw_error *err) {
    qw_params *updated = NULL;
    QW_CHECK(qw_params_update(built, text, &updated, err));
    const qw_status status = adopt(updated, built, out, err);
    qw_params_free(updated);
    return status;
}

qw_status qw_params_of_bins(const qw_params *built, qw_params **out, qw_error *err) {
    qw_params *defaults = NULL;
    QW_CHECK(qw_params_parse(NULL, &defaults, err));
    const qw_status status = adopt(defaults, built, out, err);
    qw_params_free(defaults);
    return status;
}

/* ---- Sizes and places ----------------------------------------------------------------------- */

qw_place qw_dataset_place(const qw_dataset *dataset) {
    qw_place place = {0};
    qw_dataset *locked = qw_dataset_lock(dataset);
    for (const qw_store *store = locked->stores; store && !place.on_gpu; store = store->next)
        if (store->backend->gpu != QW_CPU && store->first_row == 0)
            place = (qw_place){.on_gpu = true, .gpu = store->backend->gpu};
    qw_dataset_unlock(locked);
    return place;
}

static int64_t count_sparse_cells(const qw_dataset *dataset) {
    int64_t n_cells = 0;
    qw_dataset *locked = qw_dataset_lock(dataset);
    for (const qw_store *store = locked->stores; store; store = store->next) {
        const bool is_whole = store->bins.n_rows == dataset->n_rows;
        n_cells = store->n_sparse_cells + (is_whole ? 0 : n_cells);
        if (is_whole) break;
    }
    qw_dataset_unlock(locked);
    return n_cells;
}

int64_t qw_dataset_n_values(const qw_dataset *dataset) {
    const qw_binning *binning = dataset->binning;
    return dataset->n_rows * QW_MIN(binning->n_columns, binning->n_features) +
           count_sparse_cells(dataset);
}

/* ---- Features ------------------------------------------------------------------------------- */

qw_leaf_sizes qw_dataset_leaf_sizes(const qw_dataset *dataset) {
    qw_leaf_sizes sizes = {0, INT32_MAX};
    for (int32_t i = 0; dataset->binning && i < dataset->binning->n_inputs; i++) {
        const qw_input_bins *input = &dataset->binning->inputs[i];
        const int32_t limit = (int32_t)QW_MIN(input->too_large_leaf, INT32_MAX);
        if (input->n_bins == 0)
            sizes.least = QW_MAX(sizes.least, limit);
        else if (limit > 0)
            sizes.most = QW_MIN(sizes.most, limit - 1);
    }
    return sizes;
}

int64_t qw_dataset_source_row(const qw_dataset *dataset, int64_t row) {
    return dataset && dataset->source_rows ? dataset->source_rows[row] : row;
}

int64_t qw_dataset_n_rows(const qw_dataset *dataset) {
    return dataset->n_rows;
}

int32_t qw_dataset_n_features(const qw_dataset *dataset) {
    return dataset->schema->n_columns;
}

qw_status qw_dataset_feature(const qw_dataset *dataset, int32_t feature, qw_feature_info *out,
                             qw_error *err) {
    QW_CHECK(qw_schema_describe(dataset->schema, feature, out, err));
    if (!dataset->binning) return QW_OK;
    const qw_input_bins *input = &dataset->binning->inputs[feature];
    out->is_categorical = input->is_categorical;
    out->n_bins = input->n_bins;
    out->bounds = input->bounds;
    out->least = input->least;
    out->greatest = input->greatest;
    return QW_OK;
}

qw_status qw_dataset_set_feature_names(qw_dataset *dataset, const char *const *names, int32_t count,
                                       qw_error *err) {
    if (count != dataset->schema->n_columns)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Length of feature_name(%d) and num_feature(%d) don't match", count,
                       dataset->schema->n_columns);
    return qw_schema_rename(dataset->schema, names, err);
}
