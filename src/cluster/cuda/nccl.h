/* Exchanges among GPUs through NCCL, which is loaded when first needed. */
#ifndef QW_CLUSTER_CUDA_NCCL_H
#define QW_CLUSTER_CUDA_NCCL_H

#include "cluster/group.h"

/* All ranks call this together, on the CPU too, and get the same answer. If NCCL cannot serve them
 * all, that is no failure: it is said in the log. */
qw_status qw_nccl_open(qw_ranks *ranks, bool *works, qw_error *err);

/* Does nothing if it is not open, and never waits for another rank. */
void qw_nccl_close(qw_ranks *ranks);

/* These return when the exchange is complete, since only a wait of ours can have a deadline. The
 * members meet first. `count` is of all the values; with `scatter` they are a block for each rank.
 */
qw_status qw_nccl_sum(qw_ranks *ranks, int64_t *values, size_t count, bool scatter, qw_error *err);
qw_status qw_nccl_broadcast(qw_ranks *ranks, int32_t root, void *bytes, size_t size_bytes,
                            qw_error *err);

#endif
