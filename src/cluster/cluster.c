#include "cluster/cluster.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/switches.h"
#include "base/thread.h"
#include "cluster/transport.h"

/* Below this much traffic a sum is one step, in which everybody gets everything. */
enum { SMALL_SUM_BYTES = 64 << 10, MAX_QUOTED_BYTES = 300 };

typedef enum call_kind { SUM = 1, SUM_SCATTER, BROADCAST, GATHER, FILL_IN, SETTLE, MEET } call_kind;

struct qw_cluster {
    atomic_int n_references;
    qw_transport *transport;
    int64_t owner;
    size_t *starts; /* room for one call's parts */
    int64_t n_failures;
    bool has_exchanged; /* in this operation */
    bool has_told;      /* of a failure, and nothing was exchanged since */
    qw_status failure;  /* of an exchange in this operation */
    qw_error reason;
};

void qw_add_values(int64_t *to, const void *from, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint64_t value = 0;
        memcpy(&value, (const char *)from + i * sizeof value, sizeof value);
        to[i] = (int64_t)((uint64_t)to[i] + value);
    }
}

double qw_time_out_s(int32_t minutes) {
    const int64_t seconds = qw_time_out_switch((int64_t)minutes * 60);
    return seconds < INT32_MAX ? (double)seconds : INT32_MAX;
}

qw_status qw_cluster_create(qw_transport *transport, qw_cluster **out, qw_error *err) {
    qw_status status = QW_OK;
    qw_cluster *cluster = NULL;
    *out = NULL;
    QW_TRY(QW_CALLOC(&cluster, 1, err));
    QW_TRY(QW_CALLOC(&cluster->starts, transport->size + 1, err));
    cluster->n_references = 1;
    cluster->transport = transport;
    cluster->owner = qw_process_id();
    *out = cluster;
    return QW_OK;
done:
    transport->ops->destroy(transport);
    qw_free(cluster);
    return status;
}

qw_cluster *qw_cluster_retain(qw_cluster *cluster) {
    if (cluster) cluster->n_references++;
    return cluster;
}

void qw_cluster_free(qw_cluster *cluster) {
    if (!cluster || --cluster->n_references > 0) return;
    /* A forked child shares the connections with its parent, and must leave their input alone. */
    if (cluster->owner == qw_process_id()) cluster->transport->ops->destroy(cluster->transport);
    qw_free(cluster->starts);
    qw_free(cluster);
}

int32_t qw_cluster_rank(const qw_cluster *cluster) {
    return cluster ? cluster->transport->rank : 0;
}

int32_t qw_cluster_size(const qw_cluster *cluster) {
    return cluster ? cluster->transport->size : 1;
}

int64_t qw_cluster_n_failures(const qw_cluster *cluster) {
    return cluster ? cluster->n_failures : 0;
}

/* ---- Exchanges ------------------------------------------------------------------------------ */

static uint64_t tag_of(call_kind kind, size_t size) {
    return (uint64_t)size << 8 | kind;
}

/* Once an exchange has failed, the rest of its operation's do too. */
static qw_status outcome(const qw_cluster *cluster, qw_error *err) {
    if (cluster->failure == QW_OK) return QW_OK;
    return QW_FAIL(err, cluster->failure, "%s", cluster->reason.message);
}

static qw_status check_owner(const qw_cluster *cluster, qw_error *err) {
    if (cluster->owner == qw_process_id()) return QW_OK;
    return QW_FAIL(err, QW_ERROR_CLUSTER, "A forked process cannot use its parent's cluster");
}

static qw_status begin_exchange(qw_cluster *cluster, qw_error *err) {
    QW_CHECK(check_owner(cluster, err));
    cluster->has_exchanged = true;
    cluster->has_told = false;
    return outcome(cluster, err);
}

