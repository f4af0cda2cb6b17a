/* Changes to a model's trees. Each takes effect at one moment, under the model's lock. */
#include "base/memory.h"
#include "math/random.h"
#include "model/lock.h"
#include "model/parts.h"

enum { SHUFFLE_SEED = 17 }; /* LightGBM's, so that both libraries give one order */

static qw_status reserve_trees(qw_model *model, int64_t n_trees, qw_error *err) {
    if (n_trees > INT32_MAX)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "A model holds at most %d trees", INT32_MAX);
    if ((size_t)n_trees <= model->capacity) return QW_OK;
    return QW_RESERVE(&model->trees, &model->capacity, n_trees, err);
}

static void put_tree(qw_model *model, int32_t index, const qw_tree *tree) {
    model->trees[index] = qw_tree_retain(tree);
    model->is_linear |= tree->is_linear;
}

static void replace_tree(qw_model *model, int32_t index, const qw_tree *tree) {
    const qw_tree *old = model->trees[index];
    put_tree(model, index, tree);
    qw_tree_free(old);
    qw_record_note_edit(&model->record, index / model->n_classes);
}

static void cut_record(qw_model *model) {
    qw_record_cut(&model->record, (qw_rounds){0, model->n_trees / model->n_classes});
}

qw_status qw_model_apply(qw_model *model, const qw_model_change *change, qw_error *err) {
    qw_lock(model);
    const int32_t n_kept = model->n_trees - change->n_removed;
    const qw_status status = reserve_trees(model, (int64_t)n_kept + change->n_added, err);
    if (status == QW_OK) {
        while (model->n_trees > n_kept) qw_tree_free(model->trees[--model->n_trees]);
        if (change->n_removed) cut_record(model);
        for (int32_t i = 0; i < change->n_swaps; i++)
            replace_tree(model, change->swaps[i].index, change->swaps[i].tree);
        for (int32_t i = 0; i < change->n_added; i++)
            put_tree(model, model->n_trees++, change->added[i]);
        if (change->n_added) cut_record(model);
        model->version++;
    }
    qw_unlock(model);
    return status;
}

static qw_status check_leaf(const qw_model *model, int32_t tree, int32_t leaf, qw_error *err) {
    if (tree < 0 || tree >= model->n_trees)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "There is no tree %d: the model has %d trees", tree,
                       model->n_trees);
    if (leaf < 0 || leaf >= model->trees[tree]->n_leaves)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "There is no leaf %d: tree %d has %d leaves", leaf,
                       tree, model->trees[tree]->n_leaves);
    return QW_OK;
}

qw_status qw_model_leaf_value(const qw_model *model, int32_t tree, int32_t leaf, double *out,
                              qw_error *err) {
    qw_lock(model);
    const qw_status status = check_leaf(model, tree, leaf, err);
    if (status == QW_OK) *out = model->trees[tree]->leaves[leaf].value;
    qw_unlock(model);
    return status;
}

qw_status qw_model_set_leaf_value(qw_model *model, int32_t tree, int32_t leaf, double value,
                                  qw_error *err) {
    qw_status status = QW_OK;
    qw_tree *copy = NULL;
    qw_lock(model);
    QW_TRY(check_leaf(model, tree, leaf, err));
    QW_TRY(qw_tree_copy(model->trees[tree], &copy, err));
    copy->leaves[leaf].value = fabs(value) <= QW_ZERO ? 0 : value;
    replace_tree(model, tree, copy);
    model->version++;
done:
    qw_unlock(model);
    qw_tree_free(copy);
    return status;
}

static void swap_rounds(qw_model *model, int32_t a, int32_t b) {
    for (int32_t k = 0; k < model->n_classes; k++) {
        const qw_tree *tree = model->trees[a * model->n_classes + k];
        model->trees[a * model->n_classes + k] = model->trees[b * model->n_classes + k];
        model->trees[b * model->n_classes + k] = tree;
    }
}

qw_status qw_model_shuffle(qw_model *model, qw_rounds rounds, qw_error *err) {
    (void)err;
    qw_lock(model);
    const qw_rounds range = qw_rounds_clamp(rounds, model->n_trees / model->n_classes);
    const int32_t end = range.first + range.count;
    qw_lcg lcg = {SHUFFLE_SEED};
    for (int32_t round = range.first; round < end - 1; round++)
        swap_rounds(model, round, round + 1 + qw_lcg_15_bits(&lcg) % (end - round - 1));
    if (range.count > 1) qw_record_clear(&model->record);
    model->version++;
    qw_unlock(model);
    return QW_OK;
}

static bool same_levels(const qw_levels *a, const qw_levels *b) {
    for (int32_t i = 0; i < QW_MIN(a->count, b->count); i++)
        if (strcmp(a->values[i], b->values[i]) != 0 && !qw_level_is_left_out(b->values[i]))
            return false;
    return true;
}

/* The other's trees must mean the same in this model. */
static qw_status check_mergeable(const qw_model *model, const qw_model *other, qw_error *err) {
    const qw_schema *ours = qw_model_schema(model);
    const qw_schema *theirs = qw_model_schema(other);
    if (model->n_classes != other->n_classes)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Cannot merge a model of %d trees a round into one of %d (num_class)",
                       other->n_classes, model->n_classes);
    if (theirs->n_columns > ours->n_columns)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Cannot merge a model of %d features into one of %d",
                       theirs->n_columns, ours->n_columns);
    for (int32_t i = 0; i < theirs->n_columns; i++) {
        const qw_levels *a = qw_schema_levels(ours, i);
        const qw_levels *b = qw_schema_levels(theirs, i);
        if (a && b && !same_levels(a, b))
            return QW_FAIL(err, QW_ERROR_ARGUMENT,
                           "Cannot merge models that number the categories of '%s' differently",
                           ours->names[i]);
    }
    return QW_OK;
}

static void put_in_front(qw_model *model, qw_model *front) {
    qw_record_clear(&model->record);
    if (model->n_trees == 0) {
        model->record = front->record;
        front->record = (qw_record){0};
    }
    if (!model->class_names) {
        model->class_names = front->class_names;
        front->class_names = NULL;
    }
    for (int32_t i = model->n_trees - 1; i >= 0; i--)
        model->trees[i + front->n_trees] = model->trees[i];
    for (int32_t i = 0; i < front->n_trees; i++) put_tree(model, i, front->trees[i]);
    model->n_trees += front->n_trees;
    model->version++;
}

qw_status qw_model_merge(qw_model *model, const qw_model *other, qw_error *err) {
    qw_model *front = NULL;
    QW_CHECK(check_mergeable(model, other, err));
    QW_CHECK(qw_model_copy(other, QW_ALL_ROUNDS, &front, err));
    qw_lock(model);
    const qw_status status = reserve_trees(model, (int64_t)model->n_trees + front->n_trees, err);
    if (status == QW_OK && front->n_trees > 0) put_in_front(model, front);
    qw_unlock(model);
    qw_model_free(front);
    return status;
}
