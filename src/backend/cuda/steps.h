/* What the kernels of steps, sorts and prefix sums share with their launchers. */
#ifndef QW_BACKEND_CUDA_STEPS_H
#define QW_BACKEND_CUDA_STEPS_H

#include "math/portable.h"

/* Threads in a block, for each kind of step. Few heavy items should still reach every SM. */
enum {
    QW_MAP_THREADS = 256,
    QW_HEAVY_THREADS = 64,
    QW_WARP_THREADS = 64,
    QW_SUM_THREADS = 256,
    QW_TOTAL_THREADS = 256,
    QW_MAX_THREADS = 256,
    QW_TALLY_THREADS = 512,
    QW_BLOCK_THREADS = 512,
    QW_BATCH_THREADS = QW_MAP_THREADS,
    QW_BATCH_SUM_THREADS = QW_SUM_THREADS
};

/* A step's kernel takes this, followed by the step's own arguments. */
typedef struct QW_ALIGNED(16) qw_step_extent {
    int64_t first_item;
    int64_t end_item;
    int64_t *counters;
    int32_t n_near_counters;
} qw_step_extent;

enum {
    QW_SORT_DIGITS = 256,
    QW_SORT_THREADS = QW_SORT_DIGITS,
    QW_SORT_DEPTH = 12, /* items of a thread */
    QW_SORT_TILE = QW_SORT_THREADS * QW_SORT_DEPTH
};

/* One pass, by the eight bits from `shift`. A segment is cut into parts of whole tiles. */
typedef struct qw_sort_args {
    const uint64_t *keys;
    const uint32_t *values;
    uint64_t *sorted_keys;
    uint32_t *sorted_values;
    uint32_t *counts; /* [segment][digit][part]; then of the parts before */
    uint32_t *totals; /* [segment][digit] */
    int64_t n_items;
    int64_t part_items;
    int32_t n_parts;
    int32_t n_segments;
    int32_t shift;
} qw_sort_args;

enum { QW_SCAN_THREADS = 256, QW_SCAN_DEPTH = 8, QW_SCAN_TILE = QW_SCAN_THREADS * QW_SCAN_DEPTH };

typedef struct qw_scan_args {
    int64_t *values;
    int64_t *totals; /* of each part */
    int64_t count;
    int64_t part_items; /* whole tiles */
} qw_scan_args;

#endif
