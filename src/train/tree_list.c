#include "train/tree_list.h"

#include "base/memory.h"

static void cut(qw_tree_list *list, int32_t count) {
    while (list->count > count) qw_tree_free(list->items[--list->count]);
}

void qw_tree_list_free(qw_tree_list *list) {
    cut(list, 0);
    qw_free((void *)list->items);
    *list = (qw_tree_list){0};
}

int32_t qw_tree_list_common(const qw_tree_list *a, const qw_tree_list *b) {
    int32_t count = 0;
    while (count < a->count && count < b->count && a->items[count] == b->items[count]) count++;
    return count;
}

qw_status qw_tree_list_assign(qw_tree_list *list, const qw_tree_list *from, qw_error *err) {
    QW_CHECK(QW_RESERVE(&list->items, &list->capacity, from->count, err));
    cut(list, qw_tree_list_common(list, from));
    for (; list->count < from->count; list->count++)
        list->items[list->count] = qw_tree_retain(from->items[list->count]);
    return QW_OK;
}

qw_status qw_tree_list_read(qw_tree_list *list, const qw_model *model, qw_error *err) {
    const int32_t count = qw_model_n_trees(model);
    QW_CHECK(QW_RESERVE(&list->items, &list->capacity, count, err));
    cut(list, 0);
    for (; list->count < count; list->count++)
        list->items[list->count] = qw_model_tree(model, list->count);
    return QW_OK;
}

qw_status qw_tree_list_apply(qw_tree_list *list, qw_model *model, const qw_model_change *change,
                             qw_error *err) {
    const int64_t most = (int64_t)list->count + change->n_added;
    QW_CHECK(QW_RESERVE(&list->items, &list->capacity, most, err));
    QW_CHECK(qw_model_apply(model, change, err));
    cut(list, list->count - change->n_removed);
    for (int32_t i = 0; i < change->n_swaps; i++) {
        const qw_tree *old = list->items[change->swaps[i].index];
        list->items[change->swaps[i].index] = qw_tree_retain(change->swaps[i].tree);
        qw_tree_free(old);
    }
    for (int32_t i = 0; i < change->n_added; i++)
        list->items[list->count++] = qw_tree_retain(change->added[i]);
    return QW_OK;
}