static qw_status gather(qw_cluster *cluster, uint64_t tag, void *bytes, const size_t *starts,
                        qw_error *err) {
    if (qw_cluster_size(cluster) == 1) return QW_OK;
    QW_CHECK(begin_exchange(cluster, err));
    qw_transport *transport = cluster->transport;
    cluster->failure = transport->ops->gather(transport, tag, bytes, starts, &cluster->reason);
    return outcome(cluster, err);
}

static qw_status sum_scatter(qw_cluster *cluster, uint64_t tag, int64_t *values,
                             const size_t *starts, qw_error *err) {
    if (qw_cluster_size(cluster) == 1) return QW_OK;
    QW_CHECK(begin_exchange(cluster, err));
    qw_transport *transport = cluster->transport;
    cluster->failure =
        transport->ops->sum_scatter(transport, tag, values, starts, &cluster->reason);
    return outcome(cluster, err);
}

static qw_status gather_equal(qw_cluster *cluster, call_kind kind, const void *own,
                              size_t size_bytes, void *all, qw_error *err) {
    if (size_bytes)
        memmove((char *)all + (size_t)qw_cluster_rank(cluster) * size_bytes, own, size_bytes);
    if (!cluster) return QW_OK;
    for (int32_t rank = 0; rank <= qw_cluster_size(cluster); rank++)
        cluster->starts[rank] = (size_t)rank * size_bytes;
    char nothing = 0;
    return gather(cluster, tag_of(kind, size_bytes), size_bytes ? all : &nothing, cluster->starts,
                  err);
}

qw_status qw_cluster_gather(qw_cluster *cluster, const void *own, size_t size_bytes, void *all,
                            qw_error *err) {
    return gather_equal(cluster, GATHER, own, size_bytes, all, err);
}

qw_status qw_cluster_meet(qw_cluster *cluster, uint64_t purpose, qw_error *err) {
    if (!cluster) return QW_OK;
    memset(cluster->starts, 0, (size_t)(qw_cluster_size(cluster) + 1) * sizeof *cluster->starts);
    char nothing = 0;
    return gather(cluster, tag_of(MEET, purpose), &nothing, cluster->starts, err);
}

qw_status qw_cluster_fill_in(qw_cluster *cluster, void *bytes, const size_t *starts,
                             qw_error *err) {
    return gather(cluster, tag_of(FILL_IN, starts[qw_cluster_size(cluster)]), bytes, starts, err);
}

qw_status qw_cluster_sum_scatter(qw_cluster *cluster, int64_t *values, const size_t *starts,
                                 qw_error *err) {
    const uint64_t tag = tag_of(SUM_SCATTER, starts[qw_cluster_size(cluster)]);
    return sum_scatter(cluster, tag, values, starts, err);
}

static qw_status sum_small(qw_cluster *cluster, int64_t *values, size_t count, qw_error *err) {
    int64_t *all = NULL;
    QW_CHECK(QW_MALLOC(&all, count * (size_t)qw_cluster_size(cluster), err));
    const qw_status status = gather_equal(cluster, SUM, values, count * sizeof *values, all, err);
    for (int32_t rank = 0; status == QW_OK && rank < qw_cluster_size(cluster); rank++)
        if (rank != qw_cluster_rank(cluster))
            qw_add_values(values, all + (size_t)rank * count, count);
    qw_free(all);
    return status;
}

qw_status qw_cluster_sum(qw_cluster *cluster, int64_t *values, size_t count, qw_error *err) {
    const size_t size = (size_t)qw_cluster_size(cluster);
    if (size == 1) return QW_OK;
    if (count <= SMALL_SUM_BYTES / sizeof *values / (size - 1))
        return sum_small(cluster, values, count, err);
    const uint64_t tag = tag_of(SUM, count * sizeof *values);
    for (size_t rank = 0; rank <= size; rank++) cluster->starts[rank] = count * rank / size;
    QW_CHECK(sum_scatter(cluster, tag, values, cluster->starts, err));
    for (size_t rank = 0; rank <= size; rank++) cluster->starts[rank] *= sizeof *values;
    return gather(cluster, tag, values, cluster->starts, err);
}

