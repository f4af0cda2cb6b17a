/* Sums and exchanges among the ranks of a run: one rank for each GPU or CPU process.
 *
 * Every rank makes the same calls in the same order, even if it has no rows. NULL stands for a run
 * of one rank, for which each call does the obvious thing, so callers have no second path. A rank
 * that cannot go on returns the error from its job (cluster/team.h), and the others' calls then
 * fail with its message. `err` is the job's, so never NULL when there are several ranks. */
#ifndef QW_CLUSTER_RANKS_H
#define QW_CLUSTER_RANKS_H

#include "backend/backend.h"

typedef struct qw_ranks qw_ranks;

int32_t qw_ranks_size(const qw_ranks *ranks);
int32_t qw_ranks_self(const qw_ranks *ranks);

/* In the memory of the rank's back end, in place, in order with its other work. */
qw_status qw_ranks_sum(qw_ranks *ranks, int64_t *values, size_t count, qw_error *err);

/* `values` holds a block of `count` for each rank; only this rank's block is summed. */
qw_status qw_ranks_sum_scatter(qw_ranks *ranks, int64_t *values, size_t count, qw_error *err);
qw_status qw_ranks_broadcast(qw_ranks *ranks, int32_t root, void *bytes, size_t size_bytes,
                             qw_error *err);

/* In host memory. A gather takes the same size from each rank and gives all, in rank order. */
qw_status qw_ranks_sum_host(qw_ranks *ranks, int64_t *values, size_t count, qw_error *err);
qw_status qw_ranks_gather_host(qw_ranks *ranks, const void *own, size_t size_bytes, void *all,
                               qw_error *err);

/* Replaces `*value` with the least of all ranks', so that they can agree on a capacity. */
qw_status qw_ranks_least_host(qw_ranks *ranks, int64_t *value, qw_error *err);

/* qw_cluster_agree() for a job: every member of a process must give the same text. */
qw_status qw_ranks_agree(qw_ranks *ranks, const char *what, const char *text, qw_error *err);

#endif
