/* Steps with which a GPU finds bins and encodes rows. The CPU runs the same maths in loops of its
 * own, which need no scratch for all the rows at once. */
#ifndef QW_STEPS_BIN_H
#define QW_STEPS_BIN_H

#include "math/encode.h"
#include "math/forced.h"
#include "steps/input.h"

/* ---- Finding bins --------------------------------------------------------------------------- */

typedef struct qw_dense_key_args {
    qw_matrix matrix;
    qw_row_block rows;
    uint64_t *keys; /* column after column */
} qw_dense_key_args;

QW_INLINE void qw_dense_key(const qw_dense_key_args *args, int64_t item, uint64_t *terms) {
    const int32_t column = (int32_t)((uint32_t)item / (uint32_t)args->rows.count);
    const int64_t row = qw_block_row(args->rows, (uint32_t)item % (uint32_t)args->rows.count);
    const uint64_t key = qw_sample_key(qw_matrix_value(&args->matrix, row, column));
    args->keys[item] = key;
    terms[0] = qw_low_bit_term(key);
}

typedef struct qw_sparse_keys_args {
    qw_csr_rows from;
    qw_entry *scratch;
    uint64_t *keys;
    uint32_t *columns;
} qw_sparse_keys_args;

/* The room that repeats leave is filled with zeros, which count for nothing. */
QW_INLINE void qw_sparse_keys(const qw_sparse_keys_args *args, int64_t item, uint64_t *terms) {
    const int64_t start = args->from.starts[item];
    const int64_t end = start + qw_csr_row(&args->from.csr, qw_block_row(args->from.rows, item),
                                           args->scratch + start);
    for (int64_t at = start; at < args->from.starts[item + 1]; at++) {
        args->keys[at] = at < end ? qw_sample_key(args->scratch[at].value) : QW_KEY_ZERO;
        args->columns[at] = (uint32_t)args->scratch[at].column;
        terms[0] = QW_MAX(terms[0], qw_low_bit_term(args->keys[at]));
    }
}

/* Keys that are in order are put in order of column too, by sorting their columns with their
 * places as values. */
typedef struct qw_regroup_args {
    const uint64_t *keys;
    uint32_t *places; /* the keys' columns at first */
    uint64_t *columns;
    uint64_t *grouped;
    int64_t *starts;
    int32_t n_keys;
} qw_regroup_args;

QW_INLINE void qw_regroup_begin(const qw_regroup_args *args, int64_t item) {
    args->columns[item] = args->places[item];
    args->places[item] = (uint32_t)item;
}

QW_INLINE void qw_regroup_key(const qw_regroup_args *args, int64_t item) {
    args->grouped[item] = args->keys[args->places[item]];
}

QW_INLINE void qw_regroup_start(const qw_regroup_args *args, int64_t column) {
    const qw_sorted_keys columns = {args->columns, 0, args->n_keys};
    args->starts[column] = column ? qw_keys_above(columns, (uint64_t)column - 1, 0) : 0;
}

typedef struct qw_column_order {
    qw_bound_rule rule;
    int32_t n_keys; /* -1 to pass the column over */
    int64_t first_key;
    int64_t first_bound;
    int64_t first_forced;
    int32_t n_forced;
} qw_column_order;

typedef struct qw_bound_column_args {
    const qw_column_order *orders;
    const uint64_t *keys;
    double *forced;
    double *bounds;
    qw_bin_summary *summaries;
} qw_bound_column_args;

QW_INLINE void qw_bound_column(const qw_bound_column_args *args, int64_t column) {
    const qw_column_order order = args->orders[column];
    if (order.n_keys < 0) return;
    const qw_sorted sorted = qw_sorted_of(args->keys + order.first_key, order.n_keys, &order.rule);
    const qw_forced_bounds forced = {args->forced + order.first_forced, order.n_forced};
    args->summaries[column] =
        qw_find_bins(&sorted, &order.rule, forced, args->bounds + order.first_bound);
}

/* ---- Encoding ------------------------------------------------------------------------------- */

typedef struct qw_encode_args {
    qw_code_book book;
    qw_code_target target;
    qw_matrix matrix;
    qw_csr_rows from;  /* only its rows, if they are dense */
    qw_entry *scratch; /* for sparse rows */
    int64_t *counts;   /* of each row's sparse cells; for the second pass, where they start */
    int32_t *cells;    /* NULL in the first pass */
} qw_encode_args;

/* An item is one row of a group of columns. A warp's lanes are in one column at a time, so they
 * take the same branches and search the same few cache lines. Bundles are left at 0. */
