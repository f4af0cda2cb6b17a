/* Splits in terms of bins, as they are grown, and in terms of values, as a model holds them. */
#ifndef QW_TRAIN_CONVERT_H
#define QW_TRAIN_CONVERT_H

#include "binning/binning.h"
#include "model/tree.h"
#include "train/grower.h"

/* The tree before shrinkage. */
qw_status qw_tree_from_grown(const qw_grown_tree *grown, const qw_binning *binning, qw_tree **out,
                             qw_error *err);

/* The words that the sets of the tree's categorical rules take. */
int64_t qw_tree_set_words(const qw_tree *tree, const qw_binning *binning);

/* Writes a rule for each node, and their sets from word `first_word` of `sets` on. False if the
 * bins cannot tell the sides of some split apart, or lack a feature of a linear leaf. See
 * qw_rule_is_swapped() for rules on encoded features. */
bool qw_tree_to_rules(const qw_tree *tree, const qw_binning *binning, qw_rule *rules,
                      uint32_t *sets, int32_t first_word);

/* The same rules in an array that is the caller's, or NULL where that returns false. Their sets
 * follow them, from `*rules + n_leaves`. */
qw_status qw_tree_make_rules(const qw_tree *tree, const qw_binning *binning, qw_rule **rules,
                             qw_error *err);

/* Whether the bins can follow all of these trees. */
qw_status qw_trees_fit_bins(const qw_tree *const *trees, int32_t count, const qw_binning *binning,
                            bool *out, qw_error *err);

#endif
