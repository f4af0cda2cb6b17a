/* A card's blocks of device memory or of pinned memory, with a bounded cache of released ones: the
 * driver takes up to a millisecond for a block, and freeing one stops the whole card. All calls
 * need the card's context. */
#ifndef QW_BACKEND_CUDA_BLOCKS_H
#define QW_BACKEND_CUDA_BLOCKS_H

#include "backend/cuda/queue.h"
#include "base/thread.h"

typedef struct qw_block qw_block;

typedef struct qw_blocks {
    bool is_pinned;
    size_t most_cached_bytes; /* with 0, blocks have their exact sizes, which checkers need */
    qw_mutex lock;            /* guards what follows */
    qw_block *items;          /* the cached ones are in order of release */
    size_t count;
    size_t capacity;
    size_t cached_bytes;
} qw_blocks;

/* For use on `queue`, or on any stream if that is NULL. Gives up the cache before it fails. */
qw_status qw_blocks_take(qw_blocks *blocks, const qw_cuda_queue *queue, size_t size_bytes,
                         void **out, qw_error *err);

/* Work that is on `queue` now may still use the block; NULL says that none does. */
void qw_blocks_give(qw_blocks *blocks, const qw_cuda_queue *queue, void *memory);

/* Strikes off a block that was taken for any stream, without the driver. False if there is none. */
bool qw_blocks_forget(qw_blocks *blocks, const void *memory);

size_t qw_blocks_cached_bytes(qw_blocks *blocks);

/* Returns the cache to the driver. */
void qw_blocks_trim(qw_blocks *blocks);

#endif
