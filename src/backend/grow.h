/* What a back end does for tree growth: one wave of splits at a time, planned by train/grow/. */
#ifndef QW_BACKEND_GROW_H
#define QW_BACKEND_GROW_H

#include "backend/backend.h"
#include "math/rows.h"
#include "math/task.h"

enum {
    QW_MAX_LAYERS = 3,
    QW_MAX_WAVE_TASKS = 1024,
    QW_MAX_TREE_TASKS = 256, /* in one wave */
    QW_MAX_WAVE_SEARCHES = 2 * QW_MAX_WAVE_TASKS,
    QW_MAX_NARROW_GROUPS = 8192, /* above this, group numbers are wide */
    QW_GROUP_PADDING_ROWS = 8,   /* past the last row, which routing may read and store again */
};

/* Binned rows that fill one plane of a histogram. Layer 0 is the data and its gradients. */
typedef struct qw_layer {
    qw_bins bins;
    const qw_code_range *columns; /* the host's copy */
    int32_t first_cell;           /* of the plane */
    bool is_data;                 /* its bins are those of layer 0 */
    bool counts_rows;             /* each row adds g = 0, h = 1 */
} qw_layer;

/* What stays the same for as long as a workspace lives. */
typedef struct qw_grow_setup {
    qw_layer layers[QW_MAX_LAYERS];
    int32_t n_layers;
    const qw_feature *features; /* the host's copy */
    int32_t n_cells;            /* of a histogram, all planes together */
    int32_t n_set_words;
    int32_t n_trees;         /* the most that grow at once */
    int32_t max_searches;    /* of a wave, and no fewer than its tasks */
    int32_t n_likely_leaves; /* of a tree; only a hint, since parameters can change */
    int32_t gradient_bits;
    int32_t verbosity;
    bool has_all_rows; /* there is no other rank */
} qw_grow_setup;

typedef struct qw_growing_tree {
    const qw_gradient *gradients;
    qw_scales scales;
    qw_row_groups groups; /* all rows start in group 0 */
} qw_growing_tree;

/* Trees that are about to grow together. */
typedef struct qw_tree_batch {
    qw_growing_tree trees[QW_MAX_WAVE_TREES];
    int32_t n_trees;
    const uint8_t *in_bag;       /* back-end memory, or NULL */
    const uint8_t *used_columns; /* host: for each column of layer 0; others need not be summed */
    int64_t max_row_h[QW_MAX_WAVE_TREES]; /* see qw_may_lack_rows() */
} qw_tree_batch;

/* In host memory. Tasks are in the order of their trees, and no two have the same group. */
typedef struct qw_wave {
    const qw_split_rules *rules;
    qw_grow_task *tasks;
    qw_search *searches;
    uint32_t *sets; /* of the tasks' rules */
    int32_t n_tasks;
    int32_t n_searches;
    int32_t n_sequel_searches; /* the most that its sequels add to those */
    int32_t n_set_words;
    int32_t n_groups[QW_MAX_WAVE_TREES]; /* with the new ones */
    bool follows;                        /* a wave whose results have not been collected */
} qw_wave;

/* In host memory that the workspace lends until it next builds. */
typedef struct qw_wave_results {
    int64_t *own_counts; /* for each task, on this rank */
    int64_t *counts;     /* for each task, on all ranks */
    qw_split *splits;    /* for each search */
    uint32_t *sets;      /* n_set_words for each search */
    /* For each sequel of the wave that follows, by task: the first of its searches, or -1 if it is
     * void. */
    int32_t *sequels;
} qw_wave_results;

/* An `evict_percent` at which very few histograms have to be built twice. */
enum { QW_THRIFTY_EVICT_PERCENT = 44 };

/* How far ahead of best-first order it pays to work. None of it changes a tree. */
typedef struct qw_grow_policy {
    int32_t max_trees;
    /* With fewer threads, and no other rank, a wave costs too little to repay any guess. */
    int32_t min_guessing_threads;
    /* Nor does one whose single split gives each thread more of a histogram than this, unless 0. */
    int32_t max_guessing_bytes;
    /* Nodes are split ahead of their turn if they gain this share of the last tree's least gain. */
    int32_t patience_percent;
    /* Below that, they may fill this share of the leaves that remain. */
    int32_t reach_percent;
    /* Past this share of the leaves, a histogram is taken from the node that gains least. Half of
     * them is the most that can still be split, and the last of those seldom are. */
    int32_t evict_percent;
    /* 1 if rows are known by their group numbers alone, so that a step can undo splits. */
    int32_t can_regroup;
    /* Whether a wave may be queued behind a running one, and have sequels. */
    bool takes_sequels;
} qw_grow_policy;

/* Each back end's own state starts with this. */
typedef struct qw_workspace {
    qw_backend *backend;
    qw_grow_setup setup;
    qw_tree_batch batch;
    bool filters_splits; /* by itself, so every search gives what one with true counts would */
} qw_workspace;

/* When trees use few of the columns, it pays to pack those into slabs of their own first. This is
 * how many columns these slabs have, with padding, or 0 if it does not pay. */
int32_t qw_packed_column_count(const qw_workspace *workspace);

/* For each of them: its codes, and the column that it copies, or -1. */
void qw_list_packed_columns(const qw_workspace *workspace, int32_t count, qw_code_range *ranges,
                            int32_t *sources);

typedef struct qw_grow_ops {
    qw_grow_policy policy;
    qw_status (*create)(qw_backend *backend, const qw_grow_setup *setup, qw_workspace **out,
                        qw_error *err);
    void (*destroy)(qw_workspace *workspace);
    /* Readies the workspace for its `batch`, which the caller has just set. */
    qw_status (*begin)(qw_workspace *workspace, qw_error *err);
    /* Queues the wave's tasks. `*counts` is where their counts will be, in back-end memory. */
    qw_status (*build)(qw_workspace *workspace, const qw_wave *wave, const int64_t **counts,
                       qw_error *err);
    /* Queues the searches of the wave just built, given its counts over all ranks. */
    qw_status (*search)(qw_workspace *workspace, const qw_wave *wave, const int64_t *counts,
                        qw_error *err);
    /* Waits for the last wave or, if `is_followed`, for the one before it. */
    qw_status (*collect)(qw_workspace *workspace, bool is_followed, qw_wave_results *out,
                         qw_error *err);
    /* Writes the rows' group numbers after the last wave; NULL if every wave does. */
    void (*end)(qw_workspace *workspace, const qw_wave *wave);
} qw_grow_ops;

#endif
