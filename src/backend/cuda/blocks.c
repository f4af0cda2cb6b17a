#include "backend/cuda/blocks.h"

#include <string.h>

#include "base/memory.h"
#include "math/portable.h"

enum { LEAST_STEP_BYTES = 512, PAGE_BYTES = 2 << 20, MOST_CACHED_BLOCKS = 1024 };

struct qw_block {
    void *memory;
    size_t size_bytes;
    bool is_cached;
    bool is_for_any_stream;
    const qw_cuda_queue
        *queue; /* may use a cached block until its `n_waits` passes `released_at` */
    int64_t released_at;
};

/* Sizes a sixteenth to an eighth apart, so that similar jobs ask for the same ones. */
static size_t size_class(const qw_blocks *blocks, size_t size_bytes) {
    size_bytes += size_bytes == 0;
    if (size_bytes > blocks->most_cached_bytes) return size_bytes;
    size_t step = LEAST_STEP_BYTES;
    while (step < PAGE_BYTES && step * 16 <= size_bytes) step *= 2;
    return (size_bytes + step - 1) / step * step;
}

static bool is_in_flight(const qw_block *block) {
    return block->queue && block->queue->n_waits == block->released_at;
}

/* A stream orders its own uses of device memory, but the host writes pinned memory at once. */
static bool can_reuse(const qw_blocks *blocks, const qw_block *block, const qw_cuda_queue *queue) {
    return block->is_cached &&
           (!is_in_flight(block) || (block->queue == queue && !blocks->is_pinned));
}

static qw_block remove_at(qw_blocks *blocks, size_t index) {
    const qw_block block = blocks->items[index];
    blocks->count--;
    memmove(blocks->items + index, blocks->items + index + 1,
            (blocks->count - index) * sizeof block);
    if (block.is_cached) blocks->cached_bytes -= block.size_bytes;
    return block;
}

static void return_to_driver(const qw_blocks *blocks, const qw_block *block) {
    if (is_in_flight(block)) (void)qw_cu.stream_wait(block->queue->stream);
    (void)(blocks->is_pinned ? qw_cu.pinned_release : qw_cu.release)(block->memory);
}

/* Takes out the oldest cached block if the cache holds over `most_bytes`. */
static bool pick_surplus(qw_blocks *blocks, size_t most_bytes, qw_block *out) {
    size_t oldest = 0;
    size_t n_cached = 0;
    qw_mutex_lock(&blocks->lock);
    for (size_t i = 0; i < blocks->count; i++)
        if (blocks->items[i].is_cached && n_cached++ == 0) oldest = i;
    const bool is_over = blocks->cached_bytes > most_bytes || n_cached > MOST_CACHED_BLOCKS;
    if (is_over) *out = remove_at(blocks, oldest);
    qw_mutex_unlock(&blocks->lock);
    return is_over;
}

/* The driver is called outside the lock, since it waits for the card. */
static void shrink(qw_blocks *blocks, size_t most_bytes) {
    for (qw_block block; pick_surplus(blocks, most_bytes, &block);)
        return_to_driver(blocks, &block);
}

static void *take_cached(qw_blocks *blocks, const qw_cuda_queue *queue, size_t size_bytes) {
    void *memory = NULL;
    qw_mutex_lock(&blocks->lock);
    for (size_t i = blocks->count; i-- > 0 && !memory;) {
        qw_block *block = &blocks->items[i];
        if (block->size_bytes != size_bytes || !can_reuse(blocks, block, queue)) continue;
        block->is_cached = false;
        block->is_for_any_stream = !queue;
        blocks->cached_bytes -= size_bytes;
        memory = block->memory;
    }
    qw_mutex_unlock(&blocks->lock);
    return memory;
}

static qw_cu_result ask_driver(const qw_blocks *blocks, qw_block *block) {
    if (!blocks->is_pinned) return qw_cu.alloc(&block->memory, block->size_bytes);
    return qw_cu.pinned_alloc(&block->memory, block->size_bytes, QW_CU_PINNED_PORTABLE_MAPPED);
}

static qw_status explain(const qw_blocks *blocks, qw_cu_result result, size_t size_bytes,
                         qw_error *err) {
    if (result != QW_CU_OUT_OF_MEMORY)
        return qw_driver_fail(result, blocks->is_pinned ? "pinned_alloc" : "alloc", err);
    if (blocks->is_pinned)
        return QW_FAIL(err, QW_ERROR_MEMORY, "Out of pinned host memory: %zu bytes needed",
                       size_bytes);
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    (void)qw_cu.memory_info(&free_bytes, &total_bytes);
    return QW_FAIL(err, QW_ERROR_MEMORY,
                   "Out of GPU memory: %zu bytes needed, %zu available of the card's %zu",
                   size_bytes, free_bytes, total_bytes);
}

qw_status qw_blocks_take(qw_blocks *blocks, const qw_cuda_queue *queue, size_t size_bytes,
                         void **out, qw_error *err) {
    qw_block block = {.size_bytes = size_class(blocks, size_bytes), .is_for_any_stream = !queue};
    *out = take_cached(blocks, queue, block.size_bytes);
    if (*out) return QW_OK;

    qw_cu_result result = ask_driver(blocks, &block);
    if (result == QW_CU_OUT_OF_MEMORY && qw_blocks_cached_bytes(blocks) > 0) {
        qw_blocks_trim(blocks);
        result = ask_driver(blocks, &block);
    }
    if (result != QW_CU_OK) return explain(blocks, result, size_bytes, err);

    qw_mutex_lock(&blocks->lock);
    const qw_status status = QW_RESERVE(&blocks->items, &blocks->capacity, blocks->count + 1, err);
    if (status == QW_OK) blocks->items[blocks->count++] = block;
    qw_mutex_unlock(&blocks->lock);
    if (status == QW_OK)
        *out = block.memory;
    else
        return_to_driver(blocks, &block);
    return status;
}

void qw_blocks_give(qw_blocks *blocks, const qw_cuda_queue *queue, void *memory) {
    qw_block block = {0};
    qw_mutex_lock(&blocks->lock);
    for (size_t i = blocks->count; i-- > 0 && !block.memory;)
        if (blocks->items[i].memory == memory && !blocks->items[i].is_cached)
            block = remove_at(blocks, i);
    block.queue = queue;
    block.released_at = queue ? queue->n_waits : 0;
    block.is_cached = block.memory && block.size_bytes <= blocks->most_cached_bytes;
    if (block.is_cached) {
        blocks->items[blocks->count++] = block;
        blocks->cached_bytes += block.size_bytes;
    }
    qw_mutex_unlock(&blocks->lock);
    if (block.is_cached)
        shrink(blocks, blocks->most_cached_bytes);
    else if (block.memory)
        return_to_driver(blocks, &block);
}

bool qw_blocks_forget(qw_blocks *blocks, const void *memory) {
    bool is_found = false;
    qw_mutex_lock(&blocks->lock);
    for (size_t i = blocks->count; i-- > 0 && !is_found;) {
        const qw_block *block = &blocks->items[i];
        is_found = block->memory == memory && block->is_for_any_stream && !block->is_cached;
        if (is_found) (void)remove_at(blocks, i);
    }
    qw_mutex_unlock(&blocks->lock);
    return is_found;
}

size_t qw_blocks_cached_bytes(qw_blocks *blocks) {
    qw_mutex_lock(&blocks->lock);
    const size_t size_bytes = blocks->cached_bytes;
    qw_mutex_unlock(&blocks->lock);
    return size_bytes;
}

void qw_blocks_trim(qw_blocks *blocks) {
    shrink(blocks, 0);
}
