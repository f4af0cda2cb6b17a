/* The ways in which GPUs exchange their memory without the host. cluster/cuda/ provides them. */
#ifndef QW_CLUSTER_GPU_LINKS_H
#define QW_CLUSTER_GPU_LINKS_H

#include "cluster/ranks.h"

/* All members call these together, the last two after posting their memory (cluster/group.h). */
typedef struct qw_gpu_link {
    /* All get the same answer. A link that cannot serve them is no failure: the log says why. */
    qw_status (*open)(qw_ranks *ranks, bool *works, qw_error *err);

    /* These return when the exchange is complete, since only a wait of ours can have a deadline.
     * `count` is of all the values; with `scatter` they are a block for each rank. */
    qw_status (*sum)(qw_ranks *ranks, int64_t *values, size_t count, bool scatter, qw_error *err);
    qw_status (*broadcast)(qw_ranks *ranks, int32_t root, void *bytes, size_t size_bytes,
                           qw_error *err);
} qw_gpu_link;

/* NCCL, which is loaded when first needed. Every rank of the run opens it, on the CPU too. */
extern const qw_gpu_link qw_nccl_link;

/* Does nothing if it is not open, and never waits for another rank. */
void qw_nccl_close(qw_ranks *ranks);

/* Device-to-device copies within a process. It serves only if every link between the cards works
 * (backend/cuda/peer.h), and broadcasts only in a run that has no other process. */
extern const qw_gpu_link qw_peer_link;

#endif
