/* Questions about a model. */
#include "base/memory.h"
#include "model/lock.h"
#include "model/parts.h"
#include "params/params.h"

const qw_schema *qw_model_schema(const qw_model *model) {
    return model->columns->schema;
}

int32_t qw_model_label_index(const qw_model *model) {
    return model->columns->label_index;
}

uint64_t qw_model_version(const qw_model *model) {
    return model->version;
}

bool qw_model_is_averaged(const qw_model *model) {
    qw_lock(model);
    const bool is_averaged = model->settings->is_averaged;
    qw_unlock(model);
    return is_averaged;
}

double qw_model_divisor(const qw_model *model) {
    return model->settings->is_averaged ? QW_MAX(model->n_trees / model->n_classes, 1) : 1;
}

qw_model_info qw_model_describe(const qw_model *model) {
    qw_lock(model);
    const qw_model_info info = {
        .n_features = qw_model_schema(model)->n_columns,
        .n_classes = model->n_classes,
        .n_trees_per_round = model->n_classes,
        .n_rounds = model->n_trees / model->n_classes,
        .is_linear = model->is_linear,
    };
    qw_unlock(model);
    return info;
}

int32_t qw_model_n_trees(const qw_model *model) {
    return qw_model_describe(model).n_rounds * model->n_classes;
}

const qw_tree *qw_model_tree(const qw_model *model, int32_t index) {
    qw_lock(model);
    const bool exists = index >= 0 && index < model->n_trees;
    const qw_tree *tree = exists ? qw_tree_retain(model->trees[index]) : NULL;
    qw_unlock(model);
    return tree;
}

qw_status qw_model_feature(const qw_model *model, int32_t feature, qw_feature_info *out,
                           qw_error *err) {
    QW_CHECK(qw_schema_describe(qw_model_schema(model), feature, out, err));
    const qw_column_range *range = &model->columns->ranges[feature];
    out->is_categorical = range->n_categories > 0;
    out->least = range->least;
    out->greatest = range->greatest;
    return QW_OK;
}

/* LightGBM saves a name with its spaces turned into underscores, and nothing of the original. */
static bool is_saved_as(const char *name, const char *saved) {
    for (; *name; name++, saved++)
        if (*saved != *name && !(*name == ' ' && *saved == '_')) return false;
    return *saved == '\0';
}

qw_status qw_model_check_names(const qw_model *model, const char *const *names, int32_t count,
                               qw_error *err) {
    const qw_schema *schema = qw_model_schema(model);
    if (count != schema->n_columns)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Model was trained on %d features, but got %d input features to predict",
                       schema->n_columns, count);
    for (int32_t i = 0; i < count; i++) {
        const char *name = names && names[i] ? names[i] : "";
        if (is_saved_as(name, schema->names[i]) || strcmp(name, schema->plain_names[i]) == 0)
            continue;
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Expected '%s' at position %d but found '%s'",
                       schema->names[i], i, name);
    }
    return QW_OK;
}

qw_status qw_model_params(const qw_model *model, char **out, qw_error *err) {
    qw_text json = {0};
    qw_lock(model);
    const char *block = model->settings->params_block ? model->settings->params_block : "";
    qw_params_block_to_json(block, strlen(block), &json);
    qw_unlock(model);
    return qw_text_take(&json, out, err);
}

qw_status qw_model_param(const qw_model *model, const char *name, char **out, qw_error *err) {
    if (!name || !out) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The name or the result is NULL");
    *out = NULL;
    qw_lock(model);
    const char *block = model->settings->params_block;
    const qw_status status = qw_params_block_value(block ? block : "", name, out, err);
    qw_unlock(model);
    return status;
}

qw_status qw_model_importance(const qw_model *model, qw_rounds rounds, qw_importance importance,
                              double *out, qw_error *err) {
    if (importance != QW_IMPORTANCE_SPLIT && importance != QW_IMPORTANCE_GAIN)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Unknown importance type %d: it must be 0 (split) or 1 (gain)", importance);
    qw_model *part = NULL;
    QW_CHECK(qw_model_copy(model, rounds, &part, err));
    for (int32_t i = 0; i < qw_model_schema(model)->n_columns; i++) out[i] = 0;
    for (int32_t t = 0; t < part->n_trees; t++) {
        for (int32_t i = 0; i < part->trees[t]->n_leaves - 1; i++) {
            const qw_tree_node *node = &part->trees[t]->nodes[i];
            if (node->gain > 0)
                out[node->column] += importance == QW_IMPORTANCE_GAIN ? (double)node->gain : 1;
        }
    }
    qw_model_free(part);
    return QW_OK;
}

/* The least output of a tree for a `sign` of -1, and the greatest for 1. */
static double tree_bound(const qw_tree *tree, double sign) {
    for (int32_t i = 0; i < tree->n_terms; i++)
        if (tree->terms[i].coefficient != 0) return sign * QW_INFINITY;
    double greatest = -QW_INFINITY;
    for (int32_t i = 0; i < tree->n_leaves; i++) {
        const qw_tree_leaf *leaf = &tree->leaves[i];
        if (!tree->is_linear || leaf->n_terms) greatest = QW_MAX(greatest, sign * leaf->value);
        if (tree->is_linear) greatest = QW_MAX(greatest, sign * leaf->constant);
    }
    return sign * greatest;
}

static double model_bound(const qw_model *model, double sign) {
    double greatest = -QW_INFINITY;
    for (int32_t k = 0; k < model->n_classes; k++) {
        double sum = 0;
        for (int32_t t = k; t < model->n_trees; t += model->n_classes)
            sum += tree_bound(model->trees[t], sign);
        greatest = QW_MAX(greatest, sign * sum);
    }
    return sign * greatest / qw_model_divisor(model);
}

void qw_model_bounds(const qw_model *model, double *lower, double *upper) {
    qw_lock(model);
    *lower = model_bound(model, -1);
    *upper = model_bound(model, 1);
    qw_unlock(model);
}
