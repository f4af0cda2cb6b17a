/* The background of interventional SHAP values: its rows as keys, and their patterns in the leaves
 * (math/interventional.h). Patterns could outgrow any memory, so they are made a part at a time,
 * and the parts' results add up. */
#ifndef QW_PREDICT_BACKGROUND_H
#define QW_PREDICT_BACKGROUND_H

#include "predict/plan.h"

/* All zeros is an empty one. */
typedef struct qw_background {
    uint64_t *keys; /* as qw_row_masks has them */
    size_t capacity;
    int64_t n_rows;
} qw_background;

/* Makes room for more rows, and then takes a batch of their keys. They count once the caller has
 * raised `n_rows`. */
qw_status qw_background_reserve(qw_background *background, const qw_plan *plan, int64_t n_more,
                                qw_error *err);
qw_status qw_background_take(void *background, const qw_plan *plan, const qw_predict_batch *batch,
                             qw_error *err);

/* Some of the rows, in some of the trees. */
typedef struct qw_background_part {
    int64_t first_row;
    int32_t n_rows;
    int32_t first_tree;
    int32_t end_tree;
} qw_background_part;

/* The first part comes after one of all zeros. False, with no change, after the last. */
bool qw_background_next_part(const qw_background *background, const qw_plan *plan,
                             qw_background_part *part);

/* In host memory. `*out` is the caller's to free, even on failure. */
qw_status qw_patterns_find(const qw_background *background, const qw_plan *plan,
                           qw_background_part part, qw_pool *pool, qw_patterns *out, qw_error *err);
void qw_patterns_free(qw_patterns *patterns);

/* The table of qw_over_binomial(). */
qw_status qw_plan_add_binomials(qw_plan *plan, qw_error *err);

#endif
