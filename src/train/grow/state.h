/* The grower's state, shared by the files of this folder.
 *
 *   grower.c    the entry points, and the loop over waves
 *   rules.c     parameters, as growth needs them
 *   memory.c    what the grower allocates
 *   batch.c     the roots of the trees, and the finished trees
 *   plan.c      which nodes form the next wave
 *   lookahead.c which nodes are worth splitting ahead of their turn
 *   prune.c     cutting back a finished tree
 *   undo.c      taking back what was split ahead of its turn
 *   wave.c      describing a wave to the back end
 *   sequels.c   the splits that a GPU makes without waiting for the host
 *   results.c   running waves, and taking in their results
 *   exchange.c  summing a wave over the ranks
 *   counts.c    which splits need true counts of rows
 *   adopt.c     trees that a GPU has grown by itself
 *   features.c, monotone.c, costs.c, forced.c   the options that shape a tree
 *
 * A node that has children is expanded. It is committed once best-first order has reached it; those
 * expanded ahead of their turn that it never reaches are left out of the tree. */
#ifndef QW_TRAIN_GROW_STATE_H
#define QW_TRAIN_GROW_STATE_H

#include "backend/grow.h"
#include "backend/staging.h"
#include "train/grow/block_pool.h"
#include "train/grow/heap.h"
#include "train/grow/queue.h"
#include "train/grower.h"

/* Working ahead stops at this many groups for each leaf; what must be split adds one more. */
enum { QW_SPECULATIVE_GROUPS_PER_LEAF = 3, QW_GROUPS_PER_LEAF = 4 };

enum { QW_MIN_HISTOGRAMS = 2 }; /* a node's and its smaller child's */

typedef struct qw_growing_node {
    qw_split best; /* a categorical rule points into the tree's sets */
    qw_sum sum;
    qw_range range;
    double output;
    uint64_t priority; /* see lookahead.c */
    uint64_t path_key; /* names the node by its tree and the turns that lead to it */
    int64_t count;
    qw_sum *cells; /* its histogram, or NULL */
    uint8_t *live; /* or NULL before it is searched, and after its children are */
    int32_t n_own_rows;
    int32_t first_place; /* see qw_grow_task */
    int32_t parent;      /* -1 for the root */
    int32_t left;        /* 0 for no children; the right child is the next node */
    int32_t depth;
    int32_t group;
    int32_t leaf;     /* the number that it has, or had, as a leaf of the committed tree */
    int32_t number;   /* of its split, once committed; otherwise -1 */
    int32_t forced;   /* its forced split, or -1 */
    int32_t scope;    /* of the search that it waits for, if it is pending */
    int32_t search;   /* its last, in the wave that had it */
    uint32_t busy_in; /* the last wave that used its histogram */
    bool is_pending;
    bool needs_counts; /* its last search found a split that may leave a side too few rows */
    bool lacks_rows;   /* that split was tried, and does */
    bool is_holder;    /* is in its tree's list of holders */
    bool is_outdated;  /* its neighbours have changed since it was searched */
} qw_growing_node;

/* Numbers of nodes. */
typedef struct qw_node_list {
    int32_t *items;
    int32_t count;
} qw_node_list;

typedef struct qw_lookahead {
    qw_heap leaders;   /* the highest priorities with their nodes, inverted */
    qw_heap childless; /* priorities with their nodes, some of which have had children since */
    uint64_t least;    /* no node of lower priority will be split */
    int32_t n_places;  /* for leaders */
    int32_t n_seen;    /* the nodes from this one on are new */
} qw_lookahead;

