/* Exchanges in host memory among the processes of a run.
 *
 * Every process makes the same calls in the same order, from one thread at a time; a call that
 * differs in kind or size is an error. NULL stands for a process on its own, for which each call
 * does the obvious thing. Waiting calls qw_progress() and ends at the time-out.
 *
 * An operation that makes exchanges ends with qw_cluster_settle() on every path. That is how one
 * process's failure becomes everybody's, and how the cluster gets ready for the next operation.
 *
 * The folder, from what training calls down to the network:
 *
 *   team                the ranks of this process, each with a thread and a back end
 *   reduce              the results of steps over the rows of all ranks
 *   ranks               sums, gathers and broadcasts among ranks
 *   group               how the ranks of one process meet
 *   gpu_links.h, cuda/  NCCL, and copies between cards
 *   cluster             exchanges among processes, and settling their failures
 *   transport.h         what carries those: transport_tcp, or transport_caller
 *   roster, join        who takes part, and connecting them
 *   handshake, hmac     proving that both ends know the token
 *   connection, cipher  encrypting what they send after that
 */
#ifndef QW_CLUSTER_CLUSTER_H
#define QW_CLUSTER_CLUSTER_H

#include "base/wire.h"

/* Another reference, to be given up with qw_cluster_free(). */
qw_cluster *qw_cluster_retain(qw_cluster *cluster);

/* In place. Sums wrap around. */
qw_status qw_cluster_sum(qw_cluster *cluster, int64_t *values, size_t count, qw_error *err);

/* Sums only this process's part, which is values[starts[rank]] up to values[starts[rank + 1]]. */
qw_status qw_cluster_sum_scatter(qw_cluster *cluster, int64_t *values, const size_t *starts,
                                 qw_error *err);
qw_status qw_cluster_broadcast(qw_cluster *cluster, int32_t root, void *bytes, size_t size_bytes,
                               qw_error *err);

/* Takes the same size from each process and gives all, in rank order. */
qw_status qw_cluster_gather(qw_cluster *cluster, const void *own, size_t size_bytes, void *all,
                            qw_error *err);

/* Waits for all processes, and fails unless they bring the same `purpose`, of which 56 bits count.
 */
qw_status qw_cluster_meet(qw_cluster *cluster, uint64_t purpose, qw_error *err);

/* Process r's part is bytes[starts[r]] up to bytes[starts[r + 1]], with no padding between. */
typedef struct qw_parts {
    char *bytes;
    size_t *starts;
} qw_parts;

/* A gather whose sizes all know: fills in the others' parts of `bytes`. */
qw_status qw_cluster_fill_in(qw_cluster *cluster, void *bytes, const size_t *starts, qw_error *err);

/* A gather of any sizes; `own` may be NULL for none. `out` is zeroed on failure. */
qw_status qw_cluster_gather_parts(qw_cluster *cluster, const void *own, size_t size_bytes,
                                  qw_parts *out, qw_error *err);
void qw_parts_free(qw_parts *parts);

/* What one rank gave to a gather. */
qw_cursor qw_cursor_of_part(const qw_parts *parts, int32_t rank, qw_error *err);

/* Fails on every process unless all give the same text, quoting the first line that differs:
 * "The ranks have different <what>: rank 0 has "max_bin=255" and rank 2 has "max_bin=63"". */
qw_status qw_cluster_agree(qw_cluster *cluster, const char *what, const char *text, qw_error *err);

/* The same for data that is too large to send: `count` of some `unit`, with a checksum. */
qw_status qw_cluster_agree_on_data(qw_cluster *cluster, const char *what, int64_t count,
                                   const char *unit, uint32_t checksum, qw_error *err);

/* Ends an operation whose outcome here is `status`, explained in `err`. A failure is sent to the
 * others. After a success that made exchanges, waits to hear that the others succeeded too.
 * Operations do not nest: only the outermost caller settles. */
qw_status qw_cluster_settle(qw_cluster *cluster, qw_status status, qw_error *err);

/* What settling a success exchanges, for an operation that stands for several on other processes.
 */
qw_status qw_cluster_conclude(qw_cluster *cluster, qw_error *err);

/* Fails, without waiting, if another process has given up or is gone: for waits on other links. The
 * operation must make an exchange too, so that none can finish it and leave in the meantime. */
qw_status qw_cluster_check(qw_cluster *cluster, qw_error *err);

/* How many operations have failed. All processes reach the same count before their next exchange.
 */
int64_t qw_cluster_n_failures(const qw_cluster *cluster);

#endif
