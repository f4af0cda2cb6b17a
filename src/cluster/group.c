#include "cluster/group.h"

#include "base/log.h"
#include "base/memory.h"

/* Ranks reach a meeting at nearly the same time, and waking from sleep takes longer than that. */
#define SPIN_S 200e-6
#define EAGER_S 0.02 /* a wait on a device gets no sleep, and no checks, for this long */
#define TICK_S 0.05
#define NAP_S 500e-6

qw_status qw_group_create(int32_t n_members, qw_cluster *cluster, qw_group **out, qw_error *err) {
    qw_status status = QW_OK;
    qw_group *group = NULL;
    *out = NULL;
    QW_CHECK(QW_CALLOC(&group, 1, err));
    group->lock = (qw_mutex)QW_MUTEX_INIT;
    group->changed = (qw_condition)QW_CONDITION_INIT;
    group->cluster = cluster;
    QW_TRY(QW_CALLOC(&group->firsts, qw_cluster_size(cluster) + 1, err));
    QW_TRY(QW_CALLOC(&group->starts, qw_cluster_size(cluster) + 1, err));
    QW_TRY(QW_CALLOC(&group->members, n_members, err));
    group->n_members = n_members;
    for (int32_t index = 0; index < n_members; index++)
        group->members[index] = (qw_ranks){.group = group, .index = index, .link_epoch = -1};
    *out = group;
    return QW_OK;
done:
    qw_group_free(group);
    return status;
}

void qw_group_free(qw_group *group) {
    if (!group) return;
    for (qw_ranks *ranks = group->members; ranks < group->members + group->n_members; ranks++) {
        qw_nccl_close(ranks);
        if (ranks->inbox) QW_DEVICE_FREE(ranks->backend, ranks->inbox);
        qw_free(ranks->staging);
    }
    qw_free(group->members);
    qw_free(group->firsts);
    qw_free(group->starts);
    qw_free(group);
}

qw_status qw_group_count_ranks(qw_group *group, qw_error *err) {
    QW_CHECK(qw_cluster_gather(group->cluster, &group->n_members, sizeof group->n_members,
                               group->firsts + 1, err));
    for (int32_t process = 0; process < qw_cluster_size(group->cluster); process++)
        group->firsts[process + 1] += group->firsts[process];
    return QW_OK;
}

/* ---- Under the lock ------------------------------------------------------------------------- */

static void record(qw_group *group, qw_status status, const char *reason) {
    if (status == QW_OK || group->has_failed) return;
    group->failure = status;
    qw_error_set(&group->reason, "%s", reason);
    group->has_failed = true;
}

static void end_meeting_if_complete(qw_group *group) {
    if (group->n_waiting + group->n_finished < group->n_members) return;
    bool is_in_step = group->n_waiting == 0 || group->n_finished == 0;
    for (int32_t index = 1; group->n_finished == 0 && index < group->n_members; index++)
        if (group->members[index].tag != group->members[0].tag) is_in_step = false;
    if (!is_in_step)
        record(group, QW_ERROR_CLUSTER, "The ranks of a process are out of step with one another");
    group->was_sound = !group->has_failed;
    group->n_waiting = 0;
    group->n_meetings++;
    qw_condition_wake_all(&group->changed);
}

/* Sleeps for a while. Member 0 then hears whether the user wants to stop, which the others learn
 * through their own calls of qw_progress(). */
static void doze(qw_group *group, int32_t index) {
    if (qw_condition_wait_for(&group->changed, &group->lock, TICK_S) || index != 0) return;
    if (group->has_failed) return;
    qw_mutex_unlock(&group->lock);
    qw_error err;
    const qw_status status = qw_progress("the wait for the other GPUs", 0, 0, &err);
    qw_mutex_lock(&group->lock);
    record(group, status, err.message);
}

/* ---- Jobs and meetings ---------------------------------------------------------------------- */

void qw_group_begin(qw_group *group) {
    if (qw_cluster_size(group->cluster) > 1)
        group->epoch = qw_cluster_n_failures(group->cluster);
    else if (group->has_failed)
        group->epoch++;
    group->n_finished = 0;
    group->has_failed = false;
    group->failure = QW_OK;
    group->traffic = (qw_traffic){0};
}

void qw_group_finish(qw_ranks *ranks, qw_status status, const qw_error *err) {
    qw_group *group = ranks->group;
    qw_mutex_lock(&group->lock);
    record(group, status, err->message);
    group->n_finished++;
    end_meeting_if_complete(group);
    qw_mutex_unlock(&group->lock);
}

qw_status qw_group_end(qw_group *group, qw_error *err) {
    qw_mutex_lock(&group->lock);
    while (group->n_finished < group->n_members) doze(group, 0);
    qw_mutex_unlock(&group->lock);
    return group->has_failed ? QW_FAIL(err, group->failure, "%s", group->reason.message) : QW_OK;
}

void qw_group_give_up(qw_ranks *ranks, qw_status status, const qw_error *err) {
    qw_mutex_lock(&ranks->group->lock);
    record(ranks->group, status, err->message);
    qw_mutex_unlock(&ranks->group->lock);
}

qw_status qw_group_meet(qw_ranks *ranks, qw_status status, qw_error *err) {
    qw_group *group = ranks->group;
    qw_mutex_lock(&group->lock);
    record(group, status, err->message);
    const unsigned meeting = group->n_meetings;
    group->n_waiting++;
    end_meeting_if_complete(group);
    qw_mutex_unlock(&group->lock);

    const double until_s = qw_seconds() + SPIN_S;
    while (group->n_meetings == meeting && qw_seconds() < until_s) qw_thread_yield();
    if (group->n_meetings == meeting) {
        qw_mutex_lock(&group->lock);
        while (group->n_meetings == meeting) doze(group, ranks->index);
        qw_mutex_unlock(&group->lock);
    }
    if (status != QW_OK || group->was_sound) return status;
    return QW_FAIL(err, QW_ERROR_CLUSTER, "%s", group->reason.message);
}

qw_status qw_group_post(qw_ranks *ranks, uint8_t kind, size_t size, void *posted, qw_error *err) {
    ranks->tag = (uint64_t)size << 8 | kind;
    ranks->posted = posted;
    return qw_group_meet(ranks, QW_OK, err);
}

qw_status qw_group_pause(qw_ranks *ranks, double start_s, qw_error *err) {
    qw_group *group = ranks->group;
    if (qw_seconds() < start_s + EAGER_S) {
        qw_thread_yield();
        return QW_OK;
    }
    qw_thread_sleep(NAP_S);
    if (group->has_failed) return QW_FAIL(err, QW_ERROR_CLUSTER, "%s", group->reason.message);
    QW_CHECK(qw_progress("an exchange with the other ranks", 0, 0, err));
    return ranks->index == 0 ? qw_cluster_check(group->cluster, err) : QW_OK;
}

qw_status qw_group_reserve_staging(qw_ranks *ranks, size_t size_bytes, qw_error *err) {
    return QW_RESERVE(&ranks->staging, &ranks->staging_bytes, size_bytes + 1, err);
}

qw_status qw_group_sum_processes(qw_group *group, int64_t *values, size_t count, bool scatter,
                                 qw_error *err) {
    if (!scatter) return qw_cluster_sum(group->cluster, values, count, err);
    const int32_t n_processes = qw_cluster_size(group->cluster);
    const size_t block = count / (size_t)group->firsts[n_processes];
    for (int32_t process = 0; process <= n_processes; process++)
        group->starts[process] = block * (size_t)group->firsts[process];
    return qw_cluster_sum_scatter(group->cluster, values, group->starts, err);
}