qw_status qw_cluster_broadcast(qw_cluster *cluster, int32_t root, void *bytes, size_t size_bytes,
                               qw_error *err) {
    if (!cluster) return QW_OK;
    for (int32_t rank = 0; rank <= qw_cluster_size(cluster); rank++)
        cluster->starts[rank] = rank <= root ? 0 : size_bytes;
    char nothing = 0;
    return gather(cluster, tag_of(BROADCAST, size_bytes), size_bytes ? bytes : &nothing,
                  cluster->starts, err);
}

qw_status qw_cluster_gather_parts(qw_cluster *cluster, const void *own, size_t size_bytes,
                                  qw_parts *out, qw_error *err) {
    qw_status status = QW_OK;
    const int32_t size = qw_cluster_size(cluster);
    *out = (qw_parts){0};
    QW_TRY(QW_CALLOC(&out->starts, size + 1, err));
    QW_TRY(qw_cluster_gather(cluster, &size_bytes, sizeof size_bytes, out->starts + 1, err));
    for (size_t *start = out->starts; start < out->starts + size; start++)
        QW_TRY(qw_size_add(start[0], start[1], &start[1], err));
    QW_TRY(QW_MALLOC(&out->bytes, out->starts[size], err));
    if (own) memcpy(out->bytes + out->starts[qw_cluster_rank(cluster)], own, size_bytes);
    QW_TRY(qw_cluster_fill_in(cluster, out->bytes, out->starts, err));
done:
    if (status != QW_OK) qw_parts_free(out);
    return status;
}

qw_status qw_cluster_share(qw_cluster *cluster, const void *own, size_t size_bytes, void **all,
                           size_t *sizes, qw_error *err) {
    qw_parts parts = {0};
    if (!all || !sizes || (!own && size_bytes))
        return qw_cluster_settle(
            cluster, QW_FAIL(err, QW_ERROR_ARGUMENT, "qw_cluster_share was given NULL"), err);
    *all = NULL;
    qw_status status = qw_cluster_gather_parts(cluster, own, size_bytes, &parts, err);
    QW_TRY(qw_cluster_settle(cluster, status, err));
    for (int32_t rank = 0; rank < qw_cluster_size(cluster); rank++)
        sizes[rank] = parts.starts[rank + 1] - parts.starts[rank];
    *all = parts.bytes;
    parts.bytes = NULL;
done:
    qw_parts_free(&parts);
    return status;
}

qw_cursor qw_cursor_of_part(const qw_parts *parts, int32_t rank, qw_error *err) {
    return qw_cursor_of_memory(parts->bytes + parts->starts[rank],
                               parts->starts[rank + 1] - parts->starts[rank], err);
}

void qw_parts_free(qw_parts *parts) {
    qw_free(parts->bytes);
    qw_free(parts->starts);
    *parts = (qw_parts){0};
}

/* ---- Agreement and failure ------------------------------------------------------------------ */

typedef struct quote {
    const char *text;
    int size_bytes;
} quote;

/* The line of a rank's text in which byte `at` lies; of a long line, the stretch around it. */
static quote quote_line(const qw_parts *texts, int32_t rank, size_t at) {
    const char *text = texts->bytes + texts->starts[rank];
    const size_t size_bytes = texts->starts[rank + 1] - texts->starts[rank];
    size_t first = at;
    size_t end = at;
    while (first > 0 && text[first - 1] != '\n' && at - first < MAX_QUOTED_BYTES / 2) first--;
    while (end < size_bytes && text[end] != '\n' && end - first < MAX_QUOTED_BYTES) end++;
    return (quote){text + first, (int)(end - first)};
}

