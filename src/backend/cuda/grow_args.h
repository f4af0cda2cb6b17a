/* The arguments of the kernels that grow trees, shared with their launchers. */
#ifndef QW_BACKEND_CUDA_GROW_ARGS_H
#define QW_BACKEND_CUDA_GROW_ARGS_H

#include "math/rows.h"
#include "math/task.h"

/* How often some paths ran that no tree shows, for the debugging log. */
enum {
    QW_RARE_WRAPS,
    QW_RARE_OUTLIERS,
    QW_RARE_SHARED,
    QW_RARE_FULL_QUEUES,
    QW_RARE_SEQUELS,
    QW_N_RARE_PATHS
};

/* ---- A wave's tables ------------------------------------------------------------------------ */

/* A qw_grow_task, as the kernels need it. */
typedef struct qw_device_task {
    qw_sum *cells; /* or NULL */
    int32_t *rows; /* where its moved, in-bag rows are listed; NULL if it takes every row */
    const uint32_t *sets;
    qw_rule rule;
    int32_t tree;
    int32_t group; /* -1 if no row has to be looked at */
    int32_t n_rows;
    int32_t n_expected_rows;
    bool moves_left;
    bool counts_rows;
    bool is_whole; /* each of its strips goes to one block, so its cells need no zeroing */
} qw_device_task;

QW_INLINE bool qw_takes_all_rows(const qw_grow_task *task, int64_t n_rows) {
    return task->rule.feature < 0 && task->n_rows == n_rows;
}

/* A route has a bit for each code of a feature's first column and, if it is spread, of its second.
 */
enum { QW_ROUTE_WORDS = 2 * QW_MAX_CODES / 32 };

/* An *entry* says how to route a group's rows. Its upper half is the column, counted from 1; with 0
 * there every row has the code 0. A block adds the address of its own copy of the route. */
enum { QW_ENTRY_SPREAD = 1, QW_ENTRY_ADDRESS = 0xFFFC, QW_ENTRY_COLUMN = 1 << 16 };

QW_INLINE bool qw_has_entry(const qw_feature *feature) {
    return feature->column >= 0 && feature->column + 1 < QW_ENTRY_COLUMN;
}

typedef struct QW_ALIGNED(16) qw_route {
    uint32_t moves[QW_ROUTE_WORDS];
    uint32_t entry;  /* if routing is plain, a block reuses it: see list_through_queue() */
    uint32_t change; /* to the group of a row that moves: the old number XOR the new */
    /* For a block's own copy: the rows that it lists of the tile in hand, and where. */
    uint32_t n_listed;
    uint32_t first_place;
} qw_route;

/* What only the card knows of a wave with sequels. It starts as zeros, in its own cache line. */
typedef struct QW_ALIGNED(128) qw_wave_tally {
    int64_t span;          /* the rows that are expected in each strip, and their flushes */
    int32_t n_searches;    /* of sequels */
    uint32_t routed_trees; /* a bit for each that has rows to look at */
} qw_wave_tally;

/* From `sets` to the host's searches, the tables are one piece, which is copied as it is. */
typedef struct qw_wave_plan {
    int64_t *rare_paths; /* or NULL */
    qw_wave_tally *tally;
    int64_t *counts;
    qw_route *routes;
    uint32_t *unsure; /* QW_ROUTE_WORDS for each route; NULL if two columns settle every row */
    qw_device_task *tasks;
    float *floors;
    uint32_t *sets;
    uint16_t *task_of_group; /* tree after tree, if routing needs it */
    qw_search *searches;
} qw_wave_plan;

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

/* Routing is *plain* if it has the columns, and so few groups that their entries fit shared memory.
 */
enum { QW_MAX_PLAIN_GROUPS = 2560 };

typedef struct qw_route_tree {
    qw_row_groups groups;
    int32_t *rows; /* its tasks' lists are parts of this */
    /* Counted from 1 within the tree, with 0 for none and after the last group. NULL if plain. */
    const uint16_t *task_of_group;
    int32_t n_groups;
    int32_t first_task;
    int32_t n_tasks;
} qw_route_tree;

