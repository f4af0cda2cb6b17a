/* Linear leaves: a ridge regression in each leaf, on the numerical features of its path. The
 * functions that take `**tree` replace it; if they fail, it is good only to be freed. */
#ifndef QW_TRAIN_LINEAR_H
#define QW_TRAIN_LINEAR_H

#include "train/leaves.h"

/* Makes each leaf a linear one that gives its value: with no terms, or with a zero for each. */
void qw_linear_set_constants(qw_tree *tree);
qw_status qw_linear_add_terms(qw_tree **tree, qw_error *err);

/* Solves for the constant and the terms of each leaf that has enough rows without a NaN, and lies
 * below no split on a monotone feature; the others stay as they are. All ranks call it together. */
qw_status qw_linear_fit(const qw_leaf_fit *fit, qw_tree *tree, qw_error *err);

/* Removes the terms that are zero. */
qw_status qw_linear_prune(qw_tree **tree, qw_error *err);

/* The feature whose raw values a term on this input column reads, if the share has them. */
qw_status qw_linear_feature(const qw_share *share, int32_t column, int32_t *out, qw_error *err);

#endif
