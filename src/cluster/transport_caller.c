/* The transport over a caller's collectives. Those cannot be interrupted, so every exchange opens
 * with a roll call, in which a process that has failed can say so. */
#include <string.h>

#include "base/memory.h"
#include "cluster/cluster.h"
#include "cluster/transport.h"

#define FAILED UINT64_MAX /* in place of a tag */
enum { MAX_CALL_BYTES = 64 << 20, MAX_SIZE = MAX_CALL_BYTES / sizeof(qw_error) };

typedef struct caller_transport {
    qw_transport transport;
    qw_collectives calls;
    uint64_t
        *tags; /* the roll call's room is set aside, so that it works when memory has run out */
    qw_error *reasons;
    bool all_know; /* of the present failure */
    char *scratch;
    size_t scratch_bytes;
} caller_transport;

static qw_status check_call(caller_transport *self, bool succeeded, qw_error *err) {
    if (succeeded) return QW_OK;
    self->all_know = true; /* or there is no way left to tell them */
    return QW_FAIL(err, QW_ERROR_CLUSTER, "The caller's collective function failed on rank %d",
                   self->transport.rank);
}

static qw_status call_gather(caller_transport *self, const void *own, size_t size_bytes, void *all,
                             qw_error *err) {
    return check_call(self, self->calls.gather(self->calls.context, own, size_bytes, all), err);
}

static qw_status roll_call(caller_transport *self, uint64_t tag, const char *reason,
                           qw_error *err) {
    QW_CHECK(call_gather(self, &tag, sizeof tag, self->tags, err));
    for (int32_t rank = 0; rank < self->transport.size; rank++) {
        if (self->tags[rank] != FAILED) continue;
        qw_error own = {{0}};
        qw_error_set(&own, "%s", reason);
        QW_CHECK(call_gather(self, &own, sizeof own, self->reasons, err));
        self->all_know = true;
        return QW_FAIL(err, QW_ERROR_CLUSTER, "%.*s", (int)sizeof own.message - 1,
                       self->reasons[rank].message);
    }
    for (int32_t rank = 1; rank < self->transport.size; rank++) {
        if (self->tags[rank] == self->tags[0]) continue;
        self->all_know = true;
        return QW_FAIL(err, QW_ERROR_CLUSTER, QW_OUT_OF_STEP, rank, 0);
    }
    return QW_OK;
}

/* The collectives want equal parts of bounded size, so parts travel in padded slices. */
typedef struct slicing {
    const size_t *starts;
    size_t longest; /* part */
    size_t width;   /* of a slice */
    char *own;      /* room for a slice */
    char *all;      /* room for a slice of each process */
} slicing;

static qw_status begin(caller_transport *self, uint64_t tag, size_t item_bytes, slicing *plan,
                       qw_error *err) {
    const size_t size = (size_t)self->transport.size;
    for (size_t rank = 0; rank < size; rank++)
        if (plan->starts[rank + 1] - plan->starts[rank] > plan->longest)
            plan->longest = plan->starts[rank + 1] - plan->starts[rank];
    plan->width = MAX_CALL_BYTES / size / item_bytes;
    if (plan->width > plan->longest) plan->width = plan->longest;
    const size_t slice_bytes = plan->width * item_bytes;
    QW_CHECK(QW_RESERVE(&self->scratch, &self->scratch_bytes, slice_bytes * (size + 1) + 1, err));
    plan->own = self->scratch;
    plan->all = self->scratch + slice_bytes;
    return roll_call(self, tag, "", err);
}

/* How much of a rank's part lies in the slice that starts at `offset`. */
static size_t slice_length(const slicing *plan, int32_t rank, size_t offset) {
    const size_t length = plan->starts[rank + 1] - plan->starts[rank];
    if (offset >= length) return 0;
    return length - offset < plan->width ? length - offset : plan->width;
}

/* Copies a slice of a rank's part and pads it with zeros. */
static void pack(const slicing *plan, char *to, const void *parts, int32_t rank, size_t offset,
                 size_t item_bytes) {
    const size_t n_bytes = slice_length(plan, rank, offset) * item_bytes;
    if (n_bytes)
        memcpy(to, (const char *)parts + (plan->starts[rank] + offset) * item_bytes, n_bytes);
    memset(to + n_bytes, 0, plan->width * item_bytes - n_bytes);
}

static qw_status gather(qw_transport *transport, uint64_t tag, char *bytes, const size_t *starts,
                        qw_error *err) {
    caller_transport *self = (caller_transport *)transport;
    slicing plan = {.starts = starts};
    QW_CHECK(begin(self, tag, 1, &plan, err));
    for (size_t offset = 0; offset < plan.longest; offset += plan.width) {
        pack(&plan, plan.own, bytes, transport->rank, offset, 1);
        QW_CHECK(call_gather(self, plan.own, plan.width, plan.all, err));
        for (int32_t rank = 0; rank < transport->size; rank++) {
            const size_t length = slice_length(&plan, rank, offset);
            if (length && rank != transport->rank)
                memcpy(bytes + starts[rank] + offset, plan.all + (size_t)rank * plan.width, length);
        }
    }
    return QW_OK;
}