typedef struct qw_tree_state {
    qw_growing_node newborn; /* what a child starts as: copying it is faster than clearing one */
    qw_growing_node *nodes;
    size_t nodes_capacity;
    int32_t n_nodes;
    int32_t n_known;   /* the nodes from this one on are being made by the running wave */
    int32_t n_earlier; /* the nodes before those of the last wave planned */
    int32_t n_groups;
    qw_node_list spare_groups; /* those of void sequels */
    uint32_t *sets;
    size_t sets_capacity;
    int32_t n_set_words;

    qw_node_list leaves;  /* committed, by leaf number */
    qw_node_list holders; /* all that have a histogram, and some that had */
    qw_node_list pending; /* leaves that must be searched before any node is expanded */
    qw_node_list forced;  /* breadth first; those before n_forced_done are split */
    int32_t n_forced_done;
    qw_lookahead lookahead;
    qw_leaf_queue queue;
    bool queue_is_outdated;
    bool is_ordered; /* a split changes other leaves' best splits, so there is no working ahead */
    bool may_undo;   /* it seldom does, so work ahead is undone where it has */
    size_t n_before_evicting; /* histograms in the pool, past which its nodes take them from one
                                 another */
    double least_gain;
    double split_cost;        /* of its request */
    uint64_t floor_priority;  /* under this, working ahead is likely to be wasted */
    uint64_t sequel_priority; /* that, or the least that has been expanded in spite of it */

    float hessian_limit; /* no row of the bag has more; kept from tree to tree */
    int32_t n_trees_with_limit;
    int64_t n_forced_left; /* rows that the next forced split sends left; -1 until counted */

    qw_tree_rules rules;
    uint8_t *offered; /* for each feature */
    int32_t n_offered;
    int32_t *searched; /* the host's copy of rules.features */

    qw_row_groups groups;
    int32_t *leaf_of_group;
    qw_grown_node *grown_nodes;
    qw_grown_value *grown_leaves;
} qw_tree_state;

typedef struct qw_forced_split {
    int32_t feature; /* -1 for a column that training does not use */
    int32_t bin;     /* -1 for a category that has none */
    int32_t children[2];
} qw_forced_split;

/* Everything that follows from the parameters. */
typedef struct qw_growth_rules {
    const qw_params *params;
    qw_split_rules split;
    qw_feature_rules *features; /* the host's copy */
    qw_forced_split *forced;    /* breadth first */
    int32_t n_forced;
    uint8_t *interactions; /* for each set, a byte for each feature */
    int32_t max_leaves;
    int32_t max_depth;
    bool has_lazy_costs;
    bool has_coupled_costs;
} qw_growth_rules;

/* The bins of one feature that can reach a node. */
typedef struct qw_extent {
    int32_t low;
    int32_t high;
    bool has_missing;
} qw_extent;

/* A node of the wave. */
typedef struct qw_wave_node {
    qw_tree_state *tree;
    int32_t node;
} qw_wave_node;

/* A wave, and what it is for. */
typedef struct qw_wave_record {
    qw_wave wave;
    size_t sets_capacity;
    qw_wave_node *task_nodes; /* the node that each task builds, or that a sequel may split */
    qw_wave_node *search_nodes;
} qw_wave_record;

/* Memory whose size follows from the parameters; rebuilt when a change of them outgrows it. */
typedef struct qw_grow_memory {
    int32_t max_leaves;
    double max_pool_bytes; /* histogram_pool_size; infinite if that is not set */
    bool grows_singly;
    bool counts_exactly;
    qw_workspace *workspace;
    qw_grow_policy policy;
    bool guesses;         /* at splits that may not be made */
    qw_tree_state *trees; /* policy.max_trees of them */
    qw_block_pool histograms;
    qw_block_pool live_flags;
    int32_t *stack;         /* for walking a tree */
    int32_t *leaf_of_group; /* the host's copy, for one tree at a time */
    qw_extent *extents;     /* two for each feature */
    uint8_t *used_columns;
    int32_t n_whole_trees; /* that were last offered every feature, if all were */
    int64_t *root_totals;  /* back-end memory */
    uint8_t *marks;        /* scratch: a byte for each feature */

    qw_wave_record next; /* being planned */
    qw_wave_record running;
    qw_staging flags;
    qw_staging ranges;
} qw_grow_memory;

typedef struct qw_wave_exchange qw_wave_exchange;

struct qw_grower {
    const qw_share *share;
    qw_backend *backend;
    int32_t n_features;
    int32_t gradient_bits;
    int32_t n_wanted_trees;
    qw_growth_rules rules;
    qw_grow_memory memory;
    qw_wave_exchange *exchange; /* NULL with one rank */

    uint8_t *is_used;              /* for each feature: has any tree split on it? */
    qw_bins unpaid;                /* for lazy costs: a column of 0 or 1 for each feature */
    qw_code_range *unpaid_columns; /* the host's copy */

    int32_t n_trees; /* that are growing */
    int32_t max_wave_tasks;
    uint32_t wave_number; /* of the next */
    bool is_running;      /* the one before it: its results have not been taken */
    bool has_stopped_short;
};

/* rules.c */
qw_status qw_growth_rules_build(const qw_grower *grower, const qw_params *params,
                                qw_growth_rules *out, qw_error *err);
