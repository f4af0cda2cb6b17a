/* NCCL has no time-outs, so its communicator is made non-blocking and every wait is a loop of ours,
 * which also hears of failures elsewhere. Whoever leaves such a wait early aborts the communicator,
 * and that ends its kernels.
 *
 * The members of a process meet before each call. A driver call that waits for other cards, such as
 * freeing memory, could otherwise deadlock with a kernel that waits for the caller.
 *
 * The processes meet too, since NCCL neither compares its ranks' calls nor says whom it waits for.
 * That happens while the cards are still working out the values to be sent.
 *
 * All cards must see the calls of all communicators in one order, which runs on different threads
 * cannot promise. So on each card NCCL has one holder at a time, and other runs take another route.
 * The holder is a run, or a cluster, since the runs of a cluster take turns. */
#include "backend/choose.h"
#include "backend/cuda/backend.h"
#include "backend/cuda/driver.h"
#include "base/log.h"
#include "base/memory.h"
#include "cluster/cuda/nccl_library.h"
#include "cluster/group.h"

#define START_LIMIT_S 120.0
#define TEST_LIMIT_S 30.0 /* for the first sum, in which NCCL also opens its connections */
#define FIRST_WORDS_S 0.25
#define LAST_WORDS_S 3.0

typedef struct communicator {
    const qw_nccl_library *nccl;
    void *handle;
    bool is_to_blame; /* the last failure was NCCL's own, not a rank's or the user's */
} communicator;

static qw_mutex holder_lock = QW_MUTEX_INIT;
static struct hold {
    const void *holder;
    int32_t count; /* of its communicators */
} holds[QW_MAX_GPUS];

static bool take_hold(qw_ranks *ranks) {
    const qw_group *group = ranks->group;
    const void *own = qw_cluster_size(group->cluster) > 1 ? (const void *)group->cluster : group;
    qw_mutex_lock(&holder_lock);
    struct hold *hold = &holds[ranks->backend->gpu];
    if (hold->count == 0) hold->holder = own;
    ranks->holds_nccl = hold->holder == own;
    hold->count += ranks->holds_nccl;
    qw_mutex_unlock(&holder_lock);
    return ranks->holds_nccl;
}

static void let_go(qw_ranks *ranks) {
    if (!ranks->holds_nccl || qw_driver_is_forked()) return;
    qw_mutex_lock(&holder_lock);
    holds[ranks->backend->gpu].count--;
    qw_mutex_unlock(&holder_lock);
    ranks->holds_nccl = false;
}

void qw_nccl_close(qw_ranks *ranks) {
    communicator *self = ranks->communicator;
    /* Aborting loses nothing after a job that succeeded: all ranks have said that they are done. */
    if (self && self->handle && qw_cuda_enter(ranks->backend, NULL) == QW_OK) {
        (void)self->nccl->CommAbort(self->handle);
        qw_cuda_leave(ranks->backend);
    }
    qw_free(self);
    ranks->communicator = NULL;
    let_go(ranks);
}

/* The name of a result, and NCCL's own account of its last failure. */
static qw_error describe(const qw_nccl_library *nccl, int result) {
    const char *account = nccl->GetLastError ? nccl->GetLastError(NULL) : NULL;
    qw_error text;
    if (account && account[0])
        qw_error_set(&text, "%s (%s)", nccl->GetErrorString(result), account);
    else
        qw_error_set(&text, "%s", nccl->GetErrorString(result));
    return text;
}

/* A rank that dies or gives up breaks NCCL's connections too. Its own link says more, so that is
 * heard first. One that gives up in mid-run speaks only once it has aborted NCCL, which is slow. */
static qw_status report(qw_ranks *ranks, int result, qw_error *err) {
    communicator *self = ranks->communicator;
    const bool is_open = ranks->link_epoch == ranks->group->epoch;
    const double start_s = qw_seconds();
    const double until_s = start_s + (is_open ? LAST_WORDS_S : FIRST_WORDS_S);
    const bool is_alone = qw_cluster_size(ranks->group->cluster) == 1;
    const qw_error cause = describe(self->nccl, result);
    while (!is_alone && qw_seconds() < until_s) QW_CHECK(qw_group_pause(ranks, start_s, err));
    self->is_to_blame = true;
    if (is_alone) return QW_FAIL(err, QW_ERROR_CLUSTER, "NCCL failed: %s", cause.message);
    return QW_FAIL(err, QW_ERROR_CLUSTER, "NCCL failed on rank %d: %s. Perhaps %s",
                   qw_ranks_self(ranks), cause.message,
                   is_open ? "another rank is gone" : "two processes share a card");
}

