/* A bounded pool of equal blocks of back-end memory, which grows only as they are wanted. */
#ifndef QW_TRAIN_GROW_BLOCK_POOL_H
#define QW_TRAIN_GROW_BLOCK_POOL_H

#include "backend/backend.h"

enum { QW_SMALL_POOL_BYTES = 48 << 20 };

typedef struct qw_block_pool_chunk {
    char *memory;
    size_t n_blocks;
} qw_block_pool_chunk;

typedef struct qw_block_pool {
    qw_backend *backend;
    size_t block_bytes;
    size_t max_blocks;
    size_t n_blocks;
    qw_block_pool_chunk *chunks;
    size_t n_chunks;
    void **unused; /* the last was given back most recently, and so is likeliest to be cached */
    size_t n_unused;
    size_t n_taken;
    size_t next_chunk; /* the blocks from here on have not been taken since the last reset */
    size_t next_block;
} qw_block_pool;

qw_block_pool qw_block_pool_begin(qw_backend *backend, size_t block_bytes, size_t max_blocks);

/* It can still be used, and grows again. */
void qw_block_pool_free(qw_block_pool *pool);

/* Makes sure that `count` blocks exist. */
qw_status qw_block_pool_reserve(qw_block_pool *pool, size_t count, qw_error *err);

/* `out` is the address of a pointer, which is NULL if the pool is at its bound. */
qw_status qw_block_pool_take(qw_block_pool *pool, void *out, qw_error *err);

/* Accepts NULL. */
void qw_block_pool_give(qw_block_pool *pool, void *block);

/* Takes every block back. */
void qw_block_pool_reset(qw_block_pool *pool);

#endif
