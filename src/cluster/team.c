#include "cluster/team.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"
#include "cluster/group.h"
#include "cluster/transport.h"

typedef struct seat {
    qw_member member;
    qw_team *team;
    int32_t gpu;
    qw_thread thread;
} seat;

typedef struct remark {
    char *message;
    qw_log_level level;
    int32_t index; /* of the member that made it */
} remark;

struct qw_team {
    seat *seats;
    int32_t n_members;
    int32_t n_threads; /* started, for members 1 and up */
    int32_t num_threads;
    int32_t verbosity;
    int64_t owner;
    qw_cluster *cluster;
    qw_group *group; /* NULL if the run has one rank */
    char name[256];

    qw_mutex lock; /* for what follows */
    qw_condition wake;
    uint64_t n_jobs;
    qw_job_fn *job; /* NULL sends the threads home */
    void *context;
    remark *remarks; /* of this job */
    size_t n_remarks;
    size_t n_delivered;
    size_t remark_capacity;
};

/* ---- Messages ------------------------------------------------------------------------------- */

/* On the calling thread only. */
static void deliver_remarks(qw_team *team) {
    qw_mutex_lock(&team->lock);
    while (team->n_delivered < team->n_remarks) {
        const remark next = team->remarks[team->n_delivered++];
        qw_mutex_unlock(&team->lock);
        qw_log_deliver(next.level, next.message);
        qw_mutex_lock(&team->lock);
    }
    qw_mutex_unlock(&team->lock);
}

/* Members run the same program, so most of what one says the others say too. */
static void take_remark(void *context, qw_log_level level, const char *message) {
    const seat *self = context;
    qw_team *team = self->team;
    remark added = {.level = level, .index = self->member.index};
    qw_mutex_lock(&team->lock);
    bool is_new = true;
    for (size_t i = 0; i < team->n_remarks && is_new; i++)
        is_new =
            team->remarks[i].index == added.index || strcmp(team->remarks[i].message, message) != 0;
    if (is_new &&
        QW_RESERVE(&team->remarks, &team->remark_capacity, team->n_remarks + 1, NULL) == QW_OK &&
        qw_string_copy(&added.message, message, NULL) == QW_OK)
        team->remarks[team->n_remarks++] = added;
    qw_mutex_unlock(&team->lock);
    if (added.index == 0) deliver_remarks(team);
}

static void report_traffic(const qw_team *team) {
    const qw_traffic *traffic = &team->group->traffic;
    static const char *const names[QW_N_EXCHANGES] = {"all-reduce", "reduce-scatter", "broadcast",
                                                      "host"};
    for (int kind = 0; kind < QW_N_EXCHANGES; kind++)
        if (traffic->n_calls[kind] > 0)
            qw_log(team->verbosity, QW_LOG_DEBUG,
                   "Exchanged %" PRId64 " bytes in %" PRId64 " %s calls", traffic->n_bytes[kind],
                   traffic->n_calls[kind], names[kind]);
}

/* ---- Jobs ----------------------------------------------------------------------------------- */

static void do_job(seat *self, qw_job_fn *job, void *context) {
    qw_error err = {""};
    qw_log_divert(take_remark, self);
    const qw_status status = job(context, &self->member, &err);
    qw_log_divert(NULL, NULL);
    qw_group_finish(self->member.ranks, status, &err);
}

static bool may_go_on(void *context, const char *stage, int64_t done, int64_t total) {
    (void)stage, (void)done, (void)total;
    const qw_group *group = context;
    return !group->has_failed;
}

static void work(void *argument) {
    seat *self = argument;
    qw_team *team = self->team;
    qw_set_progress_callback(may_go_on, team->group);
    for (uint64_t n_done = 0;; n_done++) {
        qw_mutex_lock(&team->lock);
        while (team->n_jobs == n_done) qw_condition_wait(&team->wake, &team->lock);
        qw_job_fn *job = team->job;
        void *context = team->context;
        qw_mutex_unlock(&team->lock);
        if (!job) return;
        do_job(self, job, context);
    }
}

static void announce(qw_team *team, qw_job_fn *job, void *context) {
    qw_mutex_lock(&team->lock);
    team->job = job;
    team->context = context;
    team->n_jobs++;
    qw_condition_wake_all(&team->wake);
    qw_mutex_unlock(&team->lock);
}

qw_status qw_team_run(qw_team *team, qw_job_fn *job, void *context, qw_error *err) {
    qw_error unwanted;
    if (!err) err = &unwanted;
    if (!team->group) return job(context, &team->seats[0].member, err);
    if (team->owner != qw_process_id())
        return QW_FAIL(err, QW_ERROR_CLUSTER,
                       "A forked process cannot go on with its parent's run on several ranks");
    qw_group_begin(team->group);
    announce(team, job, context);
    do_job(&team->seats[0], job, context);
    const qw_status status = qw_group_end(team->group, err);
    deliver_remarks(team);
    for (size_t i = 0; i < team->n_remarks; i++) qw_free(team->remarks[i].message);
    team->n_remarks = team->n_delivered = 0;
    report_traffic(team);
    return qw_cluster_settle(team->cluster, status, err);
}

