/* What carries a cluster's exchanges: our own sockets, or the caller's collectives. */
#ifndef QW_CLUSTER_TRANSPORT_H
#define QW_CLUSTER_TRANSPORT_H

#include "base/error.h"

typedef struct qw_transport qw_transport;

/* In both exchanges, process r's part runs from starts[r] to starts[r + 1]. `tag` stands for the
 * kind and size of the call, and is compared among the processes. A failure with QW_ERROR_CLUSTER
 * names the rank that caused it. After any failure, the next call is `abort`. */
typedef struct qw_transport_ops {
    /* Fills in the others' parts. */
    qw_status (*gather)(qw_transport *transport, uint64_t tag, char *bytes, const size_t *starts,
                        qw_error *err);
    qw_status (*sum_scatter)(qw_transport *transport, uint64_t tag, int64_t *values,
                             const size_t *starts, qw_error *err);
    /* Fails, without waiting, if another process has given up or is gone. */
    qw_status (*check)(qw_transport *transport, qw_error *err);
    /* Makes the others' next exchange fail. Once each has aborted too, exchanges work again. */
    void (*abort)(qw_transport *transport, const char *reason);
    void (*destroy)(qw_transport *transport);
} qw_transport_ops;

struct qw_transport {
    const qw_transport_ops *ops;
    int32_t rank;
    int32_t size;
};

/* Takes over the transport, also when it fails. */
qw_status qw_cluster_create(qw_transport *transport, qw_cluster **out, qw_error *err);

/* Sums wrap around. `from` need not be aligned. */
void qw_add_values(int64_t *to, const void *from, size_t count);

/* `time_out` in seconds. QUICKWOOD_TIME_OUT_S replaces it, for waits of less than a minute. */
double qw_time_out_s(int32_t minutes);

#define QW_OUT_OF_STEP                                                          \
    "Rank %d is out of step with rank %d: all must make the same calls in the " \
    "same order, with the same parameters"

#endif
