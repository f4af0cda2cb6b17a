/* Steps that rearrange and summarise arrays where they lie, so that those on a GPU stay there. */
#ifndef QW_STEPS_ARRAY_H
#define QW_STEPS_ARRAY_H

#include "math/bounds.h"
#include "steps/step.h"

/* ---- Rearranging ---------------------------------------------------------------------------- */

typedef struct qw_pack_args {
    qw_matrix from;
    int64_t n_columns;
    void *to;      /* row after row */
    int32_t dtype; /* for qw_store_item() */
} qw_pack_args;

QW_INLINE void qw_pack_value(const qw_pack_args *args, int64_t item) {
    const int64_t offset = item / args->n_columns * args->from.row_stride_bytes +
                           item % args->n_columns * args->from.column_stride_bytes;
    qw_store_item(args->to, args->dtype, item,
                  qw_load(args->from.values + offset, args->from.dtype));
}

typedef struct qw_pick_args {
    const uint32_t *from;
    const int64_t *rows;
    uint32_t *to;
    int32_t row_words; /* 1, 2, 4 or 8 */
} qw_pick_args;

QW_INLINE void qw_pick_words(const qw_pick_args *args, int64_t item, int32_t n_words) {
    const uint32_t *from = args->from + args->rows[item] * n_words;
    uint32_t words[8];
    for (int32_t i = 0; i < n_words; i++) words[i] = from[i];
    for (int32_t i = 0; i < n_words; i++) args->to[item * n_words + i] = words[i];
}

/* Each size is spelt out, so that it becomes a few wide moves. */
QW_INLINE void qw_pick_row(const qw_pick_args *args, int64_t item) {
    switch (args->row_words) {
    case 1: qw_pick_words(args, item, 1); break;
    case 2: qw_pick_words(args, item, 2); break;
    case 4: qw_pick_words(args, item, 4); break;
    default: qw_pick_words(args, item, 8);
    }
}

/* Some trees' columns of a table of leaves, tree after tree. */
typedef struct qw_leaf_column_args {
    const void *leaves; /* from the first row and tree that are wanted */
    int32_t dtype;
    int32_t n_trees;
    int64_t row_length;
    int64_t n_rows;
    const int32_t *n_leaves;
    uint32_t *out;
} qw_leaf_column_args;

/* The term is the complement of the first place in `leaves` that holds no leaf of its tree. */
QW_INLINE void qw_gather_leaves(const qw_leaf_column_args *args, int64_t row, uint64_t *terms) {
    for (int32_t tree = args->n_trees - 1; tree >= 0; tree--) {
        const int64_t at = row * args->row_length + tree;
        const double leaf = qw_load_item(args->leaves, args->dtype, at);
        if (leaf >= 0 && leaf < args->n_leaves[tree] && leaf == floor(leaf))
            args->out[tree * args->n_rows + row] = (uint32_t)leaf;
        else
            terms[0] = ~(uint64_t)at;
    }
}

/* ---- Scores --------------------------------------------------------------------------------- */

/* NULL stands for zeros. */
typedef struct qw_difference_args {
    const double *after;
    const double *before;
    double *sums;
} qw_difference_args;

QW_INLINE double qw_difference(const qw_difference_args *args, int64_t item) {
    return (args->after ? args->after[item] : 0) - (args->before ? args->before[item] : 0);
}

QW_INLINE void qw_add_difference(const qw_difference_args *args, int64_t item) {
    args->sums[item] += qw_difference(args, item);
}

QW_INLINE void qw_find_difference(const qw_difference_args *args, int64_t item, uint64_t *terms) {
    terms[0] = qw_difference(args, item) != 0;
}

/* ---- Distinct values ------------------------------------------------------------------------ */

typedef struct qw_array_key_args {
    const void *values;
    int32_t dtype;
    uint64_t *keys;
} qw_array_key_args;

QW_INLINE uint64_t qw_array_key(const qw_array_key_args *args, int64_t item) {
    const double value = qw_load_item(args->values, args->dtype, item);
    return value == value ? qw_number_key(value) : QW_KEY_NAN;
}

/* The terms are the greatest key, and the complement of the least. */
QW_INLINE void qw_key_range(const qw_array_key_args *args, int64_t item, uint64_t *terms) {
    terms[0] = qw_array_key(args, item);
    terms[1] = ~terms[0];
}

QW_INLINE void qw_write_key(const qw_array_key_args *args, int64_t item, uint64_t *terms) {
    args->keys[item] = qw_array_key(args, item);
    terms[0] = qw_low_bit_term(args->keys[item]);
}

/* Runs of equal keys. */
typedef struct qw_key_run_args {
    const uint64_t *keys;
    int64_t n_keys;
    int64_t *numbers; /* for each key: whether it ends a run, and then that run's number */
    uint64_t *run_keys;
    int64_t *run_ends;
} qw_key_run_args;

QW_INLINE bool qw_ends_run(const qw_key_run_args *args, int64_t item) {
    return item + 1 == args->n_keys || args->keys[item + 1] != args->keys[item];
}

QW_INLINE void qw_mark_run(const qw_key_run_args *args, int64_t item, int64_t *terms) {
    args->numbers[item] = terms[0] = qw_ends_run(args, item);
}

QW_INLINE void qw_list_run(const qw_key_run_args *args, int64_t item) {
    if (!qw_ends_run(args, item)) return;
    args->run_keys[args->numbers[item]] = args->keys[item];
    args->run_ends[args->numbers[item]] = item + 1;
}

typedef struct qw_recode_args {
    qw_array_key_args from; /* its keys are those to look for, ascending */
    int32_t n_keys;
    const double *replacements; /* NULL for the keys' numbers */
    const void *factors;        /* or NULL */
    int32_t factors_dtype;
    void *to;
    int32_t dtype; /* for qw_store_item() */
} qw_recode_args;

QW_INLINE void qw_recode_value(const qw_recode_args *args, int64_t item) {
    const uint64_t key = qw_array_key(&args->from, item);
    const qw_sorted_keys keys = {args->from.keys, 0, args->n_keys};
    const int32_t at = qw_keys_above(keys, key, 0) - 1;
    double value = QW_NAN;
    if (at >= 0 && keys.items[at] == key) value = args->replacements ? args->replacements[at] : at;
    if (args->factors) value *= qw_load_item(args->factors, args->factors_dtype, item);
    qw_store_item(args->to, args->dtype, item, value);
}

#define QW_ARRAY_STEPS(STEP)                             \
    STEP(MAP, qw_pack_value, qw_pack_args, 0)            \
    STEP(MAP, qw_pick_row, qw_pick_args, 0)              \
    STEP(MAX, qw_gather_leaves, qw_leaf_column_args, 1)  \
    STEP(MAP, qw_add_difference, qw_difference_args, 0)  \
    STEP(MAX, qw_find_difference, qw_difference_args, 1) \
    STEP(MAX, qw_key_range, qw_array_key_args, 2)        \
    STEP(MAX, qw_write_key, qw_array_key_args, 1)        \
    STEP(TOTAL, qw_mark_run, qw_key_run_args, 1)         \
    STEP(MAP, qw_list_run, qw_key_run_args, 0)           \
    STEP(MAP, qw_recode_value, qw_recode_args, 0)

QW_ARRAY_STEPS(QW_DECLARE_STEP)

#endif
