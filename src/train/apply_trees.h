/* Applying a model's trees to the binned rows of a share. Scores are in back-end memory, class
 * after class. These concern one rank alone. */
#ifndef QW_TRAIN_APPLY_TREES_H
#define QW_TRAIN_APPLY_TREES_H

#include "dataset/share.h"
#include "model/tree.h"

typedef struct qw_addend {
    const qw_tree *tree;
    int32_t class_number;
    bool is_negative;
} qw_addend;

/* Adds the trees in order, many in each pass. Fails if the bins cannot follow one of them. */
qw_status qw_apply_trees(const qw_share *share, const qw_addend *addends, int64_t count,
                         double *scores, qw_error *err);

/* Adds a tree whose rows' leaves are known, to the scores of its class. */
qw_status qw_apply_leaves(const qw_share *share, const qw_tree *tree, qw_row_leaves row_leaves,
                          double *scores, qw_error *err);

/* The same for a tree of each class, if they have the same splits. */
qw_status qw_apply_shared_leaves(const qw_share *share, qw_tree *const *trees, int32_t count,
                                 qw_row_leaves row_leaves, double *scores, qw_error *err);

/* Puts each row in the group that has the number of its leaf. `in_bag` may be NULL. */
qw_status qw_locate_leaves(const qw_share *share, const qw_tree *tree, const uint8_t *in_bag,
                           qw_row_groups groups, qw_error *err);

/* Room for such groups, for trees of up to `n_leaves`. A failure leaves something to be freed. */
qw_status qw_row_leaves_create(const qw_share *share, int32_t n_leaves, qw_row_leaves *out,
                               qw_error *err);
void qw_row_leaves_free(const qw_share *share, qw_row_leaves *row_leaves);

/* Adds a constant to the scores of one class. */
qw_status qw_scores_shift(const qw_share *share, double *scores, double offset, qw_error *err);

#endif
