/* Steps that check, convert and copy the caller's arrays where they lie. */
#ifndef QW_STEPS_INPUT_H
#define QW_STEPS_INPUT_H

#include "math/labels.h"
#include "math/values.h"
#include "steps/step.h"

/* ---- Checking sparse matrices --------------------------------------------------------------- */

/* Lines and values are checked apart, since one column of CSC can be most of the matrix. Places are
 * counted back from QW_NOWHERE, so that the greatest term is the first place. */
typedef struct qw_check_sparse_args {
    qw_csr csr;
    int64_t n_lines;
    int64_t n_values;
    int64_t n_indices;
} qw_check_sparse_args;

/* The terms are a bad line, the longest, and the values of all lines. */
QW_INLINE void qw_check_line(const qw_check_sparse_args *args, int64_t line, uint64_t *terms) {
    const int64_t start = qw_csr_start(&args->csr, line);
    const int64_t end = qw_csr_start(&args->csr, line + 1);
    if (!qw_line_is_sound(start, end, args->n_values)) terms[0] = (uint64_t)(QW_NOWHERE - line);
    terms[1] = (uint64_t)end - (uint64_t)start;
    terms[2] = (uint64_t)end - (uint64_t)qw_csr_start(&args->csr, 0);
}

QW_INLINE void qw_check_index(const qw_check_sparse_args *args, int64_t item, uint64_t *terms) {
    const int64_t at = qw_csr_start(&args->csr, 0) + item;
    if (!qw_index_is_sound(&args->csr, at, args->n_indices)) terms[0] = (uint64_t)(QW_NOWHERE - at);
}

/* ---- Checking category codes ---------------------------------------------------------------- */

typedef struct qw_check_codes_args {
    qw_matrix matrix;
    qw_csr csr;
    int32_t *columns; /* those to check, ascending */
    int32_t n_columns;
    bool is_sparse;
    bool takes_any_whole; /* only fractions are refused */
} qw_check_codes_args;

QW_INLINE bool qw_passes_as_code(double value, bool takes_any_whole) {
    return takes_any_whole ? !qw_is_fraction(value) : qw_is_code(value);
}

/* One of the listed columns in which the row has no code, or n_columns. */
QW_INLINE int32_t qw_find_non_code(const qw_check_codes_args *args, int64_t row) {
    int32_t k = 0;
    if (!args->is_sparse) {
        while (k < args->n_columns &&
               qw_passes_as_code(qw_matrix_value(&args->matrix, row, args->columns[k]),
                                 args->takes_any_whole))
            k++;
        return k;
    }
    const qw_csr *csr = &args->csr;
    const int64_t start = qw_csr_start(csr, row);
    const int64_t end = qw_csr_start(csr, row + 1);
    bool may_repeat = false;
    for (int64_t at = start + 1; at < end; at++)
        may_repeat |= qw_csr_column(csr, at) <= qw_csr_column(csr, at - 1);
    for (int64_t at = start; at < end; at++) {
        const int32_t column = qw_csr_column(csr, at);
        k = 0;
        for (int32_t left = args->n_columns; left > 1; left -= left / 2)
            if (args->columns[k + left / 2] <= column) k += left / 2;
        if (args->columns[k] != column) continue;
        double sum = 0;
        for (int64_t i = may_repeat ? start : at; i < (may_repeat ? end : at + 1); i++)
            if (qw_csr_column(csr, i) == column)
                sum = qw_add_repeat(sum, qw_load_item(csr->values, csr->dtype, i), csr->dtype);
        if (!qw_passes_as_code(sum, args->takes_any_whole)) return k;
    }
    return args->n_columns;
}

/* The term is the place among the listed columns' values, counted back from QW_NOWHERE. */
QW_INLINE void qw_check_row_codes(const qw_check_codes_args *args, int64_t row, uint64_t *terms) {
    const int32_t k = qw_find_non_code(args, row);
    if (k < args->n_columns) terms[0] = (uint64_t)(QW_NOWHERE - (row * args->n_columns + k));
}

/* ---- Rows of a CSC matrix ------------------------------------------------------------------- */

typedef struct qw_window_args {
    qw_csr columns;
    int32_t n_columns;
    int64_t n_values;
    int64_t first_row;
    int64_t n_rows;
    int64_t
        *offsets; /* in the place of each row's end: its count, then where its next value goes */
    qw_entry *entries;
    int32_t *indices;
    void *values; /* float32 if those of the columns are, and otherwise float64 */
} qw_window_args;

