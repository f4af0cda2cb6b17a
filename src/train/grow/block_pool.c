#include "train/grow/block_pool.h"

#include "base/memory.h"
#include "math/portable.h"

/* Allocating on a GPU is slow, so blocks come in chunks between these sizes. A small pool doubles,
 * and a larger one grows by a quarter, since one tree's need is held for the whole run. */
enum { MIN_CHUNK_BYTES = 16 << 20, MAX_CHUNK_BYTES = 256 << 20, BLOCK_ALIGNMENT = 64 };

qw_block_pool qw_block_pool_begin(qw_backend *backend, size_t block_bytes, size_t max_blocks) {
    const size_t n_lines = (size_t)qw_divide_up((int64_t)block_bytes, BLOCK_ALIGNMENT);
    return (qw_block_pool){.backend = backend,
                           .block_bytes = QW_MAX(n_lines, 1) * BLOCK_ALIGNMENT,
                           .max_blocks = max_blocks};
}

void qw_block_pool_free(qw_block_pool *pool) {
    for (size_t i = 0; i < pool->n_chunks; i++)
        QW_DEVICE_FREE(pool->backend, pool->chunks[i].memory);
    qw_free(pool->chunks);
    qw_free(pool->unused);
    *pool = qw_block_pool_begin(pool->backend, pool->block_bytes, pool->max_blocks);
}

static qw_status add_chunk(qw_block_pool *pool, size_t n_blocks, qw_error *err) {
    QW_CHECK(QW_RESIZE(&pool->chunks, pool->n_chunks + 1, err));
    QW_CHECK(QW_RESIZE(&pool->unused, pool->n_blocks + n_blocks, err));
    qw_block_pool_chunk chunk = {.n_blocks = n_blocks};
    QW_CHECK(qw_backend_alloc(pool->backend, &chunk.memory, n_blocks, pool->block_bytes, err));
    pool->chunks[pool->n_chunks++] = chunk;
    pool->n_blocks += n_blocks;
    return QW_OK;
}

qw_status qw_block_pool_reserve(qw_block_pool *pool, size_t count, qw_error *err) {
    if (pool->n_blocks >= count) return QW_OK;
    const size_t n_needed = count - pool->n_blocks;
    const size_t held_bytes = pool->n_blocks * pool->block_bytes;
    const size_t more_bytes = held_bytes <= QW_SMALL_POOL_BYTES ? held_bytes : held_bytes / 4;
    const size_t chunk_bytes = QW_MIN(QW_MAX(more_bytes, MIN_CHUNK_BYTES), MAX_CHUNK_BYTES);
    const size_t n_wanted =
        QW_MIN(chunk_bytes / pool->block_bytes, pool->max_blocks - pool->n_blocks);
    if (n_wanted > n_needed) {
        const qw_status status = add_chunk(pool, n_wanted, err);
        if (status != QW_ERROR_MEMORY) return status;
    }
    return add_chunk(pool, n_needed, err);
}

static void *take_fresh(qw_block_pool *pool) {
    if (pool->next_chunk == pool->n_chunks) return NULL;
    const qw_block_pool_chunk *chunk = &pool->chunks[pool->next_chunk];
    void *block = chunk->memory + pool->next_block++ * pool->block_bytes;
    if (pool->next_block == chunk->n_blocks) {
        pool->next_chunk++;
        pool->next_block = 0;
    }
    return block;
}

qw_status qw_block_pool_take(qw_block_pool *pool, void *out, qw_error *err) {
    if (pool->n_unused == 0 && pool->next_chunk == pool->n_chunks &&
        pool->n_blocks < pool->max_blocks)
        QW_CHECK(qw_block_pool_reserve(pool, pool->n_blocks + 1, err));
    void *block = pool->n_unused ? pool->unused[--pool->n_unused] : take_fresh(pool);
    pool->n_taken += block != NULL;
    memcpy(out, &block, sizeof block);
    return QW_OK;
}

void qw_block_pool_give(qw_block_pool *pool, void *block) {
    if (!block) return;
    pool->unused[pool->n_unused++] = block;
    pool->n_taken--;
}

void qw_block_pool_reset(qw_block_pool *pool) {
    pool->n_unused = pool->n_taken = pool->next_chunk = pool->next_block = 0;
}