/* Waits until the call that gave `result` has been queued and the stream has run dry. */
static qw_status await(qw_ranks *ranks, int result, double limit_s, qw_error *err) {
    communicator *self = ranks->communicator;
    if (limit_s > ranks->group->time_out_s) limit_s = ranks->group->time_out_s;
    for (const double start_s = qw_seconds();;) {
        if (result != QW_NCCL_OK && result != QW_NCCL_IN_PROGRESS)
            return report(ranks, result, err);
        bool is_idle = false;
        if (result == QW_NCCL_OK) QW_CHECK(qw_cuda_poll(ranks->backend, &is_idle, err));
        const int asked = self->nccl->CommGetAsyncError(self->handle, &result);
        if (asked != QW_NCCL_OK) result = asked;
        if (is_idle && result == QW_NCCL_OK) return QW_OK;
        if (qw_seconds() > start_s + limit_s) {
            self->is_to_blame = true;
            return QW_FAIL(err, QW_ERROR_CLUSTER,
                           "A rank or a link has stalled: NCCL did not finish on rank %d within "
                           "the time-out of %d s",
                           qw_ranks_self(ranks), (int)limit_s);
        }
        QW_CHECK(qw_group_pause(ranks, start_s, err));
    }
}

static qw_status sum(qw_ranks *ranks, int64_t *values, size_t count, bool scatter, double limit_s,
                     qw_error *err) {
    const communicator *self = ranks->communicator;
    if (scatter) count /= (size_t)qw_ranks_size(ranks);
    int64_t *to = values + (scatter ? count * (size_t)qw_ranks_self(ranks) : 0);
    QW_CHECK(qw_cuda_enter(ranks->backend, err));
    const int result = (scatter ? self->nccl->ReduceScatter : self->nccl->AllReduce)(
        values, to, count, QW_NCCL_INT64, QW_NCCL_SUM, self->handle,
        qw_cuda_stream(ranks->backend));
    qw_cuda_leave(ranks->backend);
    return await(ranks, result, limit_s, err);
}

/* The members have posted the kind and size of the call. */
static qw_status begin_exchange(qw_ranks *ranks, qw_error *err) {
    qw_cluster *cluster = ranks->group->cluster;
    if (qw_cluster_size(cluster) == 1) return QW_OK;
    const qw_status status = ranks->index == 0 ? qw_cluster_meet(cluster, ranks->tag, err) : QW_OK;
    return qw_group_meet(ranks, status, err);
}

/* The members end an exchange together, so that one that fails takes the others out of theirs. */
static qw_status end_exchange(qw_ranks *ranks, qw_status status, qw_error *err) {
    if (status != QW_OK) {
        qw_group_give_up(ranks, status, err);
        qw_nccl_close(ranks);
    }
    return qw_group_meet(ranks, status, err);
}

static qw_status sum_values(qw_ranks *ranks, int64_t *values, size_t count, bool scatter,
                            qw_error *err) {
    const double limit_s = ranks->group->time_out_s;
    QW_CHECK(begin_exchange(ranks, err));
    return end_exchange(ranks, sum(ranks, values, count, scatter, limit_s, err), err);
}

static qw_status broadcast_bytes(qw_ranks *ranks, int32_t root, void *bytes, size_t size_bytes,
                                 qw_error *err) {
    const communicator *self = ranks->communicator;
    QW_CHECK(begin_exchange(ranks, err));
    qw_status status = qw_cuda_enter(ranks->backend, err);
    if (status == QW_OK) {
        const int result = self->nccl->Broadcast(bytes, bytes, size_bytes, QW_NCCL_BYTE, root,
                                                 self->handle, qw_cuda_stream(ranks->backend));
        qw_cuda_leave(ranks->backend);
        status = await(ranks, result, ranks->group->time_out_s, err);
    }
    return end_exchange(ranks, status, err);
}

/* ---- Opening -------------------------------------------------------------------------------- */

typedef struct offer {
    int32_t is_on_gpu;
    int32_t version; /* 0 if this rank cannot use NCCL */
} offer;

static bool shares_card(const qw_ranks *ranks) {
    const qw_group *group = ranks->group;
    for (int32_t a = 0; a < group->n_members; a++)
        for (int32_t b = 0; b < a; b++)
            if (group->members[a].backend->gpu == group->members[b].backend->gpu) return true;
    return false;
}

/* The library, if all ranks are on cards of their own and have the same one. */
static qw_status find_common(qw_ranks *ranks, const qw_nccl_library **out, qw_error *err) {
    qw_error why = {"a card is listed twice"};
    offer own = {.is_on_gpu = ranks->backend->gpu != QW_CPU};
    const qw_nccl_library *nccl =
        own.is_on_gpu && !shares_card(ranks) ? qw_nccl_library_load(&why) : NULL;
    if (nccl && !take_hold(ranks)) {
        qw_error_set(&why, "another run of this process has it on that card");
        nccl = NULL;
    }
    own.version = nccl ? nccl->version : 0;

    offer *all = NULL;
    QW_CHECK(QW_MALLOC(&all, qw_ranks_size(ranks), err));
    const qw_status status = qw_ranks_gather_host(ranks, &own, sizeof own, all, err);
    for (int32_t rank = 0; status == QW_OK && nccl && rank < qw_ranks_size(ranks); rank++) {
        if (all[rank].version == own.version) continue;
        qw_error_set(&why, "rank %d %s", rank,
                     !all[rank].is_on_gpu ? "is on the CPU"
                     : all[rank].version  ? "has another version of it"
                                          : "cannot use it");
        nccl = NULL;
    }
    if (status == QW_OK && !nccl && own.is_on_gpu && ranks->index == 0)
        qw_log(ranks->group->verbosity, QW_LOG_INFO, "NCCL is not used: %s", why.message);
    qw_free(all);
    *out = nccl;
    return status;
}