/* ---- Coming and going ----------------------------------------------------------------------- */

static qw_status start_threads(qw_team *team, qw_error *err) {
    int result = 0;
    while (result == 0 && team->n_threads + 1 < team->n_members) {
        seat *next = &team->seats[team->n_threads + 1];
        result = qw_thread_start(&next->thread, work, next);
        if (result == 0) team->n_threads++;
    }
    if (result == 0) return QW_OK;
    return QW_FAIL(err, QW_ERROR_MEMORY, "Cannot start a thread for each of the %d GPUs: %s",
                   team->n_members, strerror(result));
}

static qw_status assemble(qw_team *team, const qw_team_options *options, qw_error *err) {
    const int32_t n_members = options->n_members;
    const int32_t n_threads = qw_thread_count(options->num_threads) / n_members;
    team->num_threads = n_threads > 0 ? n_threads : 1;
    team->verbosity = options->verbosity;
    team->owner = qw_process_id();
    team->cluster = qw_cluster_retain(options->cluster);
    team->lock = (qw_mutex)QW_MUTEX_INIT;
    team->wake = (qw_condition)QW_CONDITION_INIT;
    QW_CHECK(QW_CALLOC(&team->seats, n_members, err));
    team->n_members = n_members;
    if (n_members > 1 || qw_cluster_size(team->cluster) > 1) {
        QW_CHECK(qw_group_create(n_members, team->cluster, &team->group, err));
        team->group->verbosity = options->verbosity;
        team->group->time_out_s = qw_time_out_s(options->time_out);
    }
    for (int32_t index = 0; index < n_members; index++) {
        qw_ranks *ranks = team->group ? &team->group->members[index] : NULL;
        team->seats[index] =
            (seat){.member = {index, NULL, ranks}, .team = team, .gpu = options->gpus[index]};
    }
    return start_threads(team, err);
}

/* A job, because starting a card takes long and cards can start together. */
static qw_status take_seat(void *context, const qw_member *member, qw_error *err) {
    qw_team *team = context;
    seat *self = &team->seats[member->index];
    QW_CHECK(qw_backend_create(self->gpu, team->num_threads, team->verbosity, &self->member.backend,
                               err));
    if (!member->ranks) return QW_OK;
    member->ranks->backend = self->member.backend;
    return member->index == 0 ? qw_group_count_ranks(team->group, err) : QW_OK;
}

static void compose_name(qw_team *team) {
    const char *first = team->seats[0].member.backend->name;
    bool are_alike = true;
    for (int32_t index = 1; index < team->n_members; index++)
        if (strcmp(team->seats[index].member.backend->name, first) != 0) are_alike = false;
    char count[32] = "";
    char place[48] = "";
    if (team->n_members > 1)
        (void)snprintf(count, sizeof count, are_alike ? "%d x " : "%d GPUs, the first ",
                       team->n_members);
    if (qw_cluster_size(team->cluster) > 1)
        (void)snprintf(place, sizeof place, ", rank %d of %d", qw_cluster_rank(team->cluster),
                       qw_cluster_size(team->cluster));
    (void)snprintf(team->name, sizeof team->name, "%s%s%s", count, first, place);
}

qw_status qw_team_create(const qw_team_options *options, qw_team **out, qw_error *err) {
    qw_team *team = NULL;
    *out = NULL;
    qw_status status = QW_CALLOC(&team, 1, err);
    if (status == QW_OK) status = assemble(team, options, err);
    if (status != QW_OK) QW_TRY(qw_cluster_settle(options->cluster, status, err));
    QW_TRY(qw_team_run(team, take_seat, team, err));
    compose_name(team);
    *out = team;
    return QW_OK;
done:
    qw_team_free(team);
    return status;
}

void qw_team_free(qw_team *team) {
    if (!team) return;
    if (team->n_threads > 0 && team->owner == qw_process_id()) {
        announce(team, NULL, NULL);
        for (int32_t index = 1; index <= team->n_threads; index++)
            qw_thread_join(&team->seats[index].thread);
    }
    qw_group_free(team->group);
    for (int32_t index = 0; index < team->n_members; index++)
        qw_backend_free(team->seats[index].member.backend);
    qw_cluster_free(team->cluster);
    qw_free(team->remarks);
    qw_free(team->seats);
    qw_free(team);
}

bool qw_team_is_lost(const qw_team *team) {
    for (int32_t index = 0; index < team->n_members; index++)
        if (qw_backend_is_lost(team->seats[index].member.backend)) return true;
    return false;
}

const char *qw_team_name(const qw_team *team) {
    return team->name;
}
