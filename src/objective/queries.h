/* A share's queries, prepared for ordering their rows and measuring the order. A query lies on one
 * rank, so none of these calls involves the others. */
#ifndef QW_OBJECTIVE_QUERIES_H
#define QW_OBJECTIVE_QUERIES_H

#include "dataset/share.h"
#include "math/query.h"
#include "params/params.h"

typedef struct qw_queries {
    const qw_share *share;
    int64_t longest;
    qw_order_args sorting; /* `to` is the latest order */
    qw_cutoff_args cutoffs;
} qw_queries;

/* `queries` starts zeroed, and is released even if this fails. The cut-offs ascend. */
qw_status qw_queries_init(qw_queries *queries, const qw_share *share, qw_param_int_list cutoffs,
                          qw_error *err);
void qw_queries_release(qw_queries *queries);

/* Finds the ideal DCG at each cut-off. The labels must have been checked to index `gains`. */
qw_status qw_queries_set_gains(qw_queries *queries, qw_param_double_list gains, qw_error *err);

/* Orders each query's rows by descending score, ties by row. `offsets` is NULL or by position. */
qw_status qw_queries_order(qw_queries *queries, const double *scores, const float *offsets,
                           qw_error *err);

#endif
