/* Copies between the cards of one process.
 *
 * On some machines a link between two cards stalls, or delivers wrong bytes, once any library has
 * opened it. So each link is opened and tested before its first copy, and the verdict stands for
 * the process. Copies that may not take the link go through host memory. */
#ifndef QW_BACKEND_CUDA_PEER_H
#define QW_BACKEND_CUDA_PEER_H

#include "backend/backend.h"

typedef enum qw_link_verdict {
    QW_LINK_UNTESTED,
    QW_LINK_WORKS,
    QW_LINK_FORBIDDEN, /* by QUICKWOOD_PEER=0 */
    QW_LINK_GARBLES,
    QW_LINK_STALLS,
} qw_link_verdict;

/* False under QUICKWOOD_PEER=0. */
bool qw_cuda_may_use_peers(void);

/* Judges the link between two different cards, in both directions. Never QW_LINK_UNTESTED. */
qw_status qw_cuda_judge_link(int32_t gpu, int32_t other, qw_link_verdict *out, qw_error *err);

/* Has the links of a card tested again before their next copy. */
void qw_cuda_doubt_links(int32_t gpu);

/* Copies from the memory of another card, where all writes must have ended, by the route that the
 * verdict allows. `from` may be reused as soon as this returns. */
qw_status qw_cuda_copy_from(qw_backend *backend, void *to, int32_t from_gpu, const void *from,
                            size_t size_bytes, qw_error *err);

/* Queues a copy within the card or over a link that works. Wait for the second with a deadline. */
qw_status qw_cuda_queue_copy(qw_backend *backend, void *to, const void *from, size_t size_bytes,
                             qw_error *err);

/* How long a copy between cards may take. */
double qw_cuda_copy_limit_s(void);

/* Gives up the back end of a copy that has outlasted its limit, and yields the error for that. */
qw_status qw_cuda_fail_stalled(qw_backend *backend, qw_error *err);

/* Queues to[i] += from[i]. Both are on the back end's card. */
qw_status qw_cuda_add(qw_backend *backend, int64_t *to, const int64_t *from, size_t count,
                      qw_error *err);

/* Gives up a back end whose stream will never finish. From now on its calls fail at once, and
 * freeing it, or its memory, waits for nothing and returns nothing to the card. */
void qw_cuda_abandon(qw_backend *backend);

#endif
