/* The steps that follow a tree's growth: sums over its leaves, and adding trees to scores. */
#ifndef QW_STEPS_SCORE_H
#define QW_STEPS_SCORE_H

#include "math/gradient.h"
#include "math/layout.h"
#include "math/rows.h"
#include "steps/step.h"

/* ---- Trees over binned rows ----------------------------------------------------------------- */

/* A node is one load. Most split a plain column by number, and need nothing else. */
typedef struct QW_ALIGNED(16) qw_binned_node {
    int32_t children[2]; /* among all the forest's: a node, or ~leaf */
    uint16_t slab;
    uint8_t column; /* in the slab */
    uint8_t width;  /* of the slab; 0 for a node of another kind, whose rule decides */
    int16_t threshold;
    int16_t exception; /* the code that goes to the other side than the threshold says, or -1 */
} qw_binned_node;

typedef struct qw_binned_tree {
    int32_t root; /* a node, or ~leaf */
    int32_t class_number;
} qw_binned_tree;

typedef struct qw_binned_linear_leaf {
    double constant;
    int32_t first_term;
    int32_t n_terms;
} qw_binned_linear_leaf;

typedef struct qw_linear_term {
    double coefficient;
    int32_t feature;
} qw_linear_term;

typedef struct qw_binned_forest {
    int32_t n_trees;
    qw_binned_tree *trees;
    qw_binned_node *nodes;
    qw_rule *rules; /* one for each node */
    uint32_t *sets;
    double *values;
    qw_binned_linear_leaf *linear; /* NULL unless some leaf is linear */
    qw_linear_term *terms;
} qw_binned_forest;

typedef struct qw_forest_args {
    qw_binned_forest forest;
    qw_bins bins;
    const float *raw_values;
    qw_row_leaves row_leaves;
    int64_t first_block;
    double *scores;
} qw_forest_args;

/* The child of node `at` that the row goes to, chosen without a branch. */
QW_INLINE int32_t qw_forest_child(const qw_forest_args *args, int32_t at, int64_t row) {
    const qw_binned_node node = args->forest.nodes[at];
    bool goes_left;
    if (node.width) {
        const int64_t slab_start = node.slab * (args->bins.n_rows * QW_SLAB_COLUMNS);
        const int32_t code = args->bins.codes[slab_start + row * node.width + node.column];
        goes_left = (code <= node.threshold) != (code == node.exception);
    } else {
        const qw_rule *rule = &args->forest.rules[at];
        const qw_feature *feature = &args->bins.features[rule->feature];
        const int32_t bin = qw_row_bin(&args->bins, feature, row);
        goes_left = qw_goes_left(rule, feature, args->forest.sets, bin);
    }
    return node.children[1] ^ ((node.children[0] ^ node.children[1]) & -(int32_t)goes_left);
}

QW_INLINE int32_t qw_forest_leaf(const qw_forest_args *args, int32_t at, int64_t row) {
    while (at >= 0) at = qw_forest_child(args, at, row);
    return ~at;
}

QW_INLINE double qw_forest_output(const qw_forest_args *args, int32_t leaf, int64_t row) {
    if (!args->forest.linear) return args->forest.values[leaf];
    const qw_binned_linear_leaf linear = args->forest.linear[leaf];
    double output = linear.constant;
    for (int32_t i = 0; i < linear.n_terms; i++) {
        const qw_linear_term term = args->forest.terms[linear.first_term + i];
        const float value = args->raw_values[term.feature * args->bins.n_rows + row];
        if (value != value) return args->forest.values[leaf];
        output += term.coefficient * value;
    }
    return output;
}

enum { QW_FOREST_BLOCK = 64 }; /* rows */

/* A block's rows go down each tree together, level by level, so that their loads overlap. On a GPU
 * each row has a thread instead. */
QW_INLINE void qw_add_forest(const qw_forest_args *args, int64_t block) {
    const int64_t first = (args->first_block + block) * QW_FOREST_BLOCK;
    const int32_t count = (int32_t)QW_MIN(args->bins.n_rows - first, QW_FOREST_BLOCK);
    int32_t places[QW_FOREST_BLOCK];
    int32_t moving[QW_FOREST_BLOCK];
    for (int32_t number = 0; number < args->forest.n_trees; number++) {
        const qw_binned_tree tree = args->forest.trees[number];
        for (int32_t i = 0; i < count; i++) {
            places[i] = tree.root;
            moving[i] = i;
        }
        for (int32_t n_moving = tree.root < 0 ? 0 : count; n_moving > 0;) {
            const int32_t n_before = n_moving;
            n_moving = 0;
            for (int32_t j = 0; j < n_before; j++) {
                const int32_t i = moving[j];
                places[i] = qw_forest_child(args, places[i], first + i);
                moving[n_moving] = i;
                n_moving += places[i] >= 0;
            }
        }
        double *scores = args->scores + tree.class_number * args->bins.n_rows + first;
        for (int32_t i = 0; i < count; i++)
            scores[i] += qw_forest_output(args, ~places[i], first + i);
    }
}

/* For a forest of one tree, whose rows' leaves are known. `scores` are those of its class. */
QW_INLINE void qw_add_leaves(const qw_forest_args *args, int64_t row) {
    args->scores[row] += qw_forest_output(args, qw_row_leaf(args->row_leaves, row), row);
}

typedef struct qw_locate_args {
    qw_forest_args walk; /* one tree; its `row_leaves` get a group for each leaf */
    const uint8_t *in_bag;
} qw_locate_args;

QW_INLINE void qw_locate_row(const qw_locate_args *args, int64_t row) {
    const int32_t leaf = qw_forest_leaf(&args->walk, args->walk.forest.trees[0].root, row);
    qw_row_set_group(args->walk.row_leaves.groups, row, leaf, !args->in_bag || args->in_bag[row]);
}

