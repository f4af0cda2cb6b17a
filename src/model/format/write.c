/* Saving a model, and LightGBM's model text around the trees. */
#include <stdlib.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/number.h"
#include "model/format/formats.h"

static void write_range(const qw_column_range *range, qw_text *text) {
    if (!range->is_used) {
        qw_text_add(text, "none");
    } else if (range->n_categories == 0) {
        qw_text_add(text, "[");
        qw_text_g17(text, range->least);
        qw_text_add(text, ":");
        qw_text_g17(text, range->greatest);
        qw_text_add(text, "]");
    }
    for (int32_t i = 0; i < range->n_categories; i++) {
        if (i > 0) qw_text_add(text, ":");
        qw_text_int(text, range->categories[i]);
    }
}

static void write_header(const qw_model *model, qw_text *text) {
    const qw_schema *schema = qw_model_schema(model);
    const qw_model_settings *settings = model->settings;
    qw_text_format(text,
                   "tree\nversion=v4\nnum_class=%d\nnum_tree_per_iteration=%d\nlabel_index=%d\n"
                   "max_feature_idx=%d",
                   model->n_classes, model->n_classes, model->columns->label_index,
                   schema->n_columns - 1);
    const qw_link shown = qw_link_stand_in(&settings->link);
    if (shown.objective != QW_OBJECTIVE_CUSTOM) {
        qw_text_add(text, "\nobjective=");
        qw_write_objective_line(&shown, text);
    }
    if (settings->is_averaged) qw_text_add(text, "\naverage_output");
    qw_text_add(text, "\nfeature_names=");
    for (int32_t i = 0; i < schema->n_columns; i++)
        qw_text_format(text, "%s%s", i ? " " : "", schema->plain_names[i]);
    for (int32_t i = 0; settings->monotone && i < schema->n_columns; i++)
        qw_text_format(text, "%s%d", i ? " " : "\nmonotone_constraints=", settings->monotone[i]);
    qw_text_add(text, "\nfeature_infos=");
    for (int32_t i = 0; i < schema->n_columns; i++) {
        if (i > 0) qw_text_add(text, " ");
        write_range(&model->columns->ranges[i], text);
    }
    qw_text_add(text, "\n");
    qw_write_extension_line(model, text);
}

/* The format spends a bit on every code below the greatest of a split. */
static qw_status check_sets(const qw_model *model, qw_error *err) {
    enum { LARGE_CODE = 1 << 24, MAX_BYTES = 128 << 20, CODES_PER_BYTE = 16 };
    int64_t size_bytes = 0;
    for (int32_t t = 0; t < model->n_trees; t++) {
        const qw_tree *tree = model->trees[t];
        for (int32_t i = 0; i < tree->n_leaves - 1; i++) {
            const qw_tree_node *node = &tree->nodes[i];
            if (!node->is_categorical || node->n_categories == 0) continue;
            const int32_t code = tree->categories[node->first_category + node->n_categories - 1];
            if (code >= LARGE_CODE) size_bytes += code / CODES_PER_BYTE;
            if (size_bytes > MAX_BYTES)
                return QW_FAIL(err, QW_ERROR_ARGUMENT,
                               "Column %d (%.100s) has category codes as large as %d, and splits "
                               "on such codes would take over 128 MiB in a model file. Give it a "
                               "category type, or number its values from 0",
                               node->column, qw_model_schema(model)->names[node->column], code);
        }
    }
    return QW_OK;
}

/* Adds each tree's size to `header` as its block is added to `text`. */
static qw_status write_trees(const qw_model *model, qw_text *header, qw_text *text, qw_error *err) {
    QW_CHECK(check_sets(model, err));
    qw_text_add(header, "tree_sizes=");
    for (int32_t i = 0; i < model->n_trees && !text->failed; i++) {
        QW_CHECK(qw_progress("writing the model", i, model->n_trees, err));
        const size_t start = text->size_bytes;
        qw_text_format(text, "Tree=%d\n", i);
        qw_write_tree(model->trees[i], text);
        qw_text_add(text, "\n\n");
        qw_text_format(header, "%s%zu", i ? " " : "", text->size_bytes - start);
    }
    qw_text_add(header, "\n\n");
    qw_text_add(text, "end of trees\n");
    return qw_text_check(header, err);
}

/* Greatest first, and equals in the order of their columns. */
static int compare_importances(const void *left, const void *right) {
    const double *a = *(const double *const *)left;
    const double *b = *(const double *const *)right;
    return *a != *b ? (*a < *b) - (*a > *b) : (a > b) - (a < b);
}

