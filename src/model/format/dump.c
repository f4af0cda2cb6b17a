/* LightGBM's JSON dump of a model. */
#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/number.h"
#include "model/format/formats.h"

#define LARGEST_BOUND 1e300 /* stands for an infinite one */

static void write_key(const char *key, qw_text *text) {
    qw_text_add(text, ",\"");
    qw_text_add(text, key);
    qw_text_add(text, "\":");
}

static void write_number(double value, qw_text *text) {
    if (isfinite(value))
        qw_text_g17(text, value);
    else
        qw_json_add_number(text, value);
}

static void write_real(const char *key, double value, qw_text *text) {
    write_key(key, text);
    write_number(value, text);
}

static void write_integer(const char *key, int64_t value, qw_text *text) {
    write_key(key, text);
    qw_text_int(text, value);
}

static void write_integers(const int32_t *values, int32_t count, const char *separator,
                           qw_text *text) {
    for (int32_t i = 0; i < count; i++) {
        if (i > 0) qw_text_add(text, separator);
        qw_text_int(text, values[i]);
    }
}

static double bounded(double value) {
    return isnan(value) ? 0 : QW_MAX(QW_MIN(value, LARGEST_BOUND), -LARGEST_BOUND);
}

static void write_terms(const qw_tree *tree, const qw_tree_leaf *leaf, qw_text *text) {
    const qw_tree_term *terms = tree->terms + leaf->first_term;
    write_real("leaf_const", leaf->constant, text);
    qw_text_add(text, ",\"leaf_features\":[");
    for (int32_t i = 0; i < leaf->n_terms; i++)
        qw_text_format(text, "%s%d", i ? "," : "", terms[i].column);
    qw_text_add(text, "],\"leaf_coeff\":[");
    for (int32_t i = 0; i < leaf->n_terms; i++) {
        if (i > 0) qw_text_add(text, ",");
        write_number(terms[i].coefficient, text);
    }
    qw_text_add(text, "]");
}

static void write_leaf(const qw_tree *tree, int32_t index, qw_text *text) {
    const qw_tree_leaf *leaf = &tree->leaves[index];
    qw_text_add(text, "{");
    if (tree->n_leaves > 1) qw_text_format(text, "\"leaf_index\":%d,", index);
    qw_text_add(text, "\"leaf_value\":");
    write_number(leaf->value, text);
    if (tree->n_leaves > 1) write_real("leaf_weight", leaf->weight, text);
    write_integer("leaf_count", leaf->count, text);
    if (tree->is_linear) write_terms(tree, leaf, text);
    qw_text_add(text, "}");
}

/* Leaves the object open for the children. */
static void open_node(const qw_tree *tree, int32_t index, qw_text *text) {
    static const char *const MISSING_TYPES[] = {"None", "Zero", "NaN"};
    const qw_tree_node *node = &tree->nodes[index];
    qw_text_format(text, "{\"split_index\":%d,\"split_feature\":%d", index, node->column);
    write_real("split_gain", bounded(node->gain), text);
    if (node->is_categorical) {
        qw_text_add(text, ",\"threshold\":\"");
        write_integers(tree->categories + node->first_category, node->n_categories, "||", text);
        qw_text_add(text, "\"");
    } else {
        write_real("threshold", bounded(node->threshold), text);
    }
    qw_text_format(text, ",\"decision_type\":\"%s\",\"default_left\":%s,\"missing_type\":\"%s\"",
                   node->is_categorical ? "==" : "<=", node->default_left ? "true" : "false",
                   MISSING_TYPES[node->missing]);
    write_real("internal_value", node->value, text);
    write_real("internal_weight", node->weight, text);
    write_integer("internal_count", node->count, text);
}

typedef struct visit {
    int32_t node;
    int32_t n_children_done;
} visit;

/* With a stack of its own, since a tree may be as deep as it has leaves. */
static qw_status write_structure(const qw_tree *tree, qw_text *text, qw_error *err) {
    visit *path = NULL;
    QW_CHECK(QW_MALLOC(&path, tree->n_leaves, err));
    path[0] = (visit){tree->n_leaves > 1 ? 0 : ~0, 0};
    for (int32_t depth = 0; depth >= 0;) {
        const int32_t node = path[depth].node;
        const int32_t side = path[depth].n_children_done++;
        if (node < 0) {
            write_leaf(tree, ~node, text);
            depth--;
        } else if (side == 2) {
            qw_text_add(text, "}");
            depth--;
        } else {
            if (side == 0) open_node(tree, node, text);
            qw_text_add(text, side ? ",\n\"right_child\":" : ",\n\"left_child\":");
            path[++depth] = (visit){tree->nodes[node].children[side], 0};
        }
    }
    qw_free(path);
    return QW_OK;
}