/* ---- Whole arrays of scores ----------------------------------------------------------------- */

typedef struct qw_rescale_args {
    const double *scores;
    double *out;
    double divisor;
    double offset;
} qw_rescale_args;

QW_INLINE void qw_shift_score(const qw_rescale_args *args, int64_t at) {
    args->out[at] = args->scores[at] + args->offset;
}

QW_INLINE void qw_divide_score(const qw_rescale_args *args, int64_t at) {
    args->out[at] = args->scores[at] / args->divisor;
}

/* DART: the trees that `without` lacks now count `factor` times what they did. */
typedef struct qw_return_args {
    double *scores;
    const double *without;
    double factor;
} qw_return_args;

QW_INLINE void qw_return_dropped(const qw_return_args *args, int64_t at) {
    args->scores[at] = args->without[at] + (args->scores[at] - args->without[at]) * args->factor;
}

/* ---- Sums over leaves ----------------------------------------------------------------------- */

enum { QW_LEAF_COUNTERS = 3 }; /* g, h and the count */

typedef struct qw_leaf_sum_args {
    const qw_gradient *gradients;
    qw_scales scales;
    qw_row_leaves row_leaves;
} qw_leaf_sum_args;

QW_INLINE void qw_sum_leaves(const qw_leaf_sum_args *args, int64_t row, qw_tally tally) {
    if (!qw_row_in_bag(args->row_leaves.groups, row)) return;
    const int64_t counter = (int64_t)qw_row_leaf(args->row_leaves, row) * QW_LEAF_COUNTERS;
    const qw_sum sum = qw_gradient_scale(&args->scales, args->gradients[row]);
    qw_tally_add(tally, counter, sum.g);
    qw_tally_add(tally, counter + 1, sum.h);
    qw_tally_count(tally, counter + 2);
}

/* The normal equations of a linear leaf, whose last unknown is its constant. Its sums are the count
 * of its rows and then, for each unknown, x g and the rest of that row of the triangle x h x'. */
typedef struct qw_leaf_system {
    int64_t first_sum; /* -1 leaves the leaf out of this pass */
    int32_t first_feature;
    int32_t n_features;
} qw_leaf_system;

enum { QW_SYSTEM_LEAVES = 1024 }; /* a pass takes consecutive leaves, and at most this many */

typedef struct qw_system_args {
    const qw_gradient *gradients;
    const float *raw_values;
    int64_t n_rows;
    qw_row_leaves row_leaves;
    const qw_leaf_system *systems;
    const int32_t *features;
} qw_system_args;

QW_INLINE float qw_system_value(const qw_system_args *args, qw_leaf_system system, int32_t unknown,
                                int64_t row) {
    if (unknown == system.n_features) return 1;
    return args->raw_values[args->features[system.first_feature + unknown] * args->n_rows + row];
}

QW_INLINE int64_t qw_system_n_sums(int64_t n_features) {
    return 1 + (n_features + 1) * (n_features + 4) / 2;
}

/* Rows with a missing value count for nothing. */
QW_INLINE bool qw_system_takes(const qw_system_args *args, qw_leaf_system system, int64_t row) {
    if (system.first_sum < 0 || !qw_row_in_bag(args->row_leaves.groups, row)) return false;
    bool is_complete = true;
    for (int32_t i = 0; i < system.n_features; i++) {
        const float value = qw_system_value(args, system, i, row);
        is_complete &= value == value;
    }
    return is_complete;
}

/* What a row adds to one sum. Factors that the sum lacks are 1. */
QW_INLINE double qw_system_term(double value, double derivative, double other_value) {
    return value * derivative * other_value;
}

QW_INLINE void qw_sum_systems(const qw_system_args *args, int64_t row, qw_tally tally) {
    const qw_leaf_system system = args->systems[qw_row_leaf(args->row_leaves, row)];
    if (!qw_system_takes(args, system, row)) return;
    const qw_gradient gradient = args->gradients[row];
    int64_t slot = system.first_sum;
    qw_tally_add_exact(tally, slot++, 1);
    for (int32_t i = 0; i <= system.n_features; i++) {
        const double value = qw_system_value(args, system, i, row);
        qw_tally_add_exact(tally, slot++, qw_system_term(value, gradient.g, 1));
        for (int32_t j = i; j <= system.n_features; j++)
            qw_tally_add_exact(
                tally, slot++,
                qw_system_term(value, gradient.h, qw_system_value(args, system, j, row)));
    }
}

typedef struct qw_rounding_args {
    const qw_exact *sums;
    double *out;
} qw_rounding_args;

QW_INLINE void qw_round_sum(const qw_rounding_args *args, int64_t at) {
    args->out[at] = qw_exact_value(&args->sums[at]);
}

#define QW_SCORE_STEPS(STEP)                        \
    STEP(WARP, qw_add_forest, qw_forest_args, 0)    \
    STEP(MAP, qw_add_leaves, qw_forest_args, 0)     \
    STEP(MAP, qw_locate_row, qw_locate_args, 0)     \
    STEP(MAP, qw_shift_score, qw_rescale_args, 0)   \
    STEP(MAP, qw_divide_score, qw_rescale_args, 0)  \
    STEP(MAP, qw_return_dropped, qw_return_args, 0) \
    STEP(TALLY, qw_sum_leaves, qw_leaf_sum_args, 0) \
    STEP(BLOCK, qw_sum_systems, qw_system_args, 0)  \
    STEP(HEAVY, qw_round_sum, qw_rounding_args, 0)
QW_SCORE_STEPS(QW_DECLARE_STEP)

#endif
