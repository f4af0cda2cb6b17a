/* Making, copying and freeing models. */
#include "base/memory.h"
#include "input/levels.h"
#include "model/lock.h"
#include "model/parts.h"
#include "params/params.h"

static void free_columns(qw_model_columns *columns) {
    if (!columns || --columns->n_references > 0) return;
    for (int32_t i = 0; columns->ranges && i < columns->schema->n_columns; i++)
        qw_free(columns->ranges[i].categories);
    qw_free(columns->ranges);
    qw_schema_free(columns->schema);
    const qw_pandas_levels *pandas = &columns->pandas_levels;
    for (int32_t i = 0; i < pandas->n_lists; i++) qw_level_set_free(pandas->lists[i]);
    qw_free(pandas->lists);
    qw_free(pandas->is_named);
    qw_free(pandas->json);
    qw_free(columns);
}

static void free_settings(qw_model_settings *settings) {
    if (!settings || --settings->n_references > 0) return;
    qw_free(settings->monotone);
    qw_free(settings->params_block);
    qw_free(settings);
}

void qw_model_free(qw_model *model) {
    if (!model || --model->n_references > 0) return;
    for (int32_t i = 0; i < model->n_trees; i++) qw_tree_free(model->trees[i]);
    qw_free((void *)model->trees);
    qw_record_clear(&model->record);
    qw_schema_free(model->class_names);
    free_columns(model->columns);
    free_settings(model->settings);
    qw_free(model);
}

qw_model *qw_model_retain(const qw_model *model) {
    qw_model *handle = (qw_model *)model;
    handle->n_references++;
    return handle;
}

qw_status qw_model_new(qw_model **out, qw_error *err) {
    qw_status status = QW_OK;
    qw_model *model = NULL;
    *out = NULL;
    QW_CHECK(QW_CALLOC(&model, 1, err));
    model->n_references = 1;
    model->n_classes = 1;
    QW_TRY(QW_CALLOC(&model->columns, 1, err));
    model->columns->n_references = 1;
    QW_TRY(QW_CALLOC(&model->settings, 1, err));
    model->settings->n_references = 1;
    *out = model;
    return QW_OK;
done:
    qw_model_free(model);
    return status;
}

qw_status qw_model_set_schema(qw_model *model, qw_schema *schema, qw_error *err) {
    model->columns->schema = schema;
    return QW_CALLOC(&model->columns->ranges, schema->n_columns, err);
}

static qw_status copy_columns(const qw_model_columns *columns, qw_model *model, qw_error *err) {
    const int32_t n_columns = columns->schema->n_columns;
    qw_schema *schema = NULL;
    model->columns->label_index = columns->label_index;
    QW_CHECK(qw_schema_copy(columns->schema, &schema, err));
    QW_CHECK(qw_model_set_schema(model, schema, err));
    for (int32_t i = 0; i < n_columns; i++) {
        qw_column_range *range = &model->columns->ranges[i];
        *range = columns->ranges[i];
        range->categories = NULL;
        if (range->n_categories)
            QW_CHECK(QW_DUPLICATE(&range->categories, columns->ranges[i].categories,
                                  range->n_categories, err));
    }
    return QW_OK;
}

qw_status qw_model_own_columns(qw_model *copy, qw_error *err) {
    qw_model_columns *shared = copy->columns;
    qw_model_columns *own = NULL;
    QW_CHECK(QW_CALLOC(&own, 1, err));
    own->n_references = 1;
    copy->columns = own;
    const qw_status status = copy_columns(shared, copy, err);
    free_columns(shared);
    return status;
}

/* LightGBM cannot load a model whose parameters list columns by name, so they get their numbers.
 * Names that the Dataset does not have shaped nothing of it, and are left out. */
static qw_status number_columns(const qw_params *params, qw_param_id id, const qw_schema *schema,
                                char **out, qw_error *err) {
    bool *marks = NULL;
    qw_text list = {0};
    if (!params->given[id] || strncmp(params->given[id], "name:", strlen("name:")) != 0)
        return QW_OK;
    QW_CHECK(QW_CALLOC(&marks, schema->n_columns, err));
    const bool are_known = qw_params_mark_columns(params, id, (const char *const *)schema->names,
                                                  schema->n_columns, marks, NULL) == QW_OK;
    qw_text_add(&list, "");
    for (int32_t i = 0; are_known && i < schema->n_columns; i++)
        if (marks[i]) qw_text_format(&list, "%s%d", list.size_bytes ? "," : "", i);
    qw_free(marks);
    return qw_text_take(&list, out, err);
}

