/* Trees packed for prediction, and the walk through them on both devices.
 *
 * All the rules for missing values are applied once for each row, before any tree: a *slot* is a
 * column together with one such rule, and turns the row's value into an unsigned *key*. A numerical
 * node then only asks whether its slot's key is above its own. Most columns need one slot or two.
 *
 * Keys are wide (64 bits, ordered as doubles) or narrow (32 bits, ordered as floats). Narrow ones
 * serve input that float32 holds exactly, for which rounding a threshold down changes nothing.
 *
 * Siblings are adjacent, and a leaf is a node that leads to itself, so a step has no branch and
 * several walks can be interleaved to hide the latency of their loads. */
#ifndef QW_MATH_FOREST_H
#define QW_MATH_FOREST_H

#include "math/link.h"

/* A `mode` is a constant wherever these functions are used, so each use compiles to its own loop.
 */
#if defined(__CUDACC__)
#define QW_EACH_LANE _Pragma("unroll")
enum { QW_LANES = 4 };
#else
#define QW_EACH_LANE _Pragma("GCC unroll 8")
enum { QW_LANES = 8 };
#endif

enum {
    QW_WALK_NARROW = 1,
    QW_WALK_GENERAL = 2, /* there may be sets of bits or linear leaves */
    QW_WALK_LISTS = 4,   /* and lists of categories or shared trees; never with narrow keys */
    QW_WALK_ANY = QW_WALK_GENERAL | QW_WALK_LISTS,
};

/* ---- Slots and keys ------------------------------------------------------------------------- */

typedef enum qw_slot_kind {
    QW_SLOT_NAN_IS_ZERO,
    QW_SLOT_NAN_RIGHT,
    QW_SLOT_NAN_LEFT,
    QW_SLOT_ZERO_RIGHT, /* and NaN with it */
    QW_SLOT_ZERO_LEFT,
    QW_SLOT_CATEGORY, /* the key is the category, or the slot's limit for any other value */
    QW_SLOT_VALUE,    /* the key is the value's bits, for linear leaves */
    QW_N_SLOT_KINDS
} qw_slot_kind;

typedef struct qw_slot {
    int32_t column;
    int32_t input; /* the column's place among those that the forest uses */
    int32_t kind;
    uint32_t limit; /* one more than the greatest category that any node names */
} qw_slot;

#define QW_HIGHEST_KEY (~(uint64_t)0)

QW_INLINE uint32_t qw_narrow_key(float value) {
    const uint32_t bits = qw_float_bits(value + 0.0F);
    return bits >> 31 ? ~bits : bits | 0x80000000U;
}

/* The key of the greatest float that is not above the threshold. */
QW_INLINE uint32_t qw_narrow_threshold(double threshold) {
    const float nearest = (float)threshold;
    return qw_narrow_key(nearest) - ((double)nearest > threshold);
}

/* Where a batch has a fraction for a category. The first such place has the greatest mark, and
 * none has 0. */
QW_INLINE uint64_t qw_fraction_mark(int64_t row, int32_t column) {
    return ~((uint64_t)row << 31 | (uint32_t)column);
}

QW_INLINE int64_t qw_marked_row(uint64_t mark) {
    return (int64_t)(~mark >> 31);
}

QW_INLINE int32_t qw_marked_column(uint64_t mark) {
    return (int32_t)(~mark & 0x7FFFFFFF);
}

/* A narrow key is the low half of the result. */
QW_SPECIALISED uint64_t qw_slot_key(qw_slot slot, double value, int32_t mode) {
    const int32_t kind = slot.kind;
    if (kind == QW_SLOT_CATEGORY)
        return value > -1 && value < slot.limit ? (uint32_t)(int32_t)value : slot.limit;
    const bool is_nan = value != value;
    const bool is_zero = fabs(value) <= QW_ZERO;
    if (kind == QW_SLOT_VALUE) {
        if (is_zero) return 0;
        return mode & QW_WALK_NARROW ? qw_float_bits((float)value) : qw_double_bits(value);
    }
    const double number = fabs(value) > QW_ZERO ? value : 0;
    const uint64_t key = mode & QW_WALK_NARROW ? qw_narrow_key((float)number) : qw_sort_key(number);
    if (kind == QW_SLOT_NAN_IS_ZERO) return key;
    const bool is_missing = is_nan | (is_zero & (kind >= QW_SLOT_ZERO_RIGHT));
    const bool goes_left = kind == QW_SLOT_NAN_LEFT || kind == QW_SLOT_ZERO_LEFT;
    return is_missing ? (goes_left ? 0 : QW_HIGHEST_KEY) : key;
}