void qw_growth_rules_free(qw_backend *backend, qw_growth_rules *rules);

/* The most that num_leaves, max_depth and min_data_in_leaf leave a tree. */
int32_t qw_reachable_leaves(const qw_grower *grower, const qw_growth_rules *rules);

/* prune.c */
void qw_tree_state_prune(const qw_grower *grower, qw_tree_state *tree);

/* memory.c */
qw_status qw_grow_memory_build(const qw_grower *grower, const qw_growth_rules *rules,
                               qw_grow_memory *out, qw_error *err);
bool qw_grow_memory_suits(const qw_grow_memory *memory, const qw_growth_rules *rules);
void qw_grow_memory_free(qw_backend *backend, qw_grow_memory *memory);

/* batch.c */
qw_status qw_tree_batch_begin(qw_grower *grower, const qw_tree_request *requests,
                              const uint8_t *in_bag, qw_error *err);
qw_status qw_tree_state_finish(qw_grower *grower, qw_tree_state *tree, qw_grown_tree *out,
                               qw_error *err);
void qw_note_tree_size(qw_grower *grower, int32_t n_leaves);

/* plan.c: adds a tree's next steps to the wave; none when it is finished. */
qw_status qw_plan_tree(qw_grower *grower, qw_tree_state *tree, qw_error *err);
void qw_request_search(qw_tree_state *tree, int32_t index, int32_t scope);

/* Makes a leaf's split the tree's next. The left child keeps the leaf's number. */
void qw_number_split(qw_tree_state *tree, qw_growing_node *node);

/* lookahead.c */
uint64_t qw_priority_of(double gain);
double qw_least_gain_of(uint64_t priority);
void qw_lookahead_add(qw_grower *grower, qw_wave_node next);
void qw_queue_childless(qw_tree_state *tree, int32_t index);
int32_t qw_take_childless(qw_tree_state *tree, uint64_t least_priority); /* -1 for none */

/* undo.c: takes back all that lies below nodes that have been made childless; or first makes the
 * pending leaves so. */
qw_status qw_undo_orphans(qw_grower *grower, qw_tree_state *tree, qw_error *err);
qw_status qw_undo_pending(qw_grower *grower, qw_tree_state *tree, qw_error *err);

/* wave.c: `*is_added` is false if the wave is full or no histogram can be spared. */
qw_status qw_wave_add_split(qw_grower *grower, qw_wave_node parent, bool searches_children,
                            bool *is_added, qw_error *err);
qw_status qw_wave_add_search(qw_grower *grower, qw_wave_node at, int32_t scope, bool *is_added,
                             qw_error *err);
/* A search with true counts, of a node that has its histogram. */
qw_status qw_wave_add_counting(qw_grower *grower, qw_wave_node at, int32_t scope, bool *is_added,
                               qw_error *err);
bool qw_wave_is_full(const qw_grower *grower, const qw_tree_state *tree);
qw_grow_task *qw_wave_add_task(qw_grow_memory *memory, qw_wave_node at); /* of all its rows */
int32_t qw_take_group(qw_tree_state *tree);
void qw_drop_histogram(qw_grow_memory *memory, qw_growing_node *node);

/* Gives the node of one of the next wave's tasks its children, and the task its rule. The task is
 * then that of the child that moves, and `children` are that one and the other. They take over the
 * two histograms, if the task has one. */
qw_status qw_wave_split_node(qw_grower *grower, int32_t index, qw_wave_node *children,
                             qw_error *err);

/* sequels.c. `*first_task` goes through the running wave, tree after tree. */
bool qw_has_sequels(const qw_grower *grower);
qw_status qw_plan_sequels(qw_grower *grower, qw_tree_state *tree, int32_t *first_task,
                          qw_error *err);
qw_status qw_settle_sequels(qw_grower *grower, const int32_t *searches, bool *has_work,
                            qw_error *err);

/* results.c: starts the next wave, if it has anything, and takes the results of one that was
 * running. With no sequels to plan, it takes the new one's too. */
qw_status qw_waves_advance(qw_grower *grower, qw_error *err);

/* Keeps a categorical split's set with the tree, and points its rule there. */
qw_status qw_keep_set(const qw_grower *grower, qw_tree_state *tree, qw_split *split,
                      const uint32_t *set, qw_error *err);

