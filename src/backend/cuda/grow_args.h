/* The arguments of the kernels that grow trees, shared with their launchers. */
#ifndef QW_BACKEND_CUDA_GROW_ARGS_H
#define QW_BACKEND_CUDA_GROW_ARGS_H

#include "math/rows.h"
#include "math/split.h"

/* A qw_grow_task, as the kernels need it. */
typedef struct qw_device_task {
    qw_sum *cells; /* or NULL */
    int32_t *rows; /* where its moved, in-bag rows are listed; NULL if it takes every row */
    qw_rule rule;
    int32_t tree;
    bool moves_left;
    bool counts_rows;
    bool is_whole; /* each of its strips goes to one block, so its cells need no zeroing */
} qw_device_task;

/* ---- Pinned memory -------------------------------------------------------------------------- */

enum { QW_MOVE_THREADS = 256, QW_MOVE_BYTES = 16 };

/* All that is moved and zeroed is aligned to QW_MOVE_BYTES, and rounded up to that. */
typedef struct qw_move_args {
    void *to;
    const void *from;
    void *zeroed;
    size_t moved_bytes;
    size_t zeroed_bytes;
} qw_move_args;

/* ---- Columns -------------------------------------------------------------------------------- */

enum {
    QW_COLUMN_THREADS = 256,
    QW_COLUMN_ROWS = 4,
    QW_SLIM_COLUMNS = 8, /* of a packed slab, if they are enough */
};

/* Copies codes between slabs and column-major order, in either direction. */
typedef struct qw_columns_args {
    uint8_t *slabs;
    uint8_t *columns;
    const int32_t *sources; /* when packing: the column for each of the slabs', or -1 */
    int64_t n_rows;
    int64_t column_bytes; /* a multiple of QW_COLUMN_ROWS */
    int32_t n_columns;    /* of the slabs */
    int32_t n_unpadded;   /* when unpacking: those that are copied */
} qw_columns_args;

QW_INLINE int64_t qw_columns_n_patches(const qw_columns_args *args) {
    return args->column_bytes / QW_COLUMN_ROWS * 2 * qw_slab_count(args->n_columns);
}

/* ---- Routing -------------------------------------------------------------------------------- */

enum { QW_ROUTE_THREADS = 256, QW_ROUTE_TILE_ROWS = 16 * QW_ROUTE_THREADS };

typedef struct QW_ALIGNED(16) qw_route {
    const uint8_t *codes; /* row r's is codes[r * stride] */
    int32_t stride;
    uint32_t change; /* to the group of a row that moves: the old number XOR the new */
    qw_ways ways;
} qw_route;

typedef struct qw_route_tree {
    qw_row_groups groups;
    int32_t *rows;                 /* its tasks' lists are parts of this */
    const uint16_t *task_of_group; /* counted from 1 within the tree; 0 for none */
    int32_t n_groups;              /* 0 if no row has to be looked at */
    int32_t first_task;
    int32_t n_tasks;
} qw_route_tree;

typedef struct qw_route_args {
    qw_bins bins;
    const qw_device_task *tasks;
    const qw_route *routes;
    const qw_route *second_routes; /* for the second column of spread features; NULL if none is */
    const uint32_t *sets;
    int64_t *counts;
    qw_sum *const *cleared; /* histograms to be zeroed */
    int32_t n_cleared;
    int32_t n_cells;
    qw_route_tree trees[QW_MAX_WAVE_TREES];
} qw_route_args;

QW_INLINE uint32_t qw_route_shared_bytes(const qw_route_tree *tree) {
    const uint32_t table_bytes = tree->groups.is_wide ? 0 : tree->n_groups * sizeof(uint16_t);
    return (tree->n_tasks + 1) * (sizeof(qw_route) + 2 * sizeof(int32_t)) + table_bytes;
}

/* ---- Histograms ----------------------------------------------------------------------------- */