static qw_status compare(const qw_parts *texts, int32_t rank, const char *what, qw_error *err) {
    const char *other = texts->bytes + texts->starts[rank];
    const size_t first_bytes = texts->starts[1];
    const size_t other_bytes = texts->starts[rank + 1] - texts->starts[rank];
    size_t at = 0;
    while (at < first_bytes && at < other_bytes && texts->bytes[at] == other[at]) at++;
    if (at == first_bytes && at == other_bytes) return QW_OK;
    const quote a = quote_line(texts, 0, at);
    const quote b = quote_line(texts, rank, at);
    return QW_FAIL(err, QW_ERROR_CLUSTER,
                   "The ranks have different %s: rank 0 has \"%.*s\" and rank %d has \"%.*s\"",
                   what, a.size_bytes, a.text, rank, b.size_bytes, b.text);
}

qw_status qw_cluster_agree(qw_cluster *cluster, const char *what, const char *text, qw_error *err) {
    if (qw_cluster_size(cluster) == 1) return QW_OK;
    qw_parts texts;
    qw_status status = qw_cluster_gather_parts(cluster, text, strlen(text), &texts, err);
    for (int32_t rank = 1; status == QW_OK && rank < qw_cluster_size(cluster); rank++)
        status = compare(&texts, rank, what, err);
    qw_parts_free(&texts);
    return status;
}

qw_status qw_cluster_agree_on_data(qw_cluster *cluster, const char *what, int64_t count,
                                   const char *unit, uint32_t checksum, qw_error *err) {
    char text[MAX_QUOTED_BYTES];
    (void)snprintf(text, sizeof text, "%" PRId64 " %s, checksum %08" PRIx32, count, unit, checksum);
    return qw_cluster_agree(cluster, what, text, err);
}

/* Only processes that have to wait call this, so it must not count as an exchange: they would wait
 * again when settling, for others that have gone on. */
qw_status qw_cluster_check(qw_cluster *cluster, qw_error *err) {
    if (qw_cluster_size(cluster) == 1) return QW_OK;
    QW_CHECK(check_owner(cluster, err));
    QW_CHECK(outcome(cluster, err));
    cluster->failure = cluster->transport->ops->check(cluster->transport, &cluster->reason);
    return outcome(cluster, err);
}

/* A reason with QW_ERROR_CLUSTER names its rank already, and is passed on as it is. */
static void tell_others(qw_cluster *cluster, qw_status status, const char *reason) {
    if (cluster->owner != qw_process_id()) return;
    qw_error told;
    qw_error_set(&told, "%s", reason);
    if (status != QW_ERROR_CLUSTER)
        qw_error_prefix(&told, "Rank %d failed", qw_cluster_rank(cluster));
    cluster->transport->ops->abort(cluster->transport, told.message);
    cluster->n_failures++;
    cluster->failure = QW_OK;
    cluster->has_told = true;
    cluster->has_exchanged = false;
}

qw_status qw_cluster_conclude(qw_cluster *cluster, qw_error *err) {
    if (!cluster || !cluster->has_exchanged) return QW_OK;
    const qw_status status = gather_equal(cluster, SETTLE, NULL, 0, NULL, err);
    cluster->has_exchanged = false;
    return status;
}

qw_status qw_cluster_settle(qw_cluster *cluster, qw_status status, qw_error *err) {
    if (qw_cluster_size(cluster) == 1) return status;
    if (status == QW_OK) status = qw_cluster_conclude(cluster, err);
    if (status == QW_OK) return QW_OK;
    if (cluster->failure != QW_OK)
        tell_others(cluster, cluster->failure, cluster->reason.message);
    else if (err)
        tell_others(cluster, status, err->message);
    else
        tell_others(cluster, QW_ERROR_ARGUMENT, "its caller did not ask for the reason");
    return status;
}

void qw_cluster_abort(qw_cluster *cluster, const char *reason) {
    if (qw_cluster_size(cluster) == 1 || cluster->has_told) return;
    tell_others(cluster, QW_ERROR_CANCELLED, reason ? reason : "it gave no reason");
}
