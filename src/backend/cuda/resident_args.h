/* The arguments of the kernels of resident rounds, shared with their launcher. */
#ifndef QW_BACKEND_CUDA_RESIDENT_ARGS_H
#define QW_BACKEND_CUDA_RESIDENT_ARGS_H

#include "math/bag.h"
#include "math/loss.h"
#include "math/resident.h"
#include "math/scale.h"
#include "math/screen.h"

enum {
    QW_RESIDENT_THREADS = 512,
    QW_RESIDENT_MAX_TASKS = 256, /* in a wave */
    QW_RESIDENT_MAX_ITEMS = 16,  /* in a pass */
    QW_RESIDENT_MAX_PARTS = 16,  /* blocks that sum one item */
    QW_RESIDENT_BUCKETS = 256,
    QW_RESIDENT_SPARE_ROWS = 128, /* that summing reads past the end of an array, and ignores */
    QW_BARRIER_WORDS = 32,        /* so that each counter has a cache line */
    QW_WORD_THREADS = 256,
};

/* ---- Rows ----------------------------------------------------------------------------------- */

/* The bins of all sets' rows are copied into columns of 32-bit words, four features to a word, or
 * two that have over 256 bins. */
typedef struct QW_ALIGNED(16) qw_word_feature {
    int32_t first_cell; /* in a kept histogram */
    uint16_t feature;
    uint16_t word;
    uint16_t n_bins;
    int16_t missing_bin; /* or -1 */
    int16_t crowded_bin; /* one that holds a good share of the rows, or -1 */
    uint8_t bytes; /* of the word: the low one in a hex digit, and above it the high one or 4 */
    bool is_categorical;
} qw_word_feature;

typedef struct qw_word_args {
    qw_bins bins;
    qw_word_feature *features;
    const int32_t *first_features; /* of each word, and then their number */
    uint32_t *words;               /* from the set's first row on */
    int32_t stride;
    bool finds_crowds;
} qw_word_args;

/* ---- Shared memory -------------------------------------------------------------------------- */

enum { QW_FEW_BINS = 32, QW_FEW_BINS_SHIFT = 3, QW_CROWD_SLOTS = 32, QW_REACH_WORDS = 128 };

/* A feature is summed in slots. Each of few bins has eight, and the crowded bin has one more for
 * each lane, so that few lanes add to the same one. This counts the former. */
QW_INLINE int32_t qw_bin_slots(int32_t n_bins) {
    return QW_MAX((n_bins + 31) / 32 * 32, QW_MAX_CODES);
}

/* A slot has a word in each plane: the low halves of g and h, their high halves, and a count. */
enum { QW_PLANE_G, QW_PLANE_H, QW_PLANE_HIGH_G, QW_PLANE_HIGH_H, QW_PLANE_COUNT };

QW_INLINE int32_t qw_slot_words(qw_word_feature feature, bool counts_rows) {
    return (qw_bin_slots(feature.n_bins) + QW_CROWD_SLOTS) * (QW_PLANE_COUNT + counts_rows);
}

/* Once summed, a categorical feature's place serves to order the bins of both children. */
QW_INLINE int32_t qw_item_words(qw_word_feature feature, bool counts_rows) {
    const int32_t order_words = 2 * feature.n_bins * (int32_t)sizeof(qw_category) / 4;
    const int32_t slot_words = qw_slot_words(feature, counts_rows);
    return feature.is_categorical ? QW_MAX(slot_words, order_words) + QW_REACH_WORDS : slot_words;
}

/* A feature's best split of a node, as far as planning needs it. */
typedef struct QW_ALIGNED(16) qw_offer {
    uint64_t gain;  /* the bits of a positive double, which order as it does; 0 for none */
    uint16_t place; /* of the feature, among the tree's */
    uint16_t depth; /* of the node */
    uint8_t threshold;
    bool default_left;
    bool lists_left; /* which child seems the lighter */
    bool is_live;
} qw_offer;

/* The greatest of a node's offers. Unless two gains differ only in their last bits, `rough` names
 * it.
 */
