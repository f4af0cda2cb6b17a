/* Fitting the leaves of a tree whose splits are fixed. All ranks call these together. */
#ifndef QW_TRAIN_LEAVES_H
#define QW_TRAIN_LEAVES_H

#include "dataset/share.h"
#include "model/tree.h"
#include "objective/objective.h"
#include "train/grower.h"

typedef struct qw_leaf_fit {
    const qw_share *share;
    const qw_params *params;
    const qw_gradient *gradients; /* of the tree's class */
    qw_row_leaves row_leaves;     /* rows out of the bag do not count */
} qw_leaf_fit;

/* Gives each leaf the value that growth would: smoothed along its path, and within the bounds of
 * monotone constraints. */
qw_status qw_leaves_fit(const qw_leaf_fit *fit, const qw_scales *scales, qw_tree *tree,
                        qw_error *err);

typedef struct qw_output_fit {
    const qw_params *params;
    const qw_feature *features;
    const qw_grown_tree *grown;
    const qw_scales *scales;
    const int64_t *counters; /* QW_LEAF_COUNTERS sums for each leaf */
} qw_output_fit;

/* The same for one output of a shared tree. Also sets its gains and weights. This concerns one rank
 * alone. */
qw_status qw_leaves_fit_output(const qw_output_fit *output, qw_tree *tree, qw_error *err);

/* Gives each leaf the objective's percentile of its residuals, if the objective has one. */
qw_status qw_leaves_renew(qw_objective *objective, const qw_renewal *renewal, qw_tree *tree,
                          qw_error *err);

#endif