static qw_status write_importances(const qw_saving *saving, qw_text *text, qw_error *err) {
    const qw_schema *schema = qw_model_schema(saving->model);
    const double **order = NULL;
    size_t count = 0;
    QW_CHECK(QW_MALLOC(&order, schema->n_columns, err));
    for (int32_t i = 0; i < schema->n_columns; i++)
        if (saving->importances[i] > 0) order[count++] = &saving->importances[i];
    qsort((void *)order, count, sizeof *order, compare_importances);
    qw_text_add(text, "\nfeature_importances:\n");
    for (size_t i = 0; i < count; i++)
        qw_text_format(text, "%s=%llu\n", schema->plain_names[order[i] - saving->importances],
                       (unsigned long long)*order[i]);
    qw_free((void *)order);
    return QW_OK;
}

/* In place, so that the trees' text is never held twice. */
static void prepend(const qw_text *front, qw_text *text) {
    const size_t size_bytes = text->size_bytes;
    qw_text_append(text, front->data, front->size_bytes);
    if (text->failed) return;
    memmove(text->data + front->size_bytes, text->data, size_bytes);
    memcpy(text->data, front->data, front->size_bytes);
}

qw_status qw_write_model_text(const qw_saving *saving, qw_text *text, qw_error *err) {
    const qw_model *model = saving->model;
    qw_text header = {0};
    write_header(model, &header);
    const qw_status status = write_trees(model, &header, text, err);
    if (status == QW_OK) prepend(&header, text);
    qw_text_free(&header);
    QW_CHECK(status);
    QW_CHECK(write_importances(saving, text, err));
    if (model->settings->params_block) {
        qw_text_add(text, "\nparameters:\n");
        qw_text_add(text, model->settings->params_block);
        qw_text_add(text, "\nend of parameters\n");
    }
    qw_text_add(text, "\npandas_categorical:");
    qw_write_pandas_levels(model, text);
    qw_text_add(text, "\n");
    return QW_OK;
}

/* As in LightGBM's files, they are counted from the first round wherever the range starts. */
static qw_status count_importances(const qw_model *model, qw_rounds rounds,
                                   qw_importance importance, double **out, qw_error *err) {
    const int32_t n_columns = qw_model_schema(model)->n_columns;
    QW_CHECK(QW_MALLOC(out, n_columns, err));
    QW_CHECK(qw_model_importance(model, (qw_rounds){0, rounds.count}, importance, *out, err));
    for (int32_t i = 0; i < n_columns; i++) (*out)[i] = QW_MIN(floor((*out)[i]), 1e19);
    return QW_OK;
}

static qw_status write_format(const qw_saving *saving, qw_model_format format, qw_text *text,
                              qw_error *err) {
    switch (format) {
    case QW_FORMAT_TEXT: return qw_write_model_text(saving, text, err);
    case QW_FORMAT_JSON: return qw_write_model_json(saving, text, err);
    case QW_FORMAT_C: return qw_write_model_source(saving, text, err);
    }
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "Unknown model format %d: it must be 0 (text), 1 (JSON) or 2 (C)", format);
}

qw_status qw_model_to_text(const qw_model *model, qw_model_format format, qw_rounds rounds,
                           qw_importance importance, char **out, size_t *size_bytes,
                           qw_error *err) {
    qw_status status = QW_OK;
    qw_model *part = NULL;
    double *importances = NULL;
    qw_text text = {0};
    *out = NULL;
    QW_TRY(qw_model_copy_to_save(model, rounds, &part, err));
    QW_TRY(count_importances(model, rounds, importance, &importances, err));
    QW_TRY(write_format(&(qw_saving){part, importances}, format, &text, err));
    if (size_bytes) *size_bytes = text.size_bytes;
    QW_TRY(qw_text_take(&text, out, err));
done:
    qw_text_free(&text);
    qw_free(importances);
    qw_model_free(part);
    return status;
}

qw_status qw_model_save(const qw_model *model, qw_model_format format, qw_rounds rounds,
                        qw_importance importance, const char *path, qw_error *err) {
    char *text = NULL;
    size_t size_bytes = 0;
    QW_CHECK(qw_model_to_text(model, format, rounds, importance, &text, &size_bytes, err));
    const qw_status status = qw_file_write(path, text, size_bytes, err);
    qw_free(text);
    return status;
}
