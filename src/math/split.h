/* What a split search is given and what it returns. Pointers are into back-end memory. */
#ifndef QW_MATH_SPLIT_H
#define QW_MATH_SPLIT_H

#include "math/gain.h"
#include "math/gradient.h"
#include "math/layout.h"

/* The outputs that monotone constraints leave to a node. */
typedef struct qw_range {
    double low;
    double high;
} qw_range;

typedef struct qw_child_ranges {
    qw_range left;
    qw_range right;
} qw_child_ranges;

typedef struct qw_feature_rules {
    double contribution; /* multiplies the gain */
    double coupled_cost; /* CEGB's, until some split has used the feature */
    double lazy_cost;    /* CEGB's, for each row that has not paid */
    int32_t direction;   /* monotone: -1, 0 or 1 */
    int32_t draw;        /* keys its random choices: its place among those that are not too rare */
} qw_feature_rules;

/* A histogram has up to three planes of cells: the sums; the rows' true counts, as sums of h = 1;
 * and for each feature the count of rows that have not paid its lazy cost. */
typedef struct qw_split_rules {
    const qw_feature *features;
    const qw_feature_rules *feature_rules;
    qw_penalty penalty;
    double min_gain;
    double row_cost; /* CEGB's, for each row of the node */
    double cat_l2;
    double cat_smooth;
    int32_t min_count;
    int32_t min_true_count; /* what a side must truly have, beside its estimate; or 0 */
    int32_t min_group_count;
    int32_t max_categories;
    int32_t max_onehot_bins;
    int32_t count_plane;  /* its first cell, or 0 if counts are estimated from hessians */
    int32_t unpaid_plane; /* its first cell, or 0 */
    int32_t n_set_words;  /* room for the largest categorical set */
    bool is_monotone;
    bool is_random;    /* extra_trees */
    bool is_quantized; /* which rounds running counts, not each bin's */
    bool keeps_dead;   /* the host reads histograms, so dead features' cells must be right too */
    bool has_free_outputs; /* no limit or smoothing keeps a leaf from its best output */
    bool weighs_features;  /* costs or factors set one feature's gains against another's */
} qw_split_rules;

/* What the searches of one tree share. */
typedef struct qw_tree_rules {
    const int32_t *features; /* those to search, ascending */
    int32_t n_features;
    double g_unit;
    double h_unit;
    int64_t min_h; /* at least 1 */
} qw_tree_rules;

/* All but its features. */
QW_INLINE qw_tree_rules qw_tree_rules_of(const qw_scales *scales, double min_hessian) {
    const double min_h = -floor(-min_hessian / scales->h.unit);
    const qw_tree_rules rules = {NULL, 0, scales->g.unit, scales->h.unit,
                                 (int64_t)QW_MIN(QW_MAX(min_h, 1), 4611686018427387904.0)};
    return rules;
}

QW_INLINE qw_leaf_sums qw_tree_sums(const qw_tree_rules *tree, qw_sum sum, int64_t count) {
    const qw_leaf_sums sums = {(double)sum.g * tree->g_unit, (double)sum.h * tree->h_unit, count};
    return sums;
}

QW_INLINE double qw_root_output(qw_sum sum, const qw_tree_rules *tree, const qw_penalty *penalty) {
    if (sum.h <= 0) return 0;
    const qw_leaf_sums sums = qw_tree_sums(tree, sum, 0);
    return qw_unsmoothed_output(sums.g, sums.h, penalty);
}

/* Best-first growth splits the leaf of the greater gain first. Of equal gains the lower `order`
 * goes first, which has the feature above the leaf's number. Gains are doubles or, if positive,
 * their bits. */
#define QW_SPLITS_FIRST(gain, order, other_gain, other_order) \
    (((gain) > (other_gain)) | (((gain) == (other_gain)) & ((order) < (other_order))))

/* If max_depth alone keeps the leaves in bounds, every split that gains is made. */
QW_INLINE bool qw_depth_bounds_leaves(int32_t max_depth, int32_t max_leaves) {
    return max_depth < 31 && 1 << max_depth <= max_leaves;
}

enum {
    QW_FEATURE_BARRED = 1, /* may not split this node, though it stays live for those below */
    QW_FEATURE_PAID = 2,   /* used above this node, so all its rows have paid the lazy cost */
};

enum {
    QW_SEARCH_ALL = -1,
    QW_SEARCH_NONE = -2, /* only complete the histogram */
};

/* One node to search. Its histogram is first completed: the sibling's cells are subtracted, and
 * absent bins derived. A feature with no candidate above the node's own gain is dead in all the
 * node's descendants, as it is in LightGBM. */
typedef struct qw_search {
    qw_sum total;
    qw_tree_rules tree;
    qw_sum *cells;
    const qw_sum *sibling;   /* or NULL; if set, the search before this one is the sibling's */
    qw_sum *true_counts;     /* or NULL; laid out as the count plane is. See qw_has_rows() */
    const uint8_t *was_live; /* for each feature; NULL if all are */
    uint8_t *is_live;        /* written if qw_marks_live(); may be `was_live` */
    const uint8_t *flags;    /* for each feature, or NULL */
    const qw_child_ranges *ranges; /* for each threshold's cell; NULL if `range` serves them all */
    qw_range range;
    double output;
    double monotone_factor; /* on the gains of constrained features */
    uint64_t random_key;
    int64_t count;         /* of its rows; if `task` is set, of its parent's */
    int32_t task;          /* that counts the rows of the child built from rows, or -1 */
    int32_t group;         /* of its rows */
    int32_t first_counted; /* the cell at which `true_counts` starts */
    int32_t scope; /* QW_SEARCH_ALL, QW_SEARCH_NONE, or one feature, whose gain bears no costs */
} qw_search;

/* Features are live by the estimates, so a search with true counts, which always follows one
 * without, leaves them as they are. */
QW_INLINE bool qw_marks_live(const qw_search *node) {
    return node->scope == QW_SEARCH_ALL && !node->true_counts;
}

/* Rows on one side of a split. The count is an estimate unless there is a count plane. */
typedef struct qw_side {
    qw_sum sum;
    int64_t count;
} qw_side;

typedef struct qw_split {
    qw_side left;
    double gain; /* -infinity for none */
    double outputs[2];
    qw_rule rule;   /* the feature is -1 for none; a categorical set travels beside the split */
    bool is_sorted; /* from the sorted categorical search, so cat_l2 applies */
} qw_split;

/* A bin of a categorical feature, and its place in the order from which sets are chosen. */
typedef struct QW_ALIGNED(16) qw_category {
    uint64_t key;
    int32_t bin;
} qw_category;

QW_INLINE qw_split qw_no_split(void) {
    const qw_split split = {{{0, 0}, 0}, -QW_INFINITY, {0, 0}, {-1, 0, false}, false};
    return split;
}

/* The greater gain wins, and then the lower feature. */
QW_INLINE bool qw_gain_beats(double gain, int32_t feature, double rival_gain,
                             int32_t rival_feature) {
    return gain > rival_gain || (gain == rival_gain && (uint32_t)feature < (uint32_t)rival_feature);
}

QW_INLINE bool qw_split_beats(const qw_split *split, const qw_split *rival) {
    return qw_gain_beats(split->gain, split->rule.feature, rival->gain, rival->rule.feature);
}

#endif
