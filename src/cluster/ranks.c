/* Exchanges in host memory take two levels: the members of a process combine their values in member
 * 0's, which goes through the cluster. Those in a GPU's memory take the best link that works. */
#include "cluster/ranks.h"

#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "cluster/group.h"
#include "cluster/transport.h"

enum { POST_SUM, POST_SCATTER, POST_BROADCAST, POST_GATHER, POST_AGREE };
enum { POST_ON_DEVICE = 0x10 }; /* added to a kind */

int32_t qw_ranks_size(const qw_ranks *ranks) {
    return ranks ? ranks->group->firsts[qw_cluster_size(ranks->group->cluster)] : 1;
}

int32_t qw_ranks_self(const qw_ranks *ranks) {
    return ranks ? ranks->group->firsts[qw_cluster_rank(ranks->group->cluster)] + ranks->index : 0;
}

static void count_call(const qw_ranks *ranks, qw_exchange_kind kind, size_t size_bytes) {
    if (ranks->index != 0) return;
    ranks->group->traffic.n_calls[kind]++;
    ranks->group->traffic.n_bytes[kind] += (int64_t)size_bytes;
}

/* ---- In host memory ------------------------------------------------------------------------- */

/* Ends an exchange whose result member 0 has put where it posted: the others copy their part. */
static qw_status hand_out(qw_ranks *ranks, qw_status status, void *to, size_t offset,
                          size_t size_bytes, qw_error *err) {
    QW_CHECK(qw_group_meet(ranks, status, err));
    const char *from = ranks->group->members[0].posted;
    if (ranks->index != 0 && size_bytes) memcpy((char *)to + offset, from + offset, size_bytes);
    return qw_group_meet(ranks, QW_OK, err);
}

static qw_status sum_on_host(qw_ranks *ranks, int64_t *values, size_t count, bool scatter,
                             qw_error *err) {
    qw_group *group = ranks->group;
    QW_CHECK(qw_group_post(ranks, scatter ? POST_SCATTER : POST_SUM, count, values, err));
    qw_status status = QW_OK;
    if (ranks->index == 0) {
        for (int32_t index = 1; index < group->n_members; index++)
            qw_add_values(values, group->members[index].posted, count);
        status = qw_group_sum_processes(group, values, count, scatter, err);
    }
    const size_t size_bytes = count * sizeof *values / (scatter ? (size_t)qw_ranks_size(ranks) : 1);
    const size_t offset = scatter ? size_bytes * (size_t)qw_ranks_self(ranks) : 0;
    return hand_out(ranks, status, values, offset, size_bytes, err);
}

static qw_status broadcast_on_host(qw_ranks *ranks, int32_t root, void *bytes, size_t size_bytes,
                                   qw_error *err) {
    const qw_group *group = ranks->group;
    QW_CHECK(qw_group_post(ranks, POST_BROADCAST, size_bytes, bytes, err));
    qw_status status = QW_OK;
    if (ranks->index == 0) {
        int32_t process = 0;
        while (group->firsts[process + 1] <= root) process++;
        const int32_t index = root - group->firsts[process];
        if (process == qw_cluster_rank(group->cluster) && index != 0 && size_bytes)
            memcpy(bytes, group->members[index].posted, size_bytes);
        status = qw_cluster_broadcast(group->cluster, process, bytes, size_bytes, err);
    }
    return hand_out(ranks, status, bytes, 0, size_bytes, err);
}

qw_status qw_ranks_sum_host(qw_ranks *ranks, int64_t *values, size_t count, qw_error *err) {
    if (!ranks) return QW_OK;
    count_call(ranks, QW_EXCHANGE_HOST, count * sizeof *values);
    return sum_on_host(ranks, values, count, false, err);
}

qw_status qw_ranks_gather_host(qw_ranks *ranks, const void *own, size_t size_bytes, void *all,
                               qw_error *err) {
    char nothing = 0;
    char *bytes = size_bytes ? all : &nothing;
    const size_t offset = (size_t)qw_ranks_self(ranks) * size_bytes;
    if (size_bytes) memmove(bytes + offset, own, size_bytes);
    if (!ranks) return QW_OK;

    qw_group *group = ranks->group;
    const size_t all_bytes = (size_t)qw_ranks_size(ranks) * size_bytes;
    count_call(ranks, QW_EXCHANGE_HOST, all_bytes);
    QW_CHECK(qw_group_post(ranks, POST_GATHER, size_bytes, bytes, err));
    qw_status status = QW_OK;
    if (ranks->index == 0) {
        for (int32_t index = 1; index < group->n_members; index++) {
            const size_t at = offset + (size_t)index * size_bytes;
            memcpy(bytes + at, (const char *)group->members[index].posted + at, size_bytes);
        }
        for (int32_t process = 0; process <= qw_cluster_size(group->cluster); process++)
            group->starts[process] = (size_t)group->firsts[process] * size_bytes;
        status = qw_cluster_fill_in(group->cluster, bytes, group->starts, err);
    }
    return hand_out(ranks, status, bytes, 0, all_bytes, err);
}

qw_status qw_ranks_least_host(qw_ranks *ranks, int64_t *value, qw_error *err) {
    if (!ranks) return QW_OK;
    int64_t *all = NULL;
    QW_CHECK(QW_MALLOC(&all, qw_ranks_size(ranks), err));
    const qw_status status = qw_ranks_gather_host(ranks, value, sizeof *value, all, err);
    for (int32_t rank = 0; status == QW_OK && rank < qw_ranks_size(ranks); rank++)
        if (all[rank] < *value) *value = all[rank];
    qw_free(all);
    return status;
}

