/* A team: the ranks of a run that live in this process, each with its back end.
 *
 * The first member works on the calling thread and each of the others on a lasting thread of its
 * own. Members may call qw_log() and qw_progress() freely: messages reach the user once, on the
 * calling thread, and cancelling stops them all. */
#ifndef QW_CLUSTER_TEAM_H
#define QW_CLUSTER_TEAM_H

#include "cluster/ranks.h"

typedef struct qw_team qw_team;

typedef struct qw_member {
    int32_t index; /* in this process: the `part` of a share, of `n_members` parts */
    qw_backend *backend;
    qw_ranks *ranks; /* NULL if the run has one rank */
} qw_member;

typedef struct qw_team_options {
    const int32_t *gpus; /* a device number or QW_CPU for each member */
    int32_t n_members;
    int32_t num_threads; /* divided among the members */
    int32_t verbosity;
    int32_t time_out;    /* minutes */
    qw_cluster *cluster; /* or NULL; the team keeps it alive */
} qw_team_options;

/* With a cluster, every process calls this together, and qw_team_run() too. */
qw_status qw_team_create(const qw_team_options *options, qw_team **out, qw_error *err);

/* Frees the back ends, so whatever lives in their memory goes first; any thread may free that. */
void qw_team_free(qw_team *team);

/* Whether a reset has taken the device of any member; see qw_backend_is_lost(). */
bool qw_team_is_lost(const qw_team *team);

/* "cpu, 8 threads", "2 x NVIDIA H100", "NVIDIA H100, rank 1 of 4". */
const char *qw_team_name(const qw_team *team);

/* `err` is never NULL. `member` lasts as long as the team, and between runs the calling thread may
 * use its back end, but not its ranks. */
typedef qw_status qw_job_fn(void *context, const qw_member *member, qw_error *err);

/* Runs `job` on every member and returns when all are done. If it fails on any rank, in any
 * process, the others' exchanges fail, and this returns the first cause. The team can then run the
 * next job. This settles the cluster (cluster/cluster.h), so jobs do not. */
qw_status qw_team_run(qw_team *team, qw_job_fn *job, void *context, qw_error *err);

#endif
