/* Runs an objective and its metrics on rows given in host memory, at every site (sites.h). */
#ifndef QW_TESTS_LOSSES_H
#define QW_TESTS_LOSSES_H

#include "math/gradient.h"
#include "sites.h"

enum { MAX_CLASSES = 8, MAX_VALUES = 32, MAX_POSITIONS = 64, MAX_LEAVES = 500 };

#define NOT_RENEWED 12345.0

/* Only labels and scores are required. */
typedef struct loss_rows {
    int64_t count;
    float *labels;
    float *weights;
    double *scores;
    int32_t *query_starts;
    int32_t n_queries;
    int32_t *positions;
    int32_t n_positions;
    uint16_t *leaves; /* with QW_OUT_OF_BAG_16 */
    int32_t n_leaves;
    const int64_t *rounds; /* whose gradients are asked for, in order; NULL for round 0 alone */
    int32_t n_rounds;
    int64_t failing_call; /* of the emulated driver, counted from when the rows are in place */
} loss_rows;

typedef struct loss_results {
    double initial_scores[MAX_CLASSES];
    double metrics[MAX_VALUES];
    double leaves[MAX_LEAVES];
    float offsets[MAX_POSITIONS];
    bool trains_class[MAX_CLASSES];
    bool has_constant_hessian;
    qw_gradient *gradients; /* of the last round */
    int64_t n_gradients;
} loss_results;

/* Standard normal scores for MAX_CLASSES classes, and whole labels from 0 to `n_grades - 1`. */
loss_rows loss_rows_random(int64_t count, int32_t n_grades);

/* From 0.1 to 3.1. */
void loss_rows_weigh(loss_rows *rows);
void loss_rows_group(loss_rows *rows, const int32_t *sizes, int32_t n_queries);

qw_status loss_run(site where, const loss_rows *rows, const char *params, loss_results *out);

/* Checks that every site gives the same bits. */
loss_results loss_everywhere(const loss_rows *rows, const char *params);
void loss_fails_everywhere(const loss_rows *rows, const char *params, const char *fragment);

#endif