/* The row of the window that a stored value lies in, or -1. */
QW_INLINE int64_t qw_window_row(const qw_window_args *args, int64_t at) {
    const qw_csr *columns = &args->columns;
    const int64_t row =
        qw_load_index(columns->indices, columns->has_wide_indices, at) - args->first_row;
    return (uint64_t)row < (uint64_t)args->n_rows ? row : -1;
}

QW_INLINE void qw_window_count(const qw_window_args *args, int64_t item, int64_t *terms) {
    const int64_t row = qw_window_row(args, qw_csr_start(&args->columns, 0) + item);
    if (row < 0) return;
    qw_step_add(args->offsets + row + 1, 1);
    terms[0] = 1;
}

QW_INLINE void qw_window_deal(const qw_window_args *args, int64_t item) {
    const qw_csr *columns = &args->columns;
    const int64_t at = qw_csr_start(columns, 0) + item;
    const int64_t row = qw_window_row(args, at);
    if (row < 0) return;
    int32_t column = 0;
    for (int32_t end = args->n_columns; end - column > 1;) {
        const int32_t middle = column + (end - column) / 2;
        if (qw_csr_start(columns, middle) <= at)
            column = middle;
        else
            end = middle;
    }
    const qw_entry entry = {column, (int32_t)(at - qw_csr_start(columns, column)),
                            qw_load_item(columns->values, columns->dtype, at)};
    args->entries[qw_step_add(args->offsets + row + 1, 1)] = entry;
}

QW_INLINE void qw_window_length(const qw_window_args *args, int64_t row, uint64_t *terms) {
    terms[0] = (uint64_t)(args->offsets[row + 1] - args->offsets[row]);
}

/* Values were dealt in any order, but repeats must add up in the order that they were stored in. */
QW_INLINE void qw_window_order(const qw_window_args *args, int64_t row) {
    const int64_t start = args->offsets[row];
    const int64_t end = args->offsets[row + 1];
    const int32_t dtype =
        args->columns.dtype == QW_TYPE_FLOAT32 ? QW_TYPE_FLOAT32 : QW_TYPE_FLOAT64;
    qw_entries_sort(args->entries + start, (int32_t)(end - start));
    for (int64_t at = start; at < end; at++) {
        args->indices[at] = args->entries[at].column;
        qw_store_item(args->values, dtype, at, args->entries[at].value);
    }
}

/* ---- Fields --------------------------------------------------------------------------------- */

typedef struct qw_convert_args {
    const void *from;
    void *to;
    int32_t dtype;
} qw_convert_args;

/* The terms cover the finite labels: the keys of the least negated and of the greatest, and the
 * bits of the worst error. */
QW_INLINE void qw_round_label(const qw_convert_args *args, int64_t item, uint64_t *terms) {
    const double value = qw_load_item(args->from, args->dtype, item);
    ((float *)args->to)[item] = (float)value;
    const bool is_finite = fabs(value) < QW_INFINITY;
    terms[0] = is_finite ? qw_sort_key(-value) : 0;
    terms[1] = is_finite ? qw_sort_key(value) : 0;
    terms[2] = is_finite ? qw_double_bits(fabs(value - (double)(float)value)) : 0;
}

/* Counts the labels that float32 moves by 1 or more. */
QW_INLINE void qw_widen_label(const qw_convert_args *args, int64_t item, int64_t *terms) {
    const double value = qw_load_item(args->from, args->dtype, item);
    ((double *)args->to)[item] = value;
    terms[0] = fabs(value - (double)(float)value) >= 1;
}

/* The term of these two is the complement of the first item that is NaN or too large. */
QW_INLINE void qw_clean_float(const qw_convert_args *args, int64_t item, uint64_t *terms) {
    const double value = qw_load_item(args->from, args->dtype, item);
    ((float *)args->to)[item] = (float)value;
    terms[0] = fabs(value) <= QW_GREATEST_FIELD ? 0 : ~(uint64_t)item;
}

QW_INLINE void qw_clean_double(const qw_convert_args *args, int64_t item, uint64_t *terms) {
    const double value = qw_load_item(args->from, args->dtype, item);
    ((double *)args->to)[item] = value;
    terms[0] = fabs(value) <= QW_GREATEST_FIELD ? 0 : ~(uint64_t)item;
}

