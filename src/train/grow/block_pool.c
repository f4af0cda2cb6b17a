#include "train/grow/block_pool.h"

#include "base/memory.h"
#include "math/portable.h"

/* Allocating on a GPU is slow, so blocks come in chunks that double between these sizes. */
enum { MIN_CHUNK_BYTES = 16 << 20, MAX_CHUNK_BYTES = 256 << 20, BLOCK_ALIGNMENT = 64 };

qw_store qw_store_begin(qw_backend *backend, size_t block_bytes, size_t max_blocks) {
    const size_t n_lines = (size_t)qw_divide_up((int64_t)block_bytes, BLOCK_ALIGNMENT);
    return (qw_store){.backend = backend,
                      .block_bytes = QW_MAX(n_lines, 1) * BLOCK_ALIGNMENT,
                      .max_blocks = max_blocks};
}

void qw_store_free(qw_store *store) {
    for (size_t i = 0; i < store->n_chunks; i++)
        QW_DEVICE_FREE(store->backend, store->chunks[i].memory);
    qw_free(store->chunks);
    qw_free(store->unused);
    *store = (qw_store){0};
}

static qw_status add_chunk(qw_store *store, size_t n_blocks, qw_error *err) {
    QW_CHECK(QW_RESIZE(&store->chunks, store->n_chunks + 1, err));
    QW_CHECK(QW_RESIZE(&store->unused, store->n_blocks + n_blocks, err));
    qw_store_chunk chunk = {.n_blocks = n_blocks};
    QW_CHECK(qw_backend_alloc(store->backend, &chunk.memory, n_blocks, store->block_bytes, err));
    store->chunks[store->n_chunks++] = chunk;
    store->n_blocks += n_blocks;
    return QW_OK;
}

qw_status qw_store_reserve(qw_store *store, size_t count, qw_error *err) {
    if (store->n_blocks >= count) return QW_OK;
    const size_t n_needed = count - store->n_blocks;
    const size_t held_bytes = store->n_blocks * store->block_bytes;
    const size_t chunk_bytes = QW_MIN(QW_MAX(held_bytes, MIN_CHUNK_BYTES), MAX_CHUNK_BYTES);
    const size_t n_wanted =
        QW_MIN(chunk_bytes / store->block_bytes, store->max_blocks - store->n_blocks);
    if (n_wanted > n_needed) {
        const qw_status status = add_chunk(store, n_wanted, err);
        if (status != QW_ERROR_MEMORY) return status;
    }
    return add_chunk(store, n_needed, err);
}

static void *take_fresh(qw_store *store) {
    if (store->next_chunk == store->n_chunks) return NULL;
    const qw_store_chunk *chunk = &store->chunks[store->next_chunk];
    void *block = chunk->memory + store->next_block++ * store->block_bytes;
    if (store->next_block == chunk->n_blocks) {
        store->next_chunk++;
        store->next_block = 0;
    }
    return block;
}

qw_status qw_store_take(qw_store *store, void *out, qw_error *err) {
    if (store->n_unused == 0 && store->next_chunk == store->n_chunks &&
        store->n_blocks < store->max_blocks)
        QW_CHECK(qw_store_reserve(store, store->n_blocks + 1, err));
    void *block = store->n_unused ? store->unused[--store->n_unused] : take_fresh(store);
    store->n_taken += block != NULL;
    memcpy(out, &block, sizeof block);
    return QW_OK;
}

void qw_store_give(qw_store *store, void *block) {
    if (!block) return;
    store->unused[store->n_unused++] = block;
    store->n_taken--;
}

void qw_store_reset(qw_store *store) {
    store->n_unused = store->n_taken = store->next_chunk = store->next_block = 0;
}
