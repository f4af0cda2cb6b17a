/* Steps that check, convert and copy the caller's arrays where they lie. */
#ifndef QW_MATH_STEPS_INPUT_H
#define QW_MATH_STEPS_INPUT_H

#include "math/step.h"
#include "math/values.h"

typedef struct qw_check_line_args {
    qw_csr csr;
    int64_t n_values;
    int64_t n_indices;
} qw_check_line_args;

/* The members of qw_sparse_findings, with places counted back from QW_NOWHERE. */
QW_INLINE void qw_check_line(const qw_check_line_args *args, int64_t line, uint64_t *terms) {
    qw_sparse_findings findings = {QW_NOWHERE, QW_NOWHERE, 0};
    qw_csr_check_line(&args->csr, line, args->n_values, args->n_indices, &findings);
    terms[0] = (uint64_t)(QW_NOWHERE - findings.bad_line);
    terms[1] = (uint64_t)(QW_NOWHERE - findings.bad_value);
    terms[2] = (uint64_t)findings.longest;
}

/* ---- Fields --------------------------------------------------------------------------------- */

typedef struct qw_convert_args {
    const void *from;
    void *to;
    int32_t dtype;
} qw_convert_args;

/* As LightGBM has it: NaN becomes 0, and sizes are limited. */
QW_INLINE double qw_clean(double value, double limit) {
    return value != value ? 0 : QW_MAX(QW_MIN(value, limit), -limit);
}

/* The terms are the keys of the greatest value, of the least negated, and of the worst rounding;
 * and whether there was a NaN. */
QW_INLINE void qw_clean_float(const qw_convert_args *args, int64_t item, uint64_t *terms) {
    const double given = qw_load_item(args->from, args->dtype, item);
    const double value = qw_clean(given, (double)1e38F);
    ((float *)args->to)[item] = (float)value;
    terms[0] = qw_sort_key(value);
    terms[1] = qw_sort_key(-value);
    terms[2] = qw_sort_key(fabs(value - (double)(float)value));
    terms[3] = given != given;
}

QW_INLINE void qw_clean_double(const qw_convert_args *args, int64_t item) {
    ((double *)args->to)[item] = qw_clean(qw_load_item(args->from, args->dtype, item), 1e300);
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

typedef struct qw_take_sparse_args {
    qw_csr_rows from;
    int32_t *indices;
    uint8_t *values;
} qw_take_sparse_args;

QW_INLINE void qw_take_sparse(const qw_take_sparse_args *args, int64_t item) {
    const qw_csr *csr = &args->from.csr;
    const int32_t size = qw_type_size(csr->dtype);
    const int64_t from = qw_csr_start(csr, qw_block_row(args->from.rows, item));
    const int64_t to = args->from.starts[item];
    const int64_t count = args->from.starts[item + 1] - to;
    for (int64_t i = 0; i < count; i++) args->indices[to + i] = qw_csr_column(csr, from + i);
    for (int64_t i = 0; i < count * size; i++)
        args->values[to * size + i] = ((const uint8_t *)csr->values)[from * size + i];
}

#define QW_INPUT_STEPS(STEP)                            \
    STEP(MAX, qw_check_line, qw_check_line_args, 3)     \
    STEP(MAX, qw_clean_float, qw_convert_args, 4)       \
    STEP(MAP, qw_clean_double, qw_convert_args, 0)      \
    STEP(MAP, qw_take_dense, qw_take_dense_args, 0)     \
    STEP(TOTAL, qw_measure_row, qw_measure_row_args, 1) \
    STEP(HEAVY, qw_take_sparse, qw_take_sparse_args, 0)

QW_INPUT_STEPS(QW_DECLARE_STEP)

#endif