typedef struct QW_ALIGNED(16) qw_resident_lead {
    uint64_t gain;
    uint64_t
        rough; /* a gain whose last bits count its place down from QW_RESIDENT_MAX_FEATURES - 1 */
} qw_resident_lead;

/* The rest of that split. */
typedef struct qw_offer_children {
    qw_sum sums[2];
    double outputs[2];
} qw_offer_children;

enum { QW_NO_NUMBER = 0xFFFF };

typedef struct qw_resident_node {
    qw_offer best;
    int32_t first; /* its rows' part of the lists */
    int32_t count;
    uint16_t parent;
    uint16_t left;      /* 0 for no children */
    uint16_t number;    /* of its split, once that is sure to be in the tree; or QW_NO_NUMBER */
    uint16_t histogram; /* in the pool; or QW_NO_NUMBER, once reclaimed */
} qw_resident_node;

/* Which way a split sends a row. */
typedef struct QW_ALIGNED(16) qw_resident_way {
    uint32_t first_word; /* of its feature's column */
    uint16_t bytes;      /* as qw_byte_perm() selects the bin */
    uint8_t threshold;
    bool default_left;
    int16_t missing_bin;
    bool lists_left;
    bool searches;
    int32_t set; /* the offer that has a categorical split's set; otherwise -1 */
} qw_resident_way;

/* A split of the wave. Task t has the children `first_child` + 2 t and the next. */
typedef struct qw_resident_task {
    qw_resident_way way;
    int32_t n_listed; /* of a tile's rows; 0 between tiles */
    int32_t place;    /* in the lists, for those */
    int32_t first;    /* in the lists, for all blocks' rows */
    uint16_t node;
    uint16_t depth; /* of its children */
} qw_resident_task;

/* A leaf as best-first growth orders it. */
typedef struct QW_ALIGNED(16) qw_resident_leaf {
    uint64_t gain;
    uint32_t order; /* among equal gains: the feature's place, the leaf's number, and its node */
} qw_resident_leaf;

enum { QW_NODE_BITS = 11, QW_LEAF_BITS = 10, QW_RESIDENT_MAX_FEATURES = 1 << 11 };

/* One feature of one task. */
typedef struct qw_resident_item {
    int32_t task;
    int32_t place;      /* of the feature */
    int32_t first_word; /* in the scratch */
} qw_resident_item;

/* The best candidate of a sweep, or of a categorical feature. Its gain is still to be worked out.
 */
typedef struct qw_resident_candidate {
    qw_sum left;
    int32_t n_left;
    int32_t threshold; /* -1 for none */
} qw_resident_candidate;

/* All that the search of one feature of one node needs, and what it finds. */
typedef struct qw_resident_search {
    qw_scan scan; /* without its pointers */
    qw_resident_candidate candidates[2];
    double output;
    qw_resident_item item;
    float shift; /* these two as in a screen */
    float count_factor;
    int32_t node;
    int32_t n_ordered; /* of a categorical feature's bins */
    int32_t n_sweeps;  /* 0 if the feature is dead, or the node too small */
    int32_t lengths[2];
    bool default_left;        /* going down */
    bool derives_first_count; /* going up */
    bool is_live;
} qw_resident_search;

/* Room to count the exponents of gradients, and later the priorities of nodes. */
enum { QW_RESIDENT_TALLY_BYTES = 2 * QW_EXPONENT_COUNTERS * sizeof(int64_t) };

