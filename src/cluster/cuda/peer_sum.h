/* Exchanges among the GPUs of one process by device-to-device copies. All members call these
 * together, the last two after posting their memory (cluster/group.h). */
#ifndef QW_CLUSTER_CUDA_PEER_SUM_H
#define QW_CLUSTER_CUDA_PEER_SUM_H

#include "cluster/group.h"

/* Tries every link between two cards. If one stalls or garbles what it carries, warns and tells all
 * members that copies do not work. */
qw_status qw_peer_test(qw_ranks *ranks, bool *works, qw_error *err);

/* `count` is of all the values; with `scatter` they are a block for each rank. */
qw_status qw_peer_sum(qw_ranks *ranks, int64_t *values, size_t count, bool scatter, qw_error *err);

/* Only for a run that has no other process. */
qw_status qw_peer_broadcast(qw_ranks *ranks, int32_t root, void *bytes, size_t size_bytes,
                            qw_error *err);

#endif
