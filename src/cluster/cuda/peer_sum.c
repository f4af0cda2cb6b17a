/* Each member sums one slice of everybody's values, then fetches the others' slices. Members only
 * ever read one another's memory, and wait for their own stream before each meeting. */
#include <string.h>

#include "backend/cuda/backend.h"
#include "backend/cuda/peer.h"
#include "base/log.h"
#include "cluster/group.h"

#define TEST_LIMIT_S 5.0
#define COPY_LIMIT_S 60.0
enum { TEST_BYTES = 4096, POST_TEST = 0xFF };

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

/* Waits for the copies queued on `backend`. If they outlast the limit, `*has_stalled` is set and
 * the back end is given up, since anything else that waited for it would hang. Nothing ends this
 * sooner: the copies read memory that its owners free once they hear of a failure. */
static qw_status await_copies(qw_ranks *ranks, qw_backend *backend, double limit_s,
                              bool *has_stalled, qw_error *err) {
    qw_status interruption = QW_OK;
    qw_error reason = {""};
    if (limit_s > ranks->group->time_out_s) limit_s = ranks->group->time_out_s;
    for (const double start_s = qw_seconds();;) {
        bool is_idle = false;
        const qw_status polled = qw_cuda_poll(backend, &is_idle, err);
        if (polled != QW_OK) (void)backend->memory->wait(backend, NULL);
        QW_CHECK(polled);
        *has_stalled = !is_idle && qw_seconds() > start_s + limit_s;
        if (*has_stalled) qw_cuda_abandon(backend);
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
    const qw_status waited =
        await_copies(ranks, ranks->backend, COPY_LIMIT_S, &has_stalled, status ? NULL : err);
    if (status == QW_OK) status = waited;
    if (status == QW_OK && has_stalled)
        status = QW_FAIL(err, QW_ERROR_DEVICE,
                         "A copy to GPU %d from another GPU has stalled. Set QUICKWOOD_PEER=0 to "
                         "go through host memory instead",
                         ranks->backend->gpu);
    if (has_stalled) ranks->group->has_stalled_copy = true;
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
            QW_CHECK(QW_DEVICE_COPY(backend, ranks->inbox, from, own.count, err));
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
        QW_CHECK(QW_DEVICE_COPY(ranks->backend, values + part.first,
                                (const int64_t *)other->posted + part.first, part.count, err));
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
        status = backend->memory->copy(backend, bytes, ranks->group->members[root].posted,
                                       size_bytes, err);
    return finish_step(ranks, status, err);
}

/* ---- Testing the links ---------------------------------------------------------------------- */

/* The test has a back end of its own, so that a stall costs only that. */
typedef struct link_test {
    qw_backend *backend;
    uint8_t *sent;
    uint8_t *received;
    int32_t bad_gpu; /* at the other end of the first link that fails, or -1 */
    bool has_stalled;
} link_test;

static qw_status prepare_test(const qw_ranks *ranks, link_test *test, qw_error *err) {
    QW_CHECK(qw_backend_create(ranks->backend->gpu, 1, -1, &test->backend, err));
    qw_backend *backend = test->backend;
    QW_CHECK(QW_DEVICE_ALLOC(backend, &test->sent, TEST_BYTES, err));
    QW_CHECK(QW_DEVICE_ALLOC(backend, &test->received, TEST_BYTES, err));
    QW_CHECK(QW_DEVICE_ZERO(backend, test->received, TEST_BYTES, err));
    QW_CHECK(
        backend->memory->fill(backend, test->sent, (uint8_t)(ranks->index + 1), TEST_BYTES, err));
    return backend->memory->wait(backend, err);
}

static qw_status test_links(qw_ranks *ranks, link_test *test, qw_error *err) {
    qw_backend *backend = test->backend;
    for (int32_t step = 1; step < ranks->group->n_members && test->bad_gpu < 0; step++) {
        const qw_ranks *other = neighbour(ranks, step);
        const link_test *others = other->posted;
        if (other->backend->gpu == backend->gpu) continue;
        qw_cuda_open_peer(backend, other->backend->gpu);
        QW_CHECK(QW_DEVICE_COPY(backend, test->received, others->sent, TEST_BYTES, err));
        QW_CHECK(await_copies(ranks, backend, TEST_LIMIT_S, &test->has_stalled, err));
        uint8_t received[TEST_BYTES] = {0};
        if (!test->has_stalled)
            QW_CHECK(QW_DOWNLOAD(backend, received, test->received, TEST_BYTES, err));
        for (size_t i = 0; i < TEST_BYTES; i++)
            if (received[i] != other->index + 1) test->bad_gpu = other->backend->gpu;
    }
    return QW_OK;
}

static bool has_one_card(const qw_group *group) {
    for (int32_t index = 1; index < group->n_members; index++)
        if (group->members[index].backend->gpu != group->members[0].backend->gpu) return false;
    return true;
}

/* Reads every member's outcome. */
static bool judge_test(const qw_ranks *ranks, link_test *own) {
    const qw_group *group = ranks->group;
    bool works = true;
    for (const qw_ranks *other = group->members; other < group->members + group->n_members;
         other++) {
        const link_test *test = other->posted;
        if (test->has_stalled) qw_cuda_abandon(own->backend); /* its memory may yet be read */
        if (test->bad_gpu >= 0 && works && ranks->index == 0)
            qw_log(group->verbosity, QW_LOG_WARNING,
                   "The link from GPU %d to GPU %d %s, so sums go through host memory",
                   test->bad_gpu, other->backend->gpu,
                   test->has_stalled ? "stalls" : "garbles data");
        if (test->bad_gpu >= 0) works = false;
    }
    return works;
}

static qw_status open_link(qw_ranks *ranks, bool *works, qw_error *err) {
    *works = qw_cuda_may_use_peers();
    if (!*works || has_one_card(ranks->group)) return QW_OK;
    qw_status status = QW_OK;
    link_test test = {.bad_gpu = -1};
    QW_TRY(qw_group_post(ranks, POST_TEST, 0, &test, err));
    QW_TRY(qw_group_meet(ranks, prepare_test(ranks, &test, err), err));
    QW_TRY(qw_group_meet(ranks, test_links(ranks, &test, err), err));
    *works = judge_test(ranks, &test);
    QW_TRY(qw_group_meet(ranks, QW_OK, err));
done:
    if (test.backend) {
        QW_DEVICE_FREE(test.backend, test.sent);
        QW_DEVICE_FREE(test.backend, test.received);
    }
    qw_backend_free(test.backend);
    return status;
}

const qw_gpu_link qw_peer_link = {open_link, sum_values, broadcast_bytes};