static qw_status write_params(const qw_params *params, const qw_schema *schema, char **out,
                              qw_error *err) {
    qw_status status = QW_OK;
    qw_params numbered = *params;
    char *ignored = NULL;
    char *categorical = NULL;
    qw_text block = {0};
    QW_TRY(number_columns(params, QW_PARAM_ignore_column, schema, &ignored, err));
    QW_TRY(number_columns(params, QW_PARAM_categorical_feature, schema, &categorical, err));
    if (ignored) numbered.ignore_column = ignored;
    if (categorical) numbered.categorical_feature = categorical;
    qw_params_write_block(&numbered, &block);
    status = qw_text_take(&block, out, err);
done:
    qw_free(ignored);
    qw_free(categorical);
    return status;
}

static qw_status fill_settings(qw_model_settings *settings, const qw_params *params,
                               const qw_schema *schema, qw_error *err) {
    const int32_t n_columns = schema->n_columns;
    settings->link = qw_link_of(params);
    settings->is_averaged = params->boosting == QW_BOOSTING_RF;
    if (params->monotone_constraints.count == n_columns)
        QW_CHECK(
            QW_DUPLICATE(&settings->monotone, params->monotone_constraints.items, n_columns, err));
    return write_params(params, schema, &settings->params_block, err);
}

qw_status qw_model_set_params(qw_model *model, const qw_params *params, qw_error *err) {
    if (params->num_class != model->n_classes)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Cannot change num_class from %d to %d",
                       model->n_classes, params->num_class);
    qw_model_settings *settings = NULL;
    QW_CHECK(QW_CALLOC(&settings, 1, err));
    settings->n_references = 1;
    const qw_status status = fill_settings(settings, params, qw_model_schema(model), err);
    if (status == QW_OK) {
        qw_lock(model);
        qw_model_settings *old = model->settings;
        model->settings = settings;
        model->is_linear |= params->linear_tree;
        model->version++;
        qw_unlock(model);
        settings = old;
    }
    free_settings(settings);
    return status;
}

qw_link qw_model_link(const qw_model *model) {
    qw_lock(model);
    const qw_link link = model->settings->link;
    qw_unlock(model);
    return link;
}

qw_rounds qw_rounds_clamp(qw_rounds rounds, int32_t n_rounds) {
    const int32_t first = QW_MIN(QW_MAX(rounds.first, 0), n_rounds);
    const int32_t rest = n_rounds - first;
    return (qw_rounds){first, rounds.count > 0 ? QW_MIN(rounds.count, rest) : rest};
}

static qw_status copy_locked(const qw_model *model, qw_rounds rounds, qw_model *copy,
                             qw_error *err) {
    const qw_rounds kept = qw_rounds_clamp(rounds, model->n_trees / model->n_classes);
    copy->version = model->version;
    copy->n_classes = model->n_classes;
    copy->is_linear = model->is_linear;
    copy->first_round = kept.first;
    copy->columns = model->columns;
    copy->columns->n_references++;
    copy->settings = model->settings;
    copy->settings->n_references++;
    QW_CHECK(qw_record_copy(&model->record, &copy->record, err));
    qw_record_cut(&copy->record, kept);
    if (model->class_names) QW_CHECK(qw_schema_copy(model->class_names, &copy->class_names, err));

    const int32_t first_tree = kept.first * model->n_classes;
    const int32_t n_trees = kept.count * model->n_classes;
    QW_CHECK(QW_RESERVE(&copy->trees, &copy->capacity, n_trees, err));
    for (; copy->n_trees < n_trees; copy->n_trees++)
        copy->trees[copy->n_trees] = qw_tree_retain(model->trees[first_tree + copy->n_trees]);
    return QW_OK;
}

qw_status qw_model_copy(const qw_model *model, qw_rounds rounds, qw_model **out, qw_error *err) {
    QW_CHECK(QW_CALLOC(out, 1, err));
    (*out)->n_references = 1;
    qw_lock(model);
    const qw_status status = copy_locked(model, rounds, *out, err);
    qw_unlock(model);
    if (status != QW_OK) {
        qw_model_free(*out);
        *out = NULL;
    }
    return status;
}
