/* The ranks that share a process, each on a thread of its own, and how they meet.
 *
 * Nobody leaves a meeting before every other member has come to it or has finished the job, not
 * even after a failure. So between two meetings a member may read what the others have posted. */
#ifndef QW_CLUSTER_GROUP_H
#define QW_CLUSTER_GROUP_H

#include <stdatomic.h>

#include "base/thread.h"
#include "cluster/cluster.h"
#include "cluster/gpu_links.h"

typedef struct qw_group qw_group;

typedef enum qw_exchange_kind {
    QW_EXCHANGE_SUM,
    QW_EXCHANGE_SCATTER,
    QW_EXCHANGE_BROADCAST,
    QW_EXCHANGE_HOST, /* any kind, in host memory */
    QW_N_EXCHANGES,
} qw_exchange_kind;

/* What the ranks of a job asked for, whatever the link made of it. */
typedef struct qw_traffic {
    int64_t n_calls[QW_N_EXCHANGES];
    int64_t n_bytes[QW_N_EXCHANGES];
} qw_traffic;

struct qw_ranks {
    qw_group *group;
    qw_backend *backend;
    int32_t index; /* member 0 is on the caller's thread, and alone talks to other processes */

    uint64_t tag; /* the kind and size of the exchange that it is in */
    void *posted;

    const qw_gpu_link *link; /* what carries back-end memory; NULL for the host */
    int64_t link_epoch;      /* in which the link was chosen; -1 if it has not been */
    void *communicator;      /* NCCL's */
    bool holds_nccl;
    int64_t *inbox; /* back-end memory */
    size_t inbox_count;
    char *staging; /* host memory */
    size_t staging_bytes;
};

struct qw_group {
    qw_ranks *members;
    int32_t n_members;
    qw_cluster *cluster;
    int32_t *firsts; /* each process's first rank, then the number of ranks */
    size_t *starts;  /* room for member 0 to divide an exchange among the processes */
    int32_t verbosity;
    double time_out_s;
    int64_t epoch; /* changes, on all ranks alike, with each failure */
    qw_traffic traffic;
    atomic_bool has_stalled_copy;

    qw_mutex lock; /* for what follows */
    qw_condition changed;
    int32_t n_waiting;
    int32_t n_finished;
    atomic_uint n_meetings;
    bool was_sound; /* when the last meeting ended */
    atomic_bool has_failed;
    qw_status failure; /* the first of this job */
    qw_error reason;
};

/* The cluster is borrowed. The members' back ends are set later, and are borrowed too. */
qw_status qw_group_create(int32_t n_members, qw_cluster *cluster, qw_group **out, qw_error *err);
void qw_group_free(qw_group *group);

/* Numbers the ranks of all processes. Member 0 calls it before any exchange. */
qw_status qw_group_count_ranks(qw_group *group, qw_error *err);

/* A job: begin; each member works and finishes; member 0 ends it and learns the first failure. */
void qw_group_begin(qw_group *group);
void qw_group_finish(qw_ranks *ranks, qw_status status, const qw_error *err);
qw_status qw_group_end(qw_group *group, qw_error *err);

/* Makes a failure known at once, so that the others stop waiting for their devices. */
void qw_group_give_up(qw_ranks *ranks, qw_status status, const qw_error *err);

/* Brings `status`, explained in `err`, to a meeting. Succeeds for all members or for none. */
qw_status qw_group_meet(qw_ranks *ranks, qw_status status, qw_error *err);

/* The first meeting of an exchange. Fails unless all bring the same kind and size. */
qw_status qw_group_post(qw_ranks *ranks, uint8_t kind, size_t size, void *posted, qw_error *err);

/* For a wait on a device or a library: lets some time pass, and fails if the user has cancelled or
 * another rank has given up. `start_s` is when the wait began. */
qw_status qw_group_pause(qw_ranks *ranks, double start_s, qw_error *err);

/* Grows the member's staging buffer, whose contents are lost. */
qw_status qw_group_reserve_staging(qw_ranks *ranks, size_t size_bytes, qw_error *err);

/* Has member 0 add `count` values to the other processes'. With `scatter`, the values are a block
 * for each rank, and only the blocks of this process's ranks are summed. */
qw_status qw_group_sum_processes(qw_group *group, int64_t *values, size_t count, bool scatter,
                                 qw_error *err);

#endif