enum {
    QW_HISTOGRAM_SM_THREADS = 1024,   /* at 64 registers each, they take all that an SM has */
    QW_HISTOGRAM_STATIC_BYTES = 2048, /* of shared memory, at most */
    QW_CELLS_ALIGNMENT = 128,         /* bytes: once round the banks */
    QW_FLUSH_ROWS = 1024, /* clearing and flushing a block's cells costs as much as these rows */
    QW_MIN_SHARE_ROWS = QW_FLUSH_ROWS,
    QW_STRIP_WORDS = 2 * QW_SLAB_COLUMNS * QW_MAX_CODES,
    QW_PAIR_CODES = 16,     /* two columns of up to this many codes fit one byte */
    QW_MAX_WHOLE_BITS = 30, /* wider gradients are summed in two halves */
    QW_LOW_HALF_BITS = 20,
    QW_SPARSE_THREADS = 256,
    QW_SPARSE_ROW_LANES = 8,
};

/* The columns that a block sums at once: a slab, or half of one where shared memory is short. */
typedef struct qw_strip {
    const uint8_t *codes; /* of row 0 */
    const qw_code_range *columns;
    int32_t first_cell; /* of the plane */
    int16_t n_codes;    /* the most of any column */
    uint8_t stride;
    uint8_t n_columns; /* 8, 16 or 32 */
    uint8_t n_banks;   /* 32, or 16 to halve the shared memory of up to 16 columns */
    bool is_paired;    /* columns c and c + 16 are summed as one */
    bool counts_rows;
} qw_strip;

QW_INLINE int32_t qw_strip_shared_bytes(const qw_strip *strip) {
    const int32_t n_codes = (strip->n_codes - 1) * (strip->is_paired ? QW_PAIR_CODES + 1 : 1) + 1;
    return n_codes * strip->n_banks * 2 * (int32_t)sizeof(uint32_t);
}

typedef struct qw_tree_gradients {
    const qw_gradient *values;
    qw_scales scales;
} qw_tree_gradients;

/* How often the rare paths ran, for the debugging log. */
enum { QW_RARE_WRAPS, QW_RARE_OUTLIERS, QW_RARE_SHARED, QW_N_RARE_PATHS };

typedef struct qw_histogram_args {
    const qw_device_task *tasks;
    const int64_t *counts;
    const qw_strip *strips;
    int64_t *carries;    /* QW_STRIP_WORDS for each block; zeros between launches */
    int64_t *rare_paths; /* or NULL */
    int32_t n_tasks;
    int32_t n_strips;
    bool sums_halves;
    qw_tree_gradients trees[QW_MAX_WAVE_TREES];
} qw_histogram_args;

typedef struct qw_sparse_histogram_args {
    const qw_device_task *tasks;
    const int64_t *counts;
    const int64_t *offsets;
    const int32_t *cells;
    int32_t first_cell; /* of the plane */
    bool counts_rows;
    qw_tree_gradients trees[QW_MAX_WAVE_TREES];
} qw_sparse_histogram_args;

/* ---- Search --------------------------------------------------------------------------------- */

enum { QW_SEARCH_WARPS = 4, QW_SEARCH_THREADS = 32 * QW_SEARCH_WARPS, QW_COUNT_WARPS = 4 };

/* Each search is shared among `n_runs` warps; warp w has search w % n_searches. */
typedef struct qw_search_args {
    qw_split_rules rules;
    const qw_search *searches;
    const int64_t *own_counts;
    const int64_t *counts;

    /* What screening leaves for the search, in the screen's units. A feature is searched if its top
     * reaches the node's floor, which some feature is sure to gain. Floors start at 0. */
    float *tops; /* n_features for each search */
    float *floors;
    int32_t n_features; /* the most of any tree */

    qw_split *found;         /* for each warp */
    uint32_t *found_sets;    /* rules.n_set_words for each warp */
    qw_category *categories; /* 32 times as many */
    int32_t n_searches;
    int32_t n_runs;
    int32_t n_tasks;

    /* Pinned memory: a qw_wave_results. */
    int64_t *host_own_counts;
    int64_t *host_counts;
    qw_split *host_splits;
    uint32_t *host_sets;
} qw_search_args;

#endif
