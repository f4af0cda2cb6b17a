/* Random models with awkward thresholds, and the plain reference for what they predict. */
#ifndef QW_TESTS_FORESTS_H
#define QW_TESTS_FORESTS_H

#include "math/random.h"
#include "model/parts.h"

typedef struct forest_shape {
    int32_t n_columns;
    int32_t n_classes;
    int32_t n_rounds;
    int32_t most_leaves;
    bool has_sets;
    bool is_linear;
    bool is_chain; /* every split is of the last leaf */
} forest_shape;

/* Binary or multiclass, with no trees. */
qw_model *forest_empty(int32_t n_columns, int32_t n_classes);
qw_model *forest_random(forest_shape shape, qw_lcg *lcg);
void forest_add_round(qw_model *model, forest_shape shape, qw_lcg *lcg);

/* Whether a column may be split by sets, and so takes no fractions. */
static inline bool forest_has_codes(int32_t column) {
    return column % 2 == 1;
}

/* Often a threshold, a neighbour of one, a category, or something that counts as missing. */
double forest_value(qw_lcg *lcg);

int32_t plain_leaf(const qw_tree *tree, const double *row);
double plain_output(const qw_tree *tree, const double *row);

/* Adds the tree's SHAP values and then its expected value, from their definition: the time is
 * exponential in the columns. */
void plain_contributions(const qw_tree *tree, const double *row, int32_t n_columns, double *out);

#endif