/* The term is the complement of the first item that int32 does not hold. */
QW_INLINE void qw_clean_int(const qw_convert_args *args, int64_t item, uint64_t *terms) {
    const double value = qw_load_item(args->from, args->dtype, item);
    qw_store_item(args->to, QW_TYPE_INT32, item, value);
    if (((const int32_t *)args->to)[item] != value) terms[0] = ~(uint64_t)item;
}

/* ---- Copying rows --------------------------------------------------------------------------- */

typedef struct qw_take_dense_args {
    qw_matrix matrix;
    qw_row_block rows;
    int32_t n_columns;
    uint8_t *values; /* row after row, in the matrix's type */
} qw_take_dense_args;

QW_INLINE void qw_take_dense(const qw_take_dense_args *args, int64_t item) {
    const int32_t size = qw_type_size(args->matrix.dtype);
    const int64_t row = qw_block_row(args->rows, item / args->n_columns);
    const uint8_t *from = args->matrix.values + row * args->matrix.row_stride_bytes +
                          item % args->n_columns * args->matrix.column_stride_bytes;
    for (int32_t i = 0; i < size; i++) args->values[item * size + i] = from[i];
}

/* Some rows of a CSR matrix, each with a stretch of some array to itself. */
typedef struct qw_csr_rows {
    qw_csr csr;
    qw_row_block rows;
    int64_t *starts; /* rows.count + 1 */
} qw_csr_rows;

typedef struct qw_measure_row_args {
    qw_csr_rows from;
    int32_t n_extra;
} qw_measure_row_args;

/* There is one more item than rows, so that a scan of the lengths ends with their sum. */
QW_INLINE void qw_measure_row(const qw_measure_row_args *args, int64_t item, int64_t *terms) {
    if (item < args->from.rows.count) {
        const int64_t row = qw_block_row(args->from.rows, item);
        terms[0] = qw_csr_start(&args->from.csr, row + 1) - qw_csr_start(&args->from.csr, row) +
                   args->n_extra;
    }
    args->from.starts[item] = terms[0];
}

/* The rows become lines of another matrix, whose values they continue from number `first`. */
typedef struct qw_take_sparse_args {
    qw_csr_rows from;
    int64_t first;
    int64_t *offsets;
    int32_t *indices;
    uint8_t *values;
} qw_take_sparse_args;

/* There is one more item than rows, for the last offset. */
QW_INLINE void qw_take_sparse(const qw_take_sparse_args *args, int64_t item) {
    const int64_t to = args->offsets[item] = args->first + args->from.starts[item];
    if (item == args->from.rows.count) return;
    const qw_csr *csr = &args->from.csr;
    const int32_t size = csr->values ? qw_type_size(csr->dtype) : 0;
    const int64_t from = qw_csr_start(csr, qw_block_row(args->from.rows, item));
    const int64_t count = args->from.starts[item + 1] - args->from.starts[item];
    for (int64_t i = 0; i < count; i++) args->indices[to + i] = qw_csr_column(csr, from + i);
    for (int64_t i = 0; i < count * size; i++)
        args->values[to * size + i] = ((const uint8_t *)csr->values)[from * size + i];
}

#define QW_INPUT_STEPS(STEP)                              \
    STEP(MAX, qw_check_line, qw_check_sparse_args, 3)     \
    STEP(MAX, qw_check_index, qw_check_sparse_args, 1)    \
    STEP(MAX, qw_check_row_codes, qw_check_codes_args, 1) \
    STEP(TOTAL, qw_window_count, qw_window_args, 1)       \
    STEP(MAP, qw_window_deal, qw_window_args, 0)          \
    STEP(MAX, qw_window_length, qw_window_args, 1)        \
    STEP(HEAVY, qw_window_order, qw_window_args, 0)       \
    STEP(MAX, qw_round_label, qw_convert_args, 3)         \
    STEP(TOTAL, qw_widen_label, qw_convert_args, 1)       \
    STEP(MAX, qw_clean_float, qw_convert_args, 1)         \
    STEP(MAX, qw_clean_double, qw_convert_args, 1)        \
    STEP(MAX, qw_clean_int, qw_convert_args, 1)           \
    STEP(MAP, qw_take_dense, qw_take_dense_args, 0)       \
    STEP(TOTAL, qw_measure_row, qw_measure_row_args, 1)   \
    STEP(HEAVY, qw_take_sparse, qw_take_sparse_args, 0)

QW_INPUT_STEPS(QW_DECLARE_STEP)

#endif