typedef struct qw_route_args {
    qw_bins bins;
    const uint8_t *columns; /* or NULL */
    uint32_t column_bytes;
    bool has_spread_features;
    bool has_few_rows; /* in its tasks' groups */
    qw_wave_plan plan;
    int32_t n_tasks;
    int32_t n_cells;
    int32_t n_strips;           /* 0 if no task may be whole */
    int32_t n_histogram_blocks; /* at least 1 */
    qw_route_tree trees[QW_MAX_WAVE_TREES];
} qw_route_args;

/* The routes; a counter for each lane; and if routing is plain, the entries, a queue and its two
 * counters. */
QW_INLINE uint32_t qw_route_shared_bytes(const qw_route_tree *tree) {
    const uint32_t n_words =
        32 + (tree->task_of_group ? 0 : tree->n_groups + 1 + QW_ROUTE_TILE_ROWS + 2);
    return (tree->n_tasks + 1) * sizeof(qw_route) + n_words * sizeof(uint32_t);
}

/* ---- Histograms ----------------------------------------------------------------------------- */

enum {
    QW_HISTOGRAM_SM_THREADS = 1024,   /* at 64 registers each, they take all that an SM has */
    QW_HISTOGRAM_STATIC_BYTES = 2048, /* of shared memory, at most */
    QW_CELLS_ALIGNMENT = 128,         /* bytes: once round the banks */
    QW_FLUSH_ROWS = 1024, /* clearing and flushing a block's cells costs as much as these rows */
    QW_MIN_SHARE_ROWS = QW_FLUSH_ROWS,
    QW_CARRY_WORDS = 2 * QW_MAX_CODES, /* of one column in one block */
    QW_PAIR_CODES = 16,                /* two columns of up to this many codes fit one byte */
    QW_MAX_WHOLE_BITS = 30,            /* wider gradients are summed in two halves */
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

typedef struct qw_histogram_args {
    const qw_device_task *tasks;
    const int64_t *counts;
    const qw_strip *strips;
    int64_t *carries;    /* for each column of a strip, block after block; zeros between launches */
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

/* Only numerical features of a byte are bounded by the screen, and only under some rules. */
QW_INLINE bool qw_is_screened(const qw_feature *feature) {
    return !feature->is_categorical && feature->n_bins <= QW_MAX_CODES;
}

QW_INLINE bool qw_can_screen(const qw_split_rules *rules) {
    return !rules->count_plane && !rules->is_quantized && !rules->is_random;
}

typedef struct qw_search_args {
    qw_split_rules rules;
    const qw_search *searches;
    const qw_wave_tally *tally;
    const int64_t *own_counts;
    const int64_t *counts;

    /* In the screen's units, a gain that some feature of each node is sure of. Floors start at 0.
     */
    float *floors;
    qw_split *screened; /* for each warp of the screen, the best split that it has settled */
    uint8_t *is_open;   /* for each search, n_features: whether one is left to the full search */
    int32_t n_features; /* the most of any tree */

    qw_split *found;         /* for each warp of the search */
    uint32_t *found_sets;    /* rules.n_set_words for each */
    qw_category *categories; /* 32 times as many */
    int32_t n_searches;      /* the host's */
    int32_t most_searches;   /* with those of sequels; no more than either kernel has warps */
    int32_t n_screen_warps;
    int32_t n_search_warps;
    int32_t n_tasks;
    bool expects_open; /* features; if wrong, the search only starts later */

    /* Pinned memory: a qw_wave_results. */
    int64_t *host_own_counts;
    int64_t *host_counts;
    qw_split *host_splits;
    uint32_t *host_sets;
    int32_t *host_sequels;
} qw_search_args;

/* ---- From one wave to the next -------------------------------------------------------------- */

/* So few that a block fits an SM beside two of the search, and can start while they run. */
enum { QW_HANDOVER_THREADS = 64 };

/* Either wave may be absent. */
typedef struct qw_handover_args {
    qw_search_args last; /* has the rules in any case */
    int32_t n_report_warps;

    qw_wave_plan plan;
    int32_t *rows; /* room to list n_rows for each tree */
    int64_t n_rows;
    int64_t max_row_h[QW_MAX_WAVE_TREES];
    int64_t n_vectors; /* of 16 B, that are copied */
    int32_t n_tasks;
    int32_t n_searches;
    int32_t most_searches;
    bool has_sparse_store;

    /* Pinned memory. */
    const qw_grow_task *tasks;
    const uint32_t *sets;
} qw_handover_args;

#endif