/* One row's keys, `stride` keys apart. */
typedef struct qw_row_keys {
    const void *first;
    uint32_t stride;
} qw_row_keys;

QW_SPECIALISED uint64_t qw_key(qw_row_keys keys, uint32_t slot, int32_t mode) {
    const uint32_t at = slot * keys.stride;
    if (mode & QW_WALK_NARROW) return ((const uint32_t *)keys.first)[at];
    return ((const uint64_t *)keys.first)[at];
}

QW_SPECIALISED double qw_slot_value(qw_row_keys keys, uint32_t slot, int32_t mode) {
    const uint64_t bits = qw_key(keys, slot, mode);
    if (!(mode & QW_WALK_NARROW)) return qw_bits_double(bits);
    const uint32_t low = (uint32_t)bits;
    float value;
    memcpy(&value, &low, sizeof value);
    return (double)value;
}

/* ---- Nodes ---------------------------------------------------------------------------------- */

/* A categorical node's set has a bit for each key up to its slot's limit. If the limit is high, so
 * that memory would follow the codes and not their number, it is a count and a sorted list. */
#define QW_SET_NODE 0x80000000U
#define QW_LIST_NODE 0x40000000U /* with QW_SET_NODE */
#define QW_NARROW_SET_NODE 0x8000U

typedef struct QW_ALIGNED(16) qw_packed_node {
    uint64_t key;   /* or where its set starts. A leaf has the highest */
    uint32_t slot;  /* with those flags */
    uint32_t child; /* how far on the left child is; 0 in a leaf */
} qw_packed_node;

typedef struct QW_ALIGNED(8) qw_narrow_node {
    uint32_t key;
    uint32_t link; /* the child above a 16-bit slot, which may have QW_NARROW_SET_NODE */
} qw_narrow_node;

QW_INLINE bool qw_list_has(const uint32_t *list, uint32_t category) {
    uint32_t count = *list++;
    for (; count > 1; count -= count / 2)
        if (list[count / 2] <= category) list += count / 2;
    return count && *list == category;
}

/* Every node reads a word of `sets`, so that interleaved walks need not wait at a branch. */
QW_SPECIALISED bool qw_goes_right(qw_packed_node node, const uint32_t *sets, qw_row_keys keys,
                                  int32_t mode) {
    if (!(mode & QW_WALK_GENERAL)) return qw_key(keys, node.slot, mode) > node.key;
    const uint64_t key = qw_key(keys, node.slot & ~(QW_SET_NODE | QW_LIST_NODE), mode);
    const uint32_t category = (uint32_t)key;
    if (mode & QW_WALK_LISTS && node.slot & QW_LIST_NODE)
        return !qw_list_has(sets + node.key, category);
    const uint32_t has_set = node.slot / QW_SET_NODE;
    const uint32_t word = sets[((uint32_t)node.key + category / 32) * has_set];
    return (~word >> category % 32 & has_set) | ((key > node.key) & ~has_set);
}

/* ---- The forest ----------------------------------------------------------------------------- */

typedef struct QW_ALIGNED(8) qw_packed_tree {
    uint32_t root;
    int32_t depth;
} qw_packed_tree;

typedef struct qw_packed_term {
    double coefficient;
    uint32_t slot;
} qw_packed_term;

/* A leaf without terms has its output as its constant. */
typedef struct qw_linear_leaf {
    double constant;
    uint32_t first_term;
    uint32_t n_terms;
} qw_linear_leaf;

