/* Each member sums one slice of everybody's values, then fetches the others' slices. Members only
 * ever read one another's memory, and wait for their own stream before each meeting. */
#include "backend/cuda/backend.h"
#include "backend/cuda/peer.h"
#include "base/log.h"
#include "cluster/group.h"

enum { POST_TEST = 0xFF };

typedef struct slice {
    size_t first;
    size_t count;
} slice;

static slice slice_of(const qw_group *group, int32_t index, size_t count) {
    const size_t first = count * (size_t)index / (size_t)group->n_members;
    return (slice){first, count * (size_t)(index + 1) / (size_t)group->n_members - first};
}

/* Members start with different neighbours, so that all links are in use at once. */
static const qw_ranks *neighbour(const qw_ranks *ranks, int32_t step) {
    return &ranks->group->members[(ranks->index + step) % ranks->group->n_members];
}

/* Waits for the member's copies, unless they outlast the limit. Nothing ends this sooner: the
 * copies read memory that its owners free once they hear of a failure. */
static qw_status await_copies(qw_ranks *ranks, bool *has_stalled, qw_error *err) {
    qw_backend *backend = ranks->backend;
    qw_status interruption = QW_OK;
    qw_error reason = {""};
    const double limit_s = qw_cuda_copy_limit_s();
    for (const double start_s = qw_seconds();;) {
        bool is_idle = false;
        const qw_status polled = qw_cuda_poll(backend, &is_idle, err);
        if (polled != QW_OK) (void)backend->memory->wait(backend, NULL);
        QW_CHECK(polled);
        *has_stalled = !is_idle && qw_seconds() > start_s + limit_s;
        if (is_idle || *has_stalled) break;
        qw_error later;
        const qw_status status = qw_group_pause(ranks, start_s, interruption ? &later : &reason);
        if (interruption == QW_OK) interruption = status;
    }
    return interruption == QW_OK ? QW_OK : QW_FAIL(err, interruption, "%s", reason.message);
}

/* Ends a step whose copies were queued with `status`. */
static qw_status finish_step(qw_ranks *ranks, qw_status status, qw_error *err) {
    bool has_stalled = false;
    const qw_status waited = await_copies(ranks, &has_stalled, status ? NULL : err);
    if (status == QW_OK) status = waited;
    if (has_stalled) {
        status = qw_cuda_fail_stalled(ranks->backend, err);
        ranks->group->has_stalled_copy = true;
    }
    status = qw_group_meet(ranks, status, err);
    /* The copy may yet read any member's memory, so none of that may be freed. */
    if (status != QW_OK && ranks->group->has_stalled_copy) qw_cuda_abandon(ranks->backend);
    return status;
}

/* The inbox is all the device memory that exchanges take. */
static qw_status reserve_inbox(qw_ranks *ranks, size_t count, qw_error *err) {
    if (count <= ranks->inbox_count) return QW_OK;
    QW_DEVICE_FREE(ranks->backend, ranks->inbox);
    ranks->inbox = NULL;
    ranks->inbox_count = 0;
    QW_CHECK(QW_DEVICE_ALLOC(ranks->backend, &ranks->inbox, count + count / 2, err));
    ranks->inbox_count = count + count / 2;
    return QW_OK;
}

static qw_status add_slices(qw_ranks *ranks, int64_t *values, slice own, qw_error *err) {
    qw_backend *backend = ranks->backend;
    for (int32_t step = 1; step < ranks->group->n_members && own.count > 0; step++) {
        const qw_ranks *other = neighbour(ranks, step);
        const int64_t *from = (const int64_t *)other->posted + own.first;
        if (other->backend->gpu != backend->gpu) {
            QW_CHECK(
                qw_cuda_queue_copy(backend, ranks->inbox, from, own.count * sizeof *from, err));
            from = ranks->inbox;
        }
        QW_CHECK(qw_cuda_add(backend, values + own.first, from, own.count, err));
    }
    return QW_OK;
}

static qw_status fetch_slices(qw_ranks *ranks, int64_t *values, size_t count, qw_error *err) {
    for (int32_t step = 1; step < ranks->group->n_members; step++) {
        const qw_ranks *other = neighbour(ranks, step);
        const slice part = slice_of(ranks->group, other->index, count);
        QW_CHECK(qw_cuda_queue_copy(ranks->backend, values + part.first,
                                    (const int64_t *)other->posted + part.first,
                                    part.count * sizeof *values, err));
    }
    return QW_OK;
}

