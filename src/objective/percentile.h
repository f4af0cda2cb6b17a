/* Percentiles of labels and residuals over the rows of all ranks, as LightGBM interpolates them. */
#ifndef QW_OBJECTIVE_PERCENTILE_H
#define QW_OBJECTIVE_PERCENTILE_H

#include "objective/objective.h"

typedef struct qw_percentile {
    const qw_share *share;
    const float *labels; /* in back-end memory */
    const double *precise_labels;
    const float *weights; /* or NULL, which is not the same as weights of 1 */
    float level;
    double rough_scale;
    int64_t max_buckets;
} qw_percentile;

/* Completes a percentile whose first five members are set. There is nothing to free. */
qw_status qw_percentile_prepare(qw_percentile *percentile, qw_error *err);

qw_status qw_percentile_of_labels(const qw_percentile *percentile, double *out, qw_error *err);

/* As qw_objective_renew(). */
qw_status qw_percentile_of_leaves(const qw_percentile *percentile, const qw_renewal *renewal,
                                  double *values, qw_error *err);

#endif
