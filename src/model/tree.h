/* One tree of a model, in terms of the input's columns and values.
 *
 * A tree is shared by counting references. Its maker fills it in; once a model holds it, it never
 * changes again, which is what lets other threads read it. To alter one, alter a copy. */
#ifndef QW_MODEL_TREE_H
#define QW_MODEL_TREE_H

#include <stdatomic.h>

#include "base/error.h"
#include "math/layout.h"

typedef struct qw_tree_node {
    int32_t column;
    int32_t children[2]; /* left, right: a node, or ~leaf. Node 0 is the root */
    uint8_t missing;     /* a qw_missing */
    bool default_left;
    bool is_categorical;
    double threshold;       /* numerical: values up to this one go left */
    int32_t first_category; /* categorical: its run of the tree's `categories`, which go left */
    int32_t n_categories;
    float gain;
    double value;
    double weight;
    int64_t count;
} qw_tree_node;

typedef struct qw_tree_leaf {
    double value;
    double weight;
    int64_t count;
    /* A linear leaf gives constant + its terms, or `value` if one of their columns is NaN. */
    double constant;
    int32_t first_term;
    int32_t n_terms;
} qw_tree_leaf;

typedef struct qw_tree_term {
    int32_t column;
    double coefficient;
} qw_tree_term;

typedef struct qw_tree_size {
    int32_t n_leaves;
    int32_t n_categories;
    int32_t n_terms;
} qw_tree_size;

typedef struct qw_tree {
    int32_t n_leaves; /* at least 1; there is one node fewer */
    int32_t n_categories;
    int32_t n_terms;
    bool is_linear;
    double shrinkage; /* the product of the rates applied since the last bias */
    qw_tree_node *nodes;
    qw_tree_leaf *leaves;
    int32_t *categories; /* not negative, and ascending within each node's run */
    qw_tree_term *terms;
    atomic_int n_references;
} qw_tree;

/* All zeros, with a shrinkage of 1 and one reference. */
qw_status qw_tree_create(qw_tree_size size, qw_tree **out, qw_error *err);
qw_status qw_tree_of_constant(double value, int64_t n_rows, qw_tree **out, qw_error *err);
qw_status qw_tree_copy(const qw_tree *tree, qw_tree **out, qw_error *err);

const qw_tree *qw_tree_retain(const qw_tree *tree);

/* Drops a reference. Accepts NULL. */
void qw_tree_free(const qw_tree *tree);

/* How many of its nodes are categorical. */
int32_t qw_tree_n_sets(const qw_tree *tree);

/* Whether every row reaches the leaf of the same number in both. */
bool qw_tree_has_same_splits(const qw_tree *a, const qw_tree *b);

/* Both apply to leaves, nodes and linear parts, and round what is within QW_ZERO of 0 to 0. Scaling
 * multiplies the shrinkage too; a bias sets it to 1. */
void qw_tree_scale(qw_tree *tree, double rate);
void qw_tree_add_bias(qw_tree *tree, double bias);

/* Fails unless every node and leaf is reached exactly once, through columns below `n_columns`. */
qw_status qw_tree_check(const qw_tree *tree, int32_t n_columns, qw_error *err);

#endif
