/* What the process keeps for each GPU that it has used, until it ends. The context is the primary
 * one, which PyTorch, CuPy and JAX share, so their arrays are ours to read.
 *
 * Any of those libraries may reset the context, which destroys all that was made in it. The card is
 * then *lost*: its handles and addresses are never used or freed again, since they may by now be
 * somebody else's, and the next user of the GPU gets a new card. */
#ifndef QW_BACKEND_CUDA_CARD_H
#define QW_BACKEND_CUDA_CARD_H

#include "backend/cuda/blocks.h"
#include "backend/cuda/modules.h"

enum { QW_RESIDENT_TICKETS = 64 };

typedef struct qw_card {
    struct qw_card *former; /* the same GPU's, from before a reset */
    int device;
    qw_cu_context *context;
    unsigned long long context_id; /* 0 before CUDA 12 */
    atomic_bool is_lost;
    atomic_int_fast64_t sound_until_us;
    qw_blocks device_blocks;
    qw_blocks pinned_blocks;
    qw_modules modules;
    atomic_uint n_residents; /* ever made; they take the places below in turn */
    atomic_int_fast64_t resident_launches_us[QW_RESIDENT_TICKETS]; /* when each last launched */
    qw_mutex lock;                                                 /* guards what follows */
    qw_cuda_queue *idle_queues;
    qw_ring *idle_rings;
} qw_card;

/* These two start CUDA but make no context, which would take memory on the card. The second fails
 * if the card cannot run this build's kernels. */
qw_status qw_card_limits(int32_t gpu, qw_cuda_limits *out, qw_error *err);
qw_status qw_card_check(int32_t gpu, qw_error *err);

/* Whether the process has a context on the card already, through any library. Starts nothing. */
bool qw_card_is_warm(int32_t gpu);

qw_status qw_card_open(int32_t gpu, qw_card **out, qw_error *err);

bool qw_card_is_lost(qw_card *card);

/* Whether a client's block was lost with a former card of the GPU. It is then forgotten. */
bool qw_card_forget_lost_block(int32_t gpu, const void *memory);

/* Makes the card's context current; `*pushed` says whether qw_card_leave() has anything to undo. */
qw_status qw_card_enter(const qw_card *card, bool *pushed, qw_error *err);
void qw_card_leave(bool pushed);

/* Taking needs the context. A queue must be empty when it is given back; a ring need not be. */
qw_status qw_card_take_queue(qw_card *card, qw_cuda_queue **out, qw_error *err);
void qw_card_give_queue(qw_card *card, qw_cuda_queue *queue);
qw_status qw_card_take_ring(qw_card *card, qw_ring **out, qw_error *err);
void qw_card_give_ring(qw_card *card, qw_ring *ring);

#endif