QW_INLINE void qw_encode_group(const qw_encode_args *args, int64_t item) {
    const uint32_t n_rows = (uint32_t)args->from.rows.count;
    const int32_t first = (int32_t)((uint32_t)item / n_rows) * QW_NARROW_SLAB_COLUMNS;
    const int64_t index = (uint32_t)item % n_rows;
    const int64_t row = qw_block_row(args->from.rows, index);
    uint64_t low = 0;
    uint64_t high = 0;
    for (int32_t column = first; column < first + QW_NARROW_SLAB_COLUMNS; column++) {
        const int32_t input = args->book.column_inputs[column];
        uint64_t code = 0;
        if (input >= 0) {
            const qw_coder *coder = &args->book.coders[input];
            const double value = qw_matrix_value(&args->matrix, row, input);
            code = qw_bin_code(coder, column, qw_value_bin(&args->book, coder, value));
        }
        low = low >> 8 | high << 56;
        high = high >> 8 | code << 56;
    }
    const qw_code_group codes = {
        {(uint32_t)low, (uint32_t)(low >> 32), (uint32_t)high, (uint32_t)(high >> 32)}};
    qw_store_codes(qw_target_code(&args->book, &args->target, first, index), codes);
}

QW_INLINE void qw_encode_raw(const qw_encode_args *args, int64_t item) {
    const int32_t feature = (int32_t)(item / args->from.rows.count);
    const int64_t index = item % args->from.rows.count;
    const int64_t row = qw_block_row(args->from.rows, index);
    *qw_target_raw(&args->target, feature, index) =
        qw_raw_value(qw_matrix_value(&args->matrix, row, args->book.feature_inputs[feature]));
}

/* Fills a dense row's bundles and counts its sparse cells; the second pass writes those. */
QW_INLINE void qw_encode_loose(const qw_encode_args *args, int64_t item, int64_t *terms) {
    const int64_t row = qw_block_row(args->from.rows, item);
    for (int32_t i = 0; i < args->book.n_loose; i++) {
        const int32_t input = args->book.loose[i];
        const qw_coder *coder = &args->book.coders[input];
        const int32_t bin =
            qw_value_bin(&args->book, coder, qw_matrix_value(&args->matrix, row, input));
        if (!qw_bin_spills(&args->book, &args->target, coder, bin, item)) continue;
        if (args->cells) args->cells[args->counts[item] + terms[0]] = coder->first_cell + bin;
        terms[0]++;
    }
    if (!args->cells) args->counts[item] = terms[0];
}

/* Encodes a sparse row and counts its sparse cells, which stay in the scratch. */
QW_INLINE void qw_encode_sparse(const qw_encode_args *args, int64_t item, int64_t *terms) {
    qw_entry *scratch = args->scratch + args->from.starts[item];
    qw_entry *given = scratch + args->book.n_eager;
    const int32_t count = qw_csr_row(&args->from.csr, qw_block_row(args->from.rows, item), given);
    for (qw_entry *entry = given; entry < given + count; entry++)
        entry->order =
            qw_value_interval(&args->book, &args->book.coders[entry->column], entry->value);
    terms[0] = qw_encode_entries(&args->book, &args->target, scratch, count, item);
    args->counts[item] = terms[0];
}

QW_INLINE void qw_collect_cells(const qw_encode_args *args, int64_t item) {
    const qw_entry *scratch = args->scratch + args->from.starts[item];
    for (int64_t at = args->counts[item]; at < args->counts[item + 1]; at++)
        args->cells[at] = (scratch++)->column;
}

#define QW_BIN_STEPS(STEP)                               \
    STEP(MAX, qw_dense_key, qw_dense_key_args, 1)        \
    STEP(MAX, qw_sparse_keys, qw_sparse_keys_args, 1)    \
    STEP(MAP, qw_regroup_begin, qw_regroup_args, 0)      \
    STEP(MAP, qw_regroup_key, qw_regroup_args, 0)        \
    STEP(MAP, qw_regroup_start, qw_regroup_args, 0)      \
    STEP(WARP, qw_bound_column, qw_bound_column_args, 0) \
    STEP(MAP, qw_encode_group, qw_encode_args, 0)        \
    STEP(MAP, qw_encode_raw, qw_encode_args, 0)          \
    STEP(TOTAL, qw_encode_loose, qw_encode_args, 1)      \
    STEP(TOTAL, qw_encode_sparse, qw_encode_args, 1)     \
    STEP(HEAVY, qw_collect_cells, qw_encode_args, 0)

QW_BIN_STEPS(QW_DECLARE_STEP)

#endif