/* The pointers are into the memory of one back end. */
typedef struct qw_forest {
    int32_t n_classes;
    int32_t n_rounds;
    int32_t n_slots;
    const qw_slot *slots; /* by ascending column */
    const qw_packed_tree *trees;
    const uint32_t *sets;
    const qw_packed_term *terms;

    /* An item for each node or leaf. */
    const qw_packed_node *nodes;
    const qw_narrow_node *narrow_nodes; /* NULL unless they are wanted and every field fits */
    const double *values;               /* of the leaves; their numbers if those are asked for */
    const qw_linear_leaf *linear;       /* or NULL */

    /* NULL, unless the classes share the splits of every round. Then a round is one tree, and a
     * leaf's value says where those of the classes begin here. */
    const double *vectors;
} qw_forest;

QW_SPECIALISED qw_packed_node qw_forest_node(const qw_forest *forest, uint32_t at, int32_t mode) {
    if (!(mode & QW_WALK_NARROW)) return forest->nodes[at];
    const qw_narrow_node narrow = forest->narrow_nodes[at];
    qw_packed_node node = {narrow.key, narrow.link & 0xFFFF, narrow.link >> 16};
    if (mode & QW_WALK_GENERAL && node.slot & QW_NARROW_SET_NODE)
        node.slot ^= QW_NARROW_SET_NODE | QW_SET_NODE;
    return node;
}

/* Moves one walk a level down. Returns 0 if it was at its leaf already. */
QW_SPECIALISED uint32_t qw_descend(const qw_forest *forest, qw_row_keys keys, uint32_t *at,
                                   int32_t mode) {
    const qw_packed_node node = qw_forest_node(forest, *at, mode);
    *at += node.child + qw_goes_right(node, forest->sets, keys, mode);
    return node.child;
}

QW_SPECIALISED double qw_forest_leaf_output(const qw_forest *forest, qw_row_keys keys, uint32_t at,
                                            int32_t mode) {
    if (!(mode & QW_WALK_GENERAL) || !forest->linear) return forest->values[at];
    const qw_linear_leaf leaf = forest->linear[at];
    double sum = leaf.constant;
    for (uint32_t i = leaf.first_term; i < leaf.first_term + leaf.n_terms; i++) {
        const double value = qw_slot_value(keys, forest->terms[i].slot, mode);
        if (value != value) return forest->values[at];
        sum += forest->terms[i].coefficient * value;
    }
    return sum;
}

/* Trees first, first + step, ..., `count` of them. */
typedef struct qw_tree_run {
    int32_t first;
    int32_t step;
    int32_t count;
} qw_tree_run;

/* Walks one row through the first QW_LANES trees of the run; spare lanes repeat its last. */
QW_SPECIALISED void qw_walk_trees(const qw_forest *forest, qw_row_keys keys, qw_tree_run run,
                                  uint32_t *at, int32_t mode) {
    int32_t depth = 0;
    QW_EACH_LANE
    for (int32_t lane = 0; lane < QW_LANES; lane++) {
        const qw_packed_tree tree =
            forest->trees[run.first + QW_MIN(lane, run.count - 1) * run.step];
        at[lane] = tree.root;
        depth = QW_MAX(depth, tree.depth);
    }
    for (uint32_t moved = 1; depth > 0 && moved; depth--) {
        moved = 0;
        QW_EACH_LANE
        for (int32_t lane = 0; lane < QW_LANES; lane++)
            moved |= qw_descend(forest, keys, &at[lane], mode);
    }
}

/* Adds the trees' outputs to `sum` in order, and also lists them if `each` is not NULL. */
QW_SPECIALISED double qw_add_trees(const qw_forest *forest, qw_row_keys keys, qw_tree_run run,
                                   double sum, double *each, int32_t mode) {
    for (int32_t done = 0; done < run.count; done += QW_LANES) {
        const qw_tree_run rest = {run.first + done * run.step, run.step, run.count - done};
        uint32_t at[QW_LANES];
        double outputs[QW_LANES];
        qw_walk_trees(forest, keys, rest, at, mode);
        QW_EACH_LANE
        for (int32_t lane = 0; lane < QW_LANES; lane++)
            outputs[lane] = qw_forest_leaf_output(forest, keys, at[lane], mode);
        QW_EACH_LANE
        for (int32_t lane = 0; lane < QW_LANES; lane++) {
            if (lane >= rest.count) continue;
            sum += outputs[lane];
            if (each) each[done + lane] = outputs[lane];
        }
    }
    return sum;
}