static qw_status write_trees(const qw_model *model, qw_text *text, qw_error *err) {
    qw_text_add(text, ",\n\"tree_info\":[");
    for (int32_t i = 0; i < model->n_trees && !text->failed; i++) {
        const qw_tree *tree = model->trees[i];
        QW_CHECK(qw_progress("writing the model", i, model->n_trees, err));
        qw_text_format(text, "%s\n{\"tree_index\":%d,\"num_leaves\":%d,\"num_cat\":%d",
                       i ? "," : "", model->first_round * model->n_classes + i, tree->n_leaves,
                       qw_tree_n_sets(tree));
        write_real("shrinkage", tree->shrinkage, text);
        write_key("tree_structure", text);
        QW_CHECK(write_structure(tree, text, err));
        qw_text_add(text, "}");
    }
    qw_text_add(text, "]");
    return QW_OK;
}

static void write_range(const qw_column_range *range, qw_text *text) {
    double least = range->n_categories ? range->categories[0] : range->least;
    double greatest = range->n_categories ? range->categories[0] : range->greatest;
    for (int32_t i = 1; i < range->n_categories; i++) {
        least = QW_MIN(least, range->categories[i]);
        greatest = QW_MAX(greatest, range->categories[i]);
    }
    qw_text_add(text, ":{\"min_value\":");
    write_number(bounded(least), text);
    write_real("max_value", bounded(greatest), text);
    qw_text_add(text, ",\"values\":[");
    write_integers(range->categories, range->n_categories, ",", text);
    qw_text_add(text, "]}");
}

static void write_columns(const qw_model *model, qw_text *text) {
    const qw_schema *schema = qw_model_schema(model);
    const int32_t *monotone = model->settings->monotone;
    qw_text_add(text, ",\n\"feature_names\":[");
    for (int32_t i = 0; i < schema->n_columns; i++) {
        if (i > 0) qw_text_add(text, ",");
        qw_json_add_string(text, schema->plain_names[i]);
    }
    qw_text_add(text, "],\n\"monotone_constraints\":[");
    if (monotone) write_integers(monotone, schema->n_columns, ",", text);
    qw_text_add(text, "],\n\"feature_infos\":{");
    for (int32_t i = 0, n_written = 0; i < schema->n_columns; i++) {
        if (!model->columns->ranges[i].is_used) continue;
        if (n_written++) qw_text_add(text, ",");
        qw_json_add_string(text, schema->plain_names[i]);
        write_range(&model->columns->ranges[i], text);
    }
    qw_text_add(text, "}");
}

static void write_importances(const qw_saving *saving, qw_text *text) {
    const qw_schema *schema = qw_model_schema(saving->model);
    qw_text_add(text, ",\n\"feature_importances\":{");
    for (int32_t i = 0, n_written = 0; i < schema->n_columns; i++) {
        if (saving->importances[i] == 0) continue;
        if (n_written++) qw_text_add(text, ",");
        qw_json_add_string(text, schema->plain_names[i]);
        qw_text_format(text, ":%llu", (unsigned long long)saving->importances[i]);
    }
    qw_text_add(text, "}");
}

qw_status qw_write_model_json(const qw_saving *saving, qw_text *text, qw_error *err) {
    const qw_model *model = saving->model;
    qw_text_add(text, "{\"name\":\"tree\",\"version\":\"v4\"");
    write_integer("num_class", model->n_classes, text);
    write_integer("num_tree_per_iteration", model->n_classes, text);
    write_integer("label_index", model->columns->label_index, text);
    write_integer("max_feature_idx", qw_model_schema(model)->n_columns - 1, text);
    const qw_link shown = qw_link_stand_in(&model->settings->link);
    if (shown.objective != QW_OBJECTIVE_CUSTOM) {
        qw_text_add(text, ",\"objective\":\"");
        qw_write_objective_line(&shown, text);
        qw_text_add(text, "\"");
    }
    write_key("average_output", text);
    qw_text_add(text, model->settings->is_averaged ? "true" : "false");
    write_columns(model, text);
    QW_CHECK(write_trees(model, text, err));
    write_importances(saving, text);
    qw_text_add(text, ",\n\"pandas_categorical\":");
    qw_write_pandas_levels(model, text);
    qw_text_add(text, "}\n");
    return QW_OK;
}
