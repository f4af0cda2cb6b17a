/* A binary heap of integers, the greatest first. Planning a wave is mostly this, and a GPU waits
 * for it, so the way down has no branch that depends on a key. */
#ifndef QW_TRAIN_GROW_HEAP_H
#define QW_TRAIN_GROW_HEAP_H

#include <stdint.h>

typedef struct qw_heap {
    uint64_t *keys;
    int32_t count;
} qw_heap;

static inline void qw_heap_raise(uint64_t *keys, int32_t at, uint64_t key) {
    for (; at > 0 && keys[(at - 1) / 2] < key; at = (at - 1) / 2) keys[at] = keys[(at - 1) / 2];
    keys[at] = key;
}

static inline void qw_heap_push(qw_heap *heap, uint64_t key) {
    qw_heap_raise(heap->keys, heap->count++, key);
}

/* Puts `key` in the place of the greatest. The gap sinks to the bottom, near which most belong. */
static inline void qw_heap_replace(qw_heap *heap, uint64_t key) {
    uint64_t *keys = heap->keys;
    const int32_t last = heap->count - 1;
    int32_t at = 0;
    for (int32_t child = 1; child <= last; at = child, child = 2 * at + 1) {
        child += keys[child + (child < last)] > keys[child];
        keys[at] = keys[child];
    }
    qw_heap_raise(keys, at, key);
}

static inline uint64_t qw_heap_pop(qw_heap *heap) {
    const uint64_t greatest = heap->keys[0];
    qw_heap_replace(heap, heap->keys[--heap->count]);
    return greatest;
}

#endif
