/* References to a run of a model's trees. Trees never change, so two lists that hold the same
 * pointers stand for the same predictions. All zeros is an empty list. */
#ifndef QW_TRAIN_TREE_LIST_H
#define QW_TRAIN_TREE_LIST_H

#include "model/model.h"

typedef struct qw_tree_list {
    const qw_tree **items;
    int32_t count;
    size_t capacity;
} qw_tree_list;

void qw_tree_list_free(qw_tree_list *list);

/* How many trees at the front are the same in both. */
int32_t qw_tree_list_common(const qw_tree_list *a, const qw_tree_list *b);

/* These leave the list as it was if they fail. */
qw_status qw_tree_list_assign(qw_tree_list *list, const qw_tree_list *from, qw_error *err);
qw_status qw_tree_list_read(qw_tree_list *list, const qw_model *model, qw_error *err);

/* Makes the change in the model and in `list`, which holds the model's trees, or in neither. */
qw_status qw_tree_list_apply(qw_tree_list *list, qw_model *model, const qw_model_change *change,
                             qw_error *err);

#endif
