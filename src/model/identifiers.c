/* What is saved of an identifier's levels: those that a split names. Trees send all others the way
 * of missing values, so no prediction changes. Codes must not change either, so each level that is
 * left out before the last named one has its place kept by its number: "~12". An
 * encoded column loses only the levels that count as unseen. */
#include "base/memory.h"
#include "input/match_levels.h"
#include "model/parts.h"

bool qw_level_is_left_out(const char *level) {
    return *level == '~' && level[1] && !level[1 + strspn(level + 1, "0123456789~")];
}

/* Returns how many levels must keep their places. A threshold on the codes needs them all. */
static int32_t mark_named(const qw_model *model, int32_t column, int32_t n_levels, bool *is_named) {
    int32_t count = 0;
    for (int32_t t = 0; t < model->n_trees; t++) {
        const qw_tree *tree = model->trees[t];
        for (const qw_tree_node *node = tree->nodes; node < tree->nodes + tree->n_leaves - 1;
             node++) {
            if (node->column != column) continue;
            if (!node->is_categorical) {
                memset(is_named, true, (size_t)n_levels);
                return n_levels;
            }
            for (int32_t i = 0; i < node->n_categories; i++) {
                const int32_t code = tree->categories[node->first_category + i];
                if (code >= n_levels) continue;
                is_named[code] = true;
                count = QW_MAX(count, code + 1);
            }
        }
    }
    return count;
}

/* Those that the encoding saw, and those that would otherwise be taken for one of them. */
static qw_status mark_seen(const qw_level_set *all, const qw_column_range *range, bool *is_named,
                           int32_t *count, qw_error *err) {
    QW_CHECK(qw_level_index_prepare(all, err));
    for (int32_t i = 1; i < range->n_categories; i++)
        if (range->categories[i] < all->view.count) is_named[range->categories[i]] = true;
    for (int32_t i = 0; i < all->view.count; i++) {
        is_named[i] |= qw_level_typed_otherwise(all, qw_span_of(all->values[i])) != i;
        if (is_named[i]) *count = i + 1;
    }
    return QW_OK;
}

static bool is_private(const qw_schema *schema, int32_t column) {
    return schema->traits[column] & (QW_TRAIT_IDENTIFIER | QW_TRAIT_IGNORED);
}

static qw_status keep_place(const qw_level_set *all, qw_level_set *kept, qw_error *err) {
    const int32_t position = kept->view.count;
    qw_text text = {0};
    qw_text_format(&text, "~%d", position);
    for (int32_t twin; !text.failed &&
                       (twin = qw_level_set_find(all, qw_span_of(text.data))) >= 0 &&
                       twin != position;)
        qw_text_add(&text, "~");
    qw_status status = qw_text_check(&text, err);
    if (status == QW_OK) status = qw_level_set_add(kept, qw_span_of(text.data), err);
    qw_text_free(&text);
    return status;
}

static qw_status keep_named(const qw_model *model, int32_t column, qw_error *err) {
    qw_status status = QW_OK;
    qw_level_set *all = model->columns->schema->levels[column];
    qw_level_set *kept = NULL;
    bool *is_named = NULL;
    QW_CHECK(QW_CALLOC(&is_named, all->view.count, err));
    qw_column_range *range = &model->columns->ranges[column];
    int32_t count = mark_named(model, column, all->view.count, is_named);
    if (!is_private(model->columns->schema, column))
        QW_TRY(mark_seen(all, range, is_named, &count, err));
    QW_TRY(qw_level_set_create(all->view.type, all->view.ordered, &kept, err));
    for (int32_t i = 0; i < count; i++)
        QW_TRY(is_named[i] ? qw_level_set_add(kept, qw_span_of(all->values[i]), err)
                           : keep_place(all, kept, err));
    model->columns->schema->levels[column] = kept;
    kept = all;
    int32_t n_categories = 0;
    for (int32_t i = 0; i < range->n_categories; i++)
        if (range->categories[i] < count) range->categories[n_categories++] = range->categories[i];
    range->n_categories = n_categories;
done:
    qw_level_set_free(kept);
    qw_free(is_named);
    return status;
}

static bool loses_levels(const qw_model *model, int32_t column) {
    const qw_schema *schema = qw_model_schema(model);
    const qw_levels *levels = qw_schema_levels(schema, column);
    return levels && levels->count > 0 && levels->type == QW_LEVEL_TEXT &&
           (is_private(schema, column) || model->columns->ranges[column].is_encoded);
}

qw_status qw_model_copy_to_save(const qw_model *model, qw_rounds rounds, qw_model **out,
                                qw_error *err) {
    qw_status status = QW_OK;
    const qw_schema *schema = qw_model_schema(model);
    QW_CHECK(qw_model_copy(model, rounds, out, err));
    for (int32_t i = 0; i < schema->n_columns; i++) {
        if (!loses_levels(model, i)) continue;
        if ((*out)->columns == model->columns) QW_TRY(qw_model_own_columns(*out, err));
        QW_TRY(keep_named(*out, i, err));
    }
    return QW_OK;
done:
    qw_model_free(*out);
    *out = NULL;
    return status;
}
