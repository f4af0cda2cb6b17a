/* Leaves in the order in which best-first growth splits them: a binary heap. */
#ifndef QW_TRAIN_GROW_QUEUE_H
#define QW_TRAIN_GROW_QUEUE_H

#include "math/split.h"

typedef struct qw_queued {
    double gain;
    int32_t feature;
    int32_t leaf;
    int32_t node;
} qw_queued;

typedef struct qw_leaf_queue {
    qw_queued *items; /* the first is the next; there is room for every leaf */
    int32_t count;
} qw_leaf_queue;

static inline uint64_t qw_queued_order(const qw_queued *item) {
    return (uint64_t)(uint32_t)item->feature << 32 | (uint32_t)item->leaf;
}

static inline bool qw_queued_before(const qw_queued *a, const qw_queued *b) {
    return QW_SPLITS_FIRST(a->gain, qw_queued_order(a), b->gain, qw_queued_order(b));
}

static inline void qw_leaf_queue_raise(qw_queued *items, int32_t at, qw_queued item) {
    for (; at > 0 && qw_queued_before(&item, &items[(at - 1) / 2]); at = (at - 1) / 2)
        items[at] = items[(at - 1) / 2];
    items[at] = item;
}

static inline void qw_leaf_queue_push(qw_leaf_queue *queue, qw_queued item) {
    qw_leaf_queue_raise(queue->items, queue->count++, item);
}

static inline qw_queued qw_leaf_queue_pop(qw_leaf_queue *queue) {
    qw_queued *items = queue->items;
    const qw_queued first = items[0];
    const int32_t last = --queue->count;
    int32_t at = 0;
    for (int32_t child = 1; child < last; at = child, child = 2 * at + 1) {
        child += qw_queued_before(&items[child + 1], &items[child]);
        items[at] = items[child];
    }
    qw_leaf_queue_raise(items, at, items[last]);
    return first;
}

#endif