/* What a block knows. It is in shared memory, not in registers, since the search needs them all. */
typedef struct qw_resident_state {
    int32_t team;
    int32_t block;     /* in the team */
    int32_t first_row; /* of the block's run */
    int32_t end_row;
    uint32_t n_arrivals; /* at the team's barrier so far */
    uint32_t floor; /* the high word of the least gain that is worth splitting ahead of its turn */

    int32_t round; /* of the launch */
    int32_t own_class;
    int32_t tree; /* of the launch */
    qw_scales scales;
    qw_tree_rules tree_rules;
    qw_screen screen; /* but for what differs from node to node */

    int32_t n_nodes;
    int32_t first_child; /* of the wave; 0 for the root's */
    int32_t n_tasks;
    uint64_t least_gain; /* of the tree's splits so far */
    int32_t n_leaves;
    int32_t next; /* the node that best-first growth waits for, or -1 */
    int32_t first_item;
    int32_t end_item;
    int32_t n_parts; /* blocks that share each item's rows */
    int32_t part;
    int32_t n_reclaimed; /* histograms */
    qw_resident_outcome outcome;
    bool is_rough;               /* nothing is committed yet; see resident/plan.cuh */
    bool has_true_numbers;       /* the leaves have; see resident/commit.cuh */
    bool searches;               /* some task of the wave does */
    qw_resident_leaf firsts[32]; /* of each 32 leaves */
    int32_t first_open[QW_RESIDENT_THREADS / 32]; /* the least bucket that each warp has seen */
    uint32_t chosen[QW_RESIDENT_MAX_NODES / 32];
    uint32_t lost[QW_RESIDENT_MAX_NODES / 32]; /* nodes that give up their histograms */
} qw_resident_state;

/* Where each array starts in a block's shared memory, in bytes. The state comes first. */
typedef struct qw_resident_places {
    int32_t nodes;
    int32_t tasks;
    int32_t leaves;
    int32_t reclaimed;
    int32_t features;
    int32_t searches;
    int32_t tallies;
    int32_t scratch; /* the slots of a pass; zeros between passes */
} qw_resident_places;

/* ---- Rounds --------------------------------------------------------------------------------- */

/* A team of blocks grows one tree at a time. Each array has a part for each team. */
typedef struct qw_team_arrays {
    uint16_t *row_nodes;
    int32_t *list_rows;
    qw_gradient *list_gradients;
    qw_offer *offers; /* for each node and each of the tree's features, as are the next two */
    qw_offer_children *children;
    uint32_t *sets;
    qw_sum *pool;
    uint32_t *floors; /* from one launch to the next */
} qw_team_arrays;

typedef struct qw_resident_args {
    qw_split_rules rules;
    qw_bag_args bag;
    qw_resident_places places;
    qw_team_arrays teams;
    qw_resident_trees out;

    const uint32_t *words;
    const qw_word_feature *features;
    const qw_loss_args *losses;           /* for each class */
    double *scores;                       /* class after class, with the rows of all sets */
    qw_gradient *gradients;               /* likewise */
    double *set_scores[QW_RESIDENT_SETS]; /* after each round; or NULL */
    int32_t set_ends[QW_RESIDENT_SETS];   /* the first is the number of training rows */

    const qw_bag_jumps *bags; /* for each round; NULL without bagging */
    const uint16_t *offered;  /* `n_offered` features for each tree; NULL if it has them all */
    qw_resident_lead *leads;  /* `max_nodes` for each tree */
    int32_t *exponents;       /* 2 QW_EXPONENT_COUNTERS for each tree */
    uint32_t *parts;          /* `part_words` for each block */
    uint32_t *barriers;       /* the grid's, then each team's */

    double rate;
    double min_hessian;
    double patience;
    qw_objective_kind objective;
    int32_t gradient_bits;
    int32_t n_rows; /* of all sets */
    int32_t n_classes;
    int32_t n_rounds;
    int32_t n_offered;
    int32_t n_teams;
    int32_t n_team_blocks;
    int32_t max_leaves;
    int32_t max_depth;
    int32_t max_nodes;
    int32_t max_tasks;
    int32_t max_items;
    int32_t item_overhead; /* what an item costs beyond its rows, in rows */
    int32_t scratch_words;
    int32_t part_words;
    int32_t shared_rows;  /* blocks share an item if that spares each of them so many rows */
    int32_t n_cells;      /* of a kept histogram, with its counts */
    int32_t count_plane;  /* where those start, or 0. Categories come first, with a cell each */
    int32_t count_word;   /* a numerical bin's count is the word at this plus its cell's number */
    int32_t n_histograms; /* of a team */
    bool takes_all;       /* max_depth alone keeps the leaves in bounds */
    bool counts_rows;
} qw_resident_args;

#endif