/* The slices come together in member 0's staging buffer, and go to the other processes. */
static qw_status sum_processes(qw_ranks *ranks, int64_t *values, size_t count, bool scatter,
                               qw_error *err) {
    qw_group *group = ranks->group;
    int64_t *staged = (void *)group->members[0].staging;
    slice part = slice_of(group, ranks->index, count);
    qw_status status =
        QW_DOWNLOAD(ranks->backend, staged + part.first, values + part.first, part.count, err);
    QW_CHECK(qw_group_meet(ranks, status, err));
    if (ranks->index == 0) status = qw_group_sum_processes(group, staged, count, scatter, err);
    QW_CHECK(qw_group_meet(ranks, status, err));
    part.count = scatter ? count / (size_t)qw_ranks_size(ranks) : count;
    part.first = scatter ? part.count * (size_t)qw_ranks_self(ranks) : 0;
    status = QW_UPLOAD(ranks->backend, values + part.first, staged + part.first, part.count, err);
    return qw_group_meet(ranks, status, err);
}

static qw_status sum_values(qw_ranks *ranks, int64_t *values, size_t count, bool scatter,
                            qw_error *err) {
    const bool is_alone = qw_cluster_size(ranks->group->cluster) == 1;
    const slice own = slice_of(ranks->group, ranks->index, count);
    qw_status status = reserve_inbox(ranks, own.count, err);
    if (status == QW_OK && !is_alone && ranks->index == 0)
        status = qw_group_reserve_staging(ranks, count * sizeof *values, err);
    if (status == QW_OK) status = ranks->backend->memory->wait(ranks->backend, err);
    QW_CHECK(qw_group_meet(ranks, status, err));
    QW_CHECK(finish_step(ranks, add_slices(ranks, values, own, err), err));
    if (!is_alone) return sum_processes(ranks, values, count, scatter, err);
    if (scatter) return QW_OK; /* the slices are the blocks */
    return finish_step(ranks, fetch_slices(ranks, values, count, err), err);
}

static qw_status broadcast_bytes(qw_ranks *ranks, int32_t root, void *bytes, size_t size_bytes,
                                 qw_error *err) {
    qw_backend *backend = ranks->backend;
    QW_CHECK(qw_group_meet(ranks, backend->memory->wait(backend, err), err));
    qw_status status = QW_OK;
    if (ranks->index != root)
        status =
            qw_cuda_queue_copy(backend, bytes, ranks->group->members[root].posted, size_bytes, err);
    return finish_step(ranks, status, err);
}

/* ---- Opening -------------------------------------------------------------------------------- */

static qw_status judge_links(const qw_group *group, bool *works, qw_error *err) {
    for (int32_t a = 0; a < group->n_members; a++)
        for (int32_t b = 0; b < a && *works; b++) {
            const int32_t gpu = group->members[b].backend->gpu;
            const int32_t other = group->members[a].backend->gpu;
            qw_link_verdict verdict = QW_LINK_WORKS;
            if (gpu != other) QW_CHECK(qw_cuda_judge_link(gpu, other, &verdict, err));
            *works = verdict == QW_LINK_WORKS;
            if (verdict == QW_LINK_STALLS || verdict == QW_LINK_GARBLES)
                qw_log(group->verbosity, QW_LOG_WARNING,
                       "The link between GPU %d and GPU %d %s, so sums go through host memory, as "
                       "do all other copies between the two",
                       gpu, other, verdict == QW_LINK_STALLS ? "stalls" : "garbles data");
        }
    return QW_OK;
}

/* Member 0 finds the answer for all. */
static qw_status open_link(qw_ranks *ranks, bool *works, qw_error *err) {
    const qw_group *group = ranks->group;
    *works = qw_cuda_may_use_peers();
    QW_CHECK(qw_group_post(ranks, POST_TEST, 0, works, err));
    QW_CHECK(qw_group_meet(ranks, ranks->index == 0 ? judge_links(group, works, err) : QW_OK, err));
    if (ranks->index != 0) *works = *(const bool *)group->members[0].posted;
    return qw_group_meet(ranks, QW_OK, err);
}

const qw_gpu_link qw_peer_link = {open_link, sum_values, broadcast_bytes};