enum { QW_SHARED_RUN = 16 }; /* trees that a row walks before it adds their leaves up */

/* Adds shared trees to a row's scores in order, or lists them there. */
QW_SPECIALISED void qw_add_shared_trees(const qw_forest *forest, qw_row_keys keys, qw_tree_run run,
                                        bool lists, double *out, int32_t mode) {
    const int64_t n_classes = forest->n_classes;
    for (int32_t done = 0; done < run.count; done += QW_SHARED_RUN) {
        const qw_tree_run part = {run.first + done, 1, QW_MIN(run.count - done, QW_SHARED_RUN)};
        double places[QW_SHARED_RUN];
        int64_t starts[QW_SHARED_RUN];
        qw_add_trees(forest, keys, part, 0, places, mode);
        for (int32_t i = 0; i < part.count; i++) starts[i] = (int64_t)places[i];
        for (int64_t k = 0; k < n_classes; k++) {
            double sum = lists ? 0 : out[k];
            for (int32_t i = 0; i < part.count; i++) {
                const double value = forest->vectors[starts[i] + k];
                sum += value;
                if (lists) out[(part.first + i) * n_classes + k] = value;
            }
            if (!lists) out[k] = sum;
        }
    }
}

/* ---- A row's prediction --------------------------------------------------------------------- */

/* What becomes of the trees' outputs. */
typedef struct qw_scoring {
    bool lists_trees;    /* a value for each tree, and nothing else applies */
    int32_t stop_rounds; /* between the tests for early stopping; 0 for none */
    double stop_margin;
    double divisor; /* the rounds of an averaged model, otherwise 1 */
    qw_link link;
} qw_scoring;

QW_INLINE double qw_margin(const double *scores, int32_t n_classes) {
    if (n_classes == 1) return 2 * fabs(scores[0]);
    double first = -QW_INFINITY;
    double second = -QW_INFINITY;
    for (int32_t k = 0; k < n_classes; k++) {
        second = QW_MAX(second, QW_MIN(first, scores[k]));
        first = QW_MAX(first, scores[k]);
    }
    return first - second;
}

/* An offset is added to the mean of an averaged model, so its sum starts at a multiple. */
QW_INLINE double qw_first_score(const qw_scoring *scoring, double offset) {
    return offset * scoring->divisor;
}

QW_INLINE void qw_finish_scores(const qw_scoring *scoring, double *scores) {
    for (int32_t k = 0; scoring->divisor != 1 && k < scoring->link.n_classes; k++)
        scores[k] /= scoring->divisor;
    if (scoring->link.transform != QW_TRANSFORM_NONE)
        qw_link_row(&scoring->link, scores, 1, scores);
}

/* `out` holds the row's first scores, unless trees are listed. */
QW_SPECIALISED void qw_predict_row(const qw_forest *forest, const qw_scoring *scoring,
                                   qw_row_keys keys, double *out, int32_t mode) {
    const bool lists = scoring->lists_trees;
    const bool is_shared = mode & QW_WALK_LISTS && forest->vectors;
    const int32_t n_sums = lists ? 1 : forest->n_classes;
    const int32_t length =
        lists && !is_shared ? forest->n_rounds * forest->n_classes : forest->n_rounds;
    const int32_t stage = scoring->stop_rounds ? scoring->stop_rounds : length;
    for (int32_t done = 0; done < length;) {
        const int32_t count = QW_MIN(stage, length - done);
        if (is_shared) {
            const qw_tree_run run = {done, 1, count};
            qw_add_shared_trees(forest, keys, run, lists, out, mode);
        }
        for (int32_t k = 0; k < n_sums && !is_shared; k++) {
            const qw_tree_run run = {done * n_sums + k, n_sums, count};
            const double sum =
                qw_add_trees(forest, keys, run, lists ? 0 : out[k], lists ? out : NULL, mode);
            if (!lists) out[k] = sum;
        }
        done += count;
        if (done < length && qw_margin(out, n_sums) > scoring->stop_margin) break;
    }
    if (!lists) qw_finish_scores(scoring, out);
}

#endif
