/* The results of steps (steps/step.h) over the items of all ranks. */
#ifndef QW_CLUSTER_REDUCE_H
#define QW_CLUSTER_REDUCE_H

#include "backend/steps.h"
#include "cluster/ranks.h"

/* Sets `counters`, in back-end memory, to a step's sums over the items of all ranks, without
 * waiting. All ranks call it together; `ranks` may be NULL. */
qw_status qw_reduce_tally(qw_backend *backend, qw_ranks *ranks, qw_step_call call,
                          int64_t *counters, int64_t n_counters, qw_error *err);

/* These run a step on all ranks together, wait, and give the results over all their items in host
 * memory. `ranks` may be NULL. They are for SUM, for MAX, and for TOTAL and TALLY. */
qw_status qw_reduce_sum(qw_backend *backend, qw_ranks *ranks, qw_step_call call, double *out,
                        qw_error *err);
qw_status qw_reduce_max(qw_backend *backend, qw_ranks *ranks, qw_step_call call, uint64_t *out,
                        qw_error *err);
qw_status qw_reduce_total(qw_backend *backend, qw_ranks *ranks, qw_step_call call, int64_t *out,
                          int64_t n_counters, qw_error *err);

/* The same for a TALLY whose table is `n_slots` exact sums. */
qw_status qw_reduce_sum_slots(qw_backend *backend, qw_ranks *ranks, qw_step_call call, double *out,
                              int64_t n_slots, qw_error *err);

#endif