typedef struct invitation {
    int32_t is_made;
    qw_nccl_id id;
} invitation;

/* Hands round rank 0's id. Making one opens a port that stays open until all ranks have called, so
 * it is made only once they are known to be able to. */
static qw_status invite(qw_ranks *ranks, const qw_nccl_library *nccl, invitation *out,
                        qw_error *err) {
    invitation *all = NULL;
    QW_CHECK(QW_MALLOC(&all, qw_ranks_size(ranks), err));
    *out = (invitation){0};
    const bool is_first = qw_ranks_self(ranks) == 0;
    const int result = is_first ? nccl->GetUniqueId(&out->id) : QW_NCCL_OK;
    out->is_made = is_first && result == QW_NCCL_OK;
    const qw_status status = qw_ranks_gather_host(ranks, out, sizeof *out, all, err);
    if (status == QW_OK) *out = all[0];
    qw_free(all);
    if (status == QW_OK && !out->is_made && ranks->index == 0)
        qw_log(ranks->group->verbosity, QW_LOG_WARNING,
               "NCCL cannot start on rank 0: %s. Sums take a slower route; NCCL_DEBUG=WARN shows "
               "more",
               is_first ? describe(nccl, result).message : "its log has the reason");
    return status;
}

static qw_status start(qw_ranks *ranks, qw_nccl_id id, qw_error *err) {
    communicator *self = ranks->communicator;
    qw_nccl_config config = {sizeof config, QW_NCCL_MAGIC, QW_NCCL_OLDEST, .is_blocking = 0};
    QW_CHECK(qw_cuda_enter(ranks->backend, err));
    const int result = self->nccl->CommInitRankConfig(&self->handle, qw_ranks_size(ranks), id,
                                                      qw_ranks_self(ranks), &config);
    qw_cuda_leave(ranks->backend);
    return await(ranks, result, START_LIMIT_S, err);
}

/* A link that stalls or garbles shows here, while there is still another way to go. */
static qw_status try_sum(qw_ranks *ranks, int64_t *on_gpu, qw_error *err) {
    communicator *self = ranks->communicator;
    int64_t n_ranks = 0;
    QW_CHECK(sum(ranks, on_gpu, 1, false, TEST_LIMIT_S, err));
    QW_CHECK(QW_DOWNLOAD(ranks->backend, &n_ranks, on_gpu, 1, err));
    if (n_ranks == qw_ranks_size(ranks)) return QW_OK;
    self->is_to_blame = true;
    return QW_FAIL(err, QW_ERROR_CLUSTER, "NCCL gave a wrong sum");
}

/* Ends a step of opening. If NCCL is to blame for a failure, all ranks go on without it. */
static qw_status vote(qw_ranks *ranks, qw_status status, bool *works, qw_error *err) {
    const communicator *self = ranks->communicator;
    int64_t all_succeeded = status == QW_OK;
    if (status != QW_OK) {
        const bool is_to_blame = self->is_to_blame;
        if (!is_to_blame) qw_group_give_up(ranks, status, err);
        qw_nccl_close(ranks);
        if (!is_to_blame) return status;
        qw_log(ranks->group->verbosity, QW_LOG_WARNING,
               "%s. Sums take a slower route; NCCL_DEBUG=WARN shows more", err->message);
    }
    QW_CHECK(qw_ranks_least_host(ranks, &all_succeeded, err));
    *works = all_succeeded != 0;
    return QW_OK;
}

static qw_status open_link(qw_ranks *ranks, bool *works, qw_error *err) {
    qw_status status = QW_OK;
    const qw_nccl_library *nccl = NULL;
    communicator *self = NULL;
    int64_t *one = NULL;
    invitation invited = {0};
    *works = false;
    qw_nccl_close(ranks);
    QW_TRY(find_common(ranks, &nccl, err));
    if (nccl) QW_TRY(invite(ranks, nccl, &invited, err));
    if (!invited.is_made) goto done;

    QW_TRY(QW_DEVICE_DUPLICATE(ranks->backend, &one, &(int64_t){1}, 1, err));
    QW_TRY(QW_CALLOC(&self, 1, err));
    self->nccl = nccl;
    ranks->communicator = self;
    QW_TRY(qw_group_meet(ranks, QW_OK, err));
    QW_TRY(vote(ranks, start(ranks, invited.id, err), works, err));
    if (*works) QW_TRY(vote(ranks, try_sum(ranks, one, err), works, err));
done:
    if (status != QW_OK || !*works) qw_nccl_close(ranks);
    if (one) QW_DEVICE_FREE(ranks->backend, one);
    return status;
}

const qw_gpu_link qw_nccl_link = {open_link, sum_values, broadcast_bytes};