/* features.c: a node's QW_FEATURE_ flags. */
bool qw_uses_flags(const qw_growth_rules *rules);
int32_t qw_feature_of_column(const qw_grower *grower, int32_t column); /* -1 if it is not used */
void qw_node_flags(qw_grower *grower, qw_wave_node at, uint8_t *flags);
qw_status qw_interactions_build(const qw_grower *grower, qw_growth_rules *rules, qw_error *err);

/* counts.c */
qw_status qw_renew_hessian_limit(qw_grower *grower, int32_t index, bool is_exceeded, qw_error *err);
bool qw_needs_counts(const qw_grower *grower, qw_wave_node at, const qw_split *split);
bool qw_counts_first(const qw_grower *grower, qw_wave_node at); /* before its split is made */
qw_status qw_judge_tried_splits(qw_grower *grower, qw_error *err);

/* monotone.c */
bool qw_monotone_is(const qw_growth_rules *rules, qw_monotone_method method);
double qw_monotone_factor(const qw_growth_rules *rules, int32_t depth);
void qw_monotone_after_expanding(qw_grower *grower, qw_wave_node parent);
void qw_monotone_after_commit(qw_grower *grower, qw_wave_node parent);

/* Whether `next` may be committed before the leaves that earlier commits have narrowed are searched
 * again, with the same result as after. */
bool qw_monotone_can_pass_pending(qw_grower *grower, qw_wave_node next);

/* The advanced method: renews a leaf's range and, unless it is NULL, those of all its thresholds.
 */
void qw_monotone_ranges(qw_grower *grower, qw_wave_node at, qw_child_ranges *ranges);

/* costs.c */
qw_status qw_costs_prepare(qw_grower *grower, const qw_growth_rules *rules, qw_error *err);
void qw_costs_free(qw_grower *grower);
bool qw_costs_are_open(const qw_grower *grower);
qw_status qw_costs_after_split(qw_grower *grower, qw_wave_node parent, qw_error *err);
double qw_coupled_cost(const qw_grower *grower, const qw_params *params, int32_t feature);

/* forced.c. Once made, a forced split is the node's best. */
typedef enum qw_forced_outcome {
    QW_FORCED_REFUSED,
    QW_FORCED_MADE,
    QW_FORCED_NEEDS_COUNTS
} qw_forced_outcome;

qw_status qw_forced_load(const qw_grower *grower, qw_growth_rules *rules, qw_error *err);
qw_status qw_forced_apply(qw_grower *grower, qw_wave_node at, qw_forced_outcome *out,
                          qw_error *err);
qw_status qw_forced_take_counts(qw_grower *grower, qw_wave_node at, const qw_sum *true_counts,
                                qw_error *err);

/* exchange.c: with one rank these change nothing. */
qw_status qw_exchange_create(qw_grower *grower, qw_error *err);
qw_status qw_exchange_begin(qw_grower *grower, const uint8_t *is_built, qw_error *err);
void qw_exchange_free(qw_grower *grower);
bool qw_exchange_owns(const qw_grower *grower, int32_t feature);
qw_status qw_exchange_sums(qw_grower *grower, const int64_t **counts, qw_error *err);
qw_status qw_exchange_splits(qw_grower *grower, qw_wave_results *results, qw_error *err);

static inline qw_growing_node *qw_node_at(qw_wave_node at) {
    return &at.tree->nodes[at.node];
}

static inline qw_wave_node qw_sibling_of(qw_wave_node at) {
    const int32_t left = at.tree->nodes[qw_node_at(at)->parent].left;
    return (qw_wave_node){at.tree, at.node == left ? left + 1 : left};
}

/* Whether the next wave or a running one uses the node's histogram. */
static inline bool qw_node_is_busy(const qw_grower *grower, const qw_growing_node *node) {
    return grower->wave_number - node->busy_in <= grower->is_running;
}

static inline bool qw_wave_is_empty(const qw_wave *wave) {
    return wave->n_tasks == 0 && wave->n_searches == 0;
}

static inline float qw_stored_gain(const qw_growth_rules *rules, double gain) {
    return (float)(gain + rules->split.min_gain);
}

static inline void qw_list_add(qw_node_list *list, int32_t node) {
    list->items[list->count++] = node;
}

/* Whether the node's split can still change: it has one, which is not committed. */
static inline bool qw_node_is_open(const qw_growing_node *node) {
    return node->number < 0 && node->best.rule.feature >= 0;
}

#endif
