/* What sums among the cards of one process need of a back end. */
#ifndef QW_BACKEND_CUDA_PEER_H
#define QW_BACKEND_CUDA_PEER_H

#include "backend/backend.h"

/* False under QUICKWOOD_PEER=0, for machines whose links between cards are faulty. */
bool qw_cuda_may_use_peers(void);

/* Lets copies from `gpu` come straight over the link between the two cards, if they have one.
 * Otherwise the driver passes them through the host. */
void qw_cuda_open_peer(qw_backend *backend, int32_t gpu);

/* Queues to[i] += from[i]. Both are on the back end's card. */
qw_status qw_cuda_add(qw_backend *backend, int64_t *to, const int64_t *from, size_t count,
                      qw_error *err);

/* Gives up a back end whose stream will never finish. From now on its calls fail at once, and
 * freeing it, or its memory, waits for nothing and returns nothing to the card. */
void qw_cuda_abandon(qw_backend *backend);

#endif