qw_status qw_ranks_agree(qw_ranks *ranks, const char *what, const char *text, qw_error *err) {
    if (!ranks) return QW_OK;
    QW_CHECK(qw_group_post(ranks, POST_AGREE, 0, NULL, err));
    const qw_status status =
        ranks->index == 0 ? qw_cluster_agree(ranks->group->cluster, what, text, err) : QW_OK;
    return qw_group_meet(ranks, status, err);
}

/* ---- In the back end's memory --------------------------------------------------------------- */

static const char *describe_link(const qw_ranks *ranks) {
    if (ranks->link == &qw_nccl_link) return "NCCL";
    if (qw_cluster_size(ranks->group->cluster) == 1)
        return ranks->link == &qw_peer_link ? "device-to-device copies" : "host memory";
    return ranks->link == &qw_peer_link ? "device-to-device copies and the network" : "the network";
}

/* Again after every failure, which may have left NCCL in the middle of a call. */
static qw_status choose_link(qw_ranks *ranks, qw_error *err) {
    const qw_group *group = ranks->group;
    if (ranks->link_epoch == group->epoch) return QW_OK;
    const qw_traffic traffic = ranks->index == 0 ? group->traffic : (qw_traffic){0};
    bool works = false;
    QW_CHECK(qw_nccl_link.open(ranks, &works, err));
    ranks->link = works ? &qw_nccl_link : NULL;
    if (!works && ranks->backend->gpu != QW_CPU && group->n_members > 1) {
        QW_CHECK(qw_peer_link.open(ranks, &works, err));
        if (works) ranks->link = &qw_peer_link;
    }
    ranks->link_epoch = group->epoch;
    if (ranks->index != 0) return QW_OK;
    ranks->group->traffic = traffic;
    qw_log(group->verbosity, QW_LOG_INFO, "Sums among the %d ranks go through %s",
           qw_ranks_size(ranks), describe_link(ranks));
    return QW_OK;
}

static qw_status sum_through_host(qw_ranks *ranks, int64_t *values, size_t count, bool scatter,
                                  qw_error *err) {
    qw_backend *backend = ranks->backend;
    if (backend->gpu == QW_CPU) return sum_on_host(ranks, values, count, scatter, err);
    QW_CHECK(qw_group_reserve_staging(ranks, count * sizeof *values, err));
    int64_t *staged = (void *)ranks->staging;
    QW_CHECK(QW_DOWNLOAD(backend, staged, values, count, err));
    QW_CHECK(sum_on_host(ranks, staged, count, scatter, err));
    const size_t n_kept = scatter ? count / (size_t)qw_ranks_size(ranks) : count;
    const size_t first = scatter ? n_kept * (size_t)qw_ranks_self(ranks) : 0;
    return QW_UPLOAD(backend, values + first, staged + first, n_kept, err);
}

static qw_status sum(qw_ranks *ranks, int64_t *values, size_t count, bool scatter, qw_error *err) {
    if (!ranks || count == 0) return QW_OK;
    QW_CHECK(choose_link(ranks, err));
    count_call(ranks, scatter ? QW_EXCHANGE_SCATTER : QW_EXCHANGE_SUM, count * sizeof *values);
    if (!ranks->link) return sum_through_host(ranks, values, count, scatter, err);
    const uint8_t kind = POST_ON_DEVICE + (scatter ? POST_SCATTER : POST_SUM);
    QW_CHECK(qw_group_post(ranks, kind, count, values, err));
    return ranks->link->sum(ranks, values, count, scatter, err);
}

qw_status qw_ranks_sum(qw_ranks *ranks, int64_t *values, size_t count, qw_error *err) {
    return sum(ranks, values, count, false, err);
}

qw_status qw_ranks_sum_scatter(qw_ranks *ranks, int64_t *values, size_t count, qw_error *err) {
    return sum(ranks, values, count * (size_t)qw_ranks_size(ranks), true, err);
}

qw_status qw_ranks_broadcast(qw_ranks *ranks, int32_t root, void *bytes, size_t size_bytes,
                             qw_error *err) {
    if (!ranks || size_bytes == 0) return QW_OK;
    QW_CHECK(choose_link(ranks, err));
    count_call(ranks, QW_EXCHANGE_BROADCAST, size_bytes);
    qw_backend *backend = ranks->backend;
    if (backend->gpu == QW_CPU) return broadcast_on_host(ranks, root, bytes, size_bytes, err);

    const bool is_alone = qw_cluster_size(ranks->group->cluster) == 1;
    if (ranks->link == &qw_nccl_link || (ranks->link == &qw_peer_link && is_alone)) {
        QW_CHECK(qw_group_post(ranks, POST_ON_DEVICE + POST_BROADCAST, size_bytes, bytes, err));
        return ranks->link->broadcast(ranks, root, bytes, size_bytes, err);
    }
    const bool is_root = root == qw_ranks_self(ranks);
    QW_CHECK(qw_group_reserve_staging(ranks, size_bytes, err));
    if (is_root) QW_CHECK(QW_DOWNLOAD(backend, ranks->staging, bytes, size_bytes, err));
    QW_CHECK(broadcast_on_host(ranks, root, ranks->staging, size_bytes, err));
    return is_root ? QW_OK : QW_UPLOAD(backend, (char *)bytes, ranks->staging, size_bytes, err);
}