static qw_status sum_slice(caller_transport *self, const slicing *plan, int64_t *values,
                           size_t offset, qw_error *err) {
    const qw_collectives *calls = &self->calls;
    const size_t slice_bytes = plan->width * sizeof *values;
    for (int32_t rank = 0; rank < calls->size; rank++)
        pack(plan, plan->all + (size_t)rank * slice_bytes, values, rank, offset, sizeof *values);
    const bool succeeded =
        calls->sum_scatter(calls->context, (void *)plan->all, plan->width, (void *)plan->own);
    QW_CHECK(check_call(self, succeeded, err));
    const size_t length = slice_length(plan, calls->rank, offset);
    if (length)
        memcpy(values + plan->starts[calls->rank] + offset, plan->own, length * sizeof *values);
    return QW_OK;
}

/* The same with gathers alone, one for each owner of a part. */
static qw_status gather_slice(caller_transport *self, const slicing *plan, int64_t *values,
                              size_t offset, qw_error *err) {
    const qw_collectives *calls = &self->calls;
    const size_t slice_bytes = plan->width * sizeof *values;
    for (int32_t owner = 0; owner < calls->size; owner++) {
        const size_t length = slice_length(plan, owner, offset);
        if (length == 0) continue;
        pack(plan, plan->own, values, owner, offset, sizeof *values);
        QW_CHECK(call_gather(self, plan->own, slice_bytes, plan->all, err));
        for (int32_t rank = 0; owner == calls->rank && rank < calls->size; rank++)
            if (rank != owner)
                qw_add_values(values + plan->starts[owner] + offset,
                              plan->all + (size_t)rank * slice_bytes, length);
    }
    return QW_OK;
}

static qw_status sum_scatter(qw_transport *transport, uint64_t tag, int64_t *values,
                             const size_t *starts, qw_error *err) {
    caller_transport *self = (caller_transport *)transport;
    slicing plan = {.starts = starts};
    QW_CHECK(begin(self, tag, sizeof *values, &plan, err));
    for (size_t offset = 0; offset < plan.longest; offset += plan.width)
        QW_CHECK(
            (self->calls.sum_scatter ? sum_slice : gather_slice)(self, &plan, values, offset, err));
    return QW_OK;
}

/* News comes only with a roll call. */
static qw_status check(qw_transport *transport, qw_error *err) {
    (void)transport, (void)err;
    return QW_OK;
}

static void abort_exchange(qw_transport *transport, const char *reason) {
    caller_transport *self = (caller_transport *)transport;
    if (!self->all_know) (void)roll_call(self, FAILED, reason, NULL);
    self->all_know = false;
}

static void destroy(qw_transport *transport) {
    caller_transport *self = (caller_transport *)transport;
    if (self->calls.release) self->calls.release(self->calls.context);
    qw_free(self->tags);
    qw_free(self->reasons);
    qw_free(self->scratch);
    qw_free(self);
}

static const qw_transport_ops caller_transport_ops = {gather, sum_scatter, check, abort_exchange,
                                                      destroy};

static qw_status create(const qw_collectives *calls, qw_cluster **out, qw_error *err) {
    qw_status status = QW_OK;
    caller_transport *self = NULL;
    if (!out || !calls->gather || calls->size > MAX_SIZE || calls->rank < 0 ||
        calls->rank >= calls->size)
        QW_TRY(QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Collectives need a gather function and a rank below their size, which is "
                       "at most %d; got rank %d of %d",
                       MAX_SIZE, calls->rank, calls->size));
    QW_TRY(QW_CALLOC(&self, 1, err));
    *self = (caller_transport){.transport = {&caller_transport_ops, calls->rank, calls->size},
                               .calls = *calls};
    QW_TRY(QW_CALLOC(&self->tags, calls->size, err));
    QW_TRY(QW_CALLOC(&self->reasons, calls->size, err));
    return qw_cluster_create(&self->transport, out, err);
done:
    if (self)
        destroy(&self->transport);
    else if (calls->release)
        calls->release(calls->context);
    return status;
}

qw_status qw_cluster_adopt(const qw_collectives *collectives, qw_cluster **out, qw_error *err) {
    if (out) *out = NULL;
    if (!collectives) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The collectives are NULL");
    QW_CHECK(create(collectives, out, err));
    qw_status status = qw_cluster_agree(*out, "library versions", QW_VERSION, err);
    status = qw_cluster_settle(*out, status, err);
    if (status == QW_OK) return QW_OK;
    qw_cluster_free(*out);
    *out = NULL;
    return status;
}
