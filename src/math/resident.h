/* What resident rounds (backend/resident.h) send back to the host. */
#ifndef QW_MATH_RESIDENT_H
#define QW_MATH_RESIDENT_H

#include "math/split.h"

enum {
    QW_RESIDENT_SETS = 4,        /* of rows, with the training data */
    QW_RESIDENT_MAX_NODES = 2048 /* that a tree may try */
};

/* A split that best-first growth made. Nodes are numbered in the order in which they were tried,
 * from the root's 0, and siblings are neighbours. */
typedef struct qw_resident_split {
    qw_sum left_sum;
    double outputs[2];
    double gain;
    qw_rule rule; /* a categorical one's set is that of its place among the splits */
    int32_t node;
    int32_t left;
    bool counts_left; /* which child's rows were counted */
} qw_resident_split;

/* Each is worse than the one before. The later trees of the launch are of no use either. */
typedef enum qw_resident_outcome {
    QW_RESIDENT_GROWN,
    QW_RESIDENT_LACKS_HISTOGRAMS, /* too many gains are alike to tell which nodes need none */
    QW_RESIDENT_DECLINED,         /* for a gradient that is not finite, or a negative hessian */
} qw_resident_outcome;

typedef struct qw_resident_tree {
    qw_sum sum; /* of the root; not set if there is no split */
    qw_scales scales;
    int32_t n_splits;
    qw_resident_outcome outcome;
} qw_resident_tree;

/* Arrays with a part for each tree, round after round. */
typedef struct qw_resident_trees {
    qw_resident_tree *trees;
    qw_resident_split *splits; /* `max_splits` each, parents before their children */
    uint32_t *sets;            /* `n_set_words` for each of those */
    int32_t *counts;           /* `max_pairs` each: of the root's rows, then one of each pair's */
    int32_t max_splits;
    int32_t n_set_words;
    int32_t max_pairs;
} qw_resident_trees;

/* The place in `counts` of a node and its sibling. */
QW_INLINE int32_t qw_pair_of(int32_t node) {
    return (node + 1) / 2;
}

#endif
