#include "backend/cuda/peer.h"

#include "backend/cuda/kernels/peer.h"
#include "backend/cuda/state.h"
#include "base/switches.h"

enum { THREADS_A_BLOCK = 256 };

bool qw_cuda_may_use_peers(void) {
    return qw_switch("QUICKWOOD_PEER", 1) != 0;
}

void qw_cuda_open_peer(qw_backend *backend, int32_t gpu) {
    qw_card *other = NULL;
    int device = 0;
    int peer = 0;
    int can = 0;
    if (qw_card_open(gpu, &other, NULL) != QW_OK || qw_cuda_enter(backend, NULL) != QW_OK) return;
    if (qw_cu.device_get(&device, backend->gpu) == QW_CU_OK &&
        qw_cu.device_get(&peer, gpu) == QW_CU_OK &&
        qw_cu.can_access_peer(&can, device, peer) == QW_CU_OK && can)
        (void)qw_cu.enable_peer_access(other->context, 0); /* fails if it is open already */
    qw_cuda_leave(backend);
}

qw_status qw_cuda_add(qw_backend *backend, int64_t *to, const int64_t *from, size_t count,
                      qw_error *err) {
    const qw_peer_add_args args = {(uint64_t *)to, (const uint64_t *)from, (int64_t)count};
    return QW_LAUNCH(backend, QW_KERNEL_OF(peer, qw_peer_add),
                     qw_cuda_grid(backend, args.count, THREADS_A_BLOCK), &args, err);
}

void qw_cuda_abandon(qw_backend *backend) {
    static _Atomic(qw_cuda_queue *) stalled_queues; /* kept for the life of the process */
    qw_cuda *cuda = qw_cuda_of(backend);
    if (!cuda->is_abandoned) cuda->queue->next = atomic_exchange(&stalled_queues, cuda->queue);
    cuda->is_abandoned = true;
}
