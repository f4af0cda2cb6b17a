/* Reading the caller's numbers: any element type, at any alignment on the host, as a double. */
#ifndef QW_MATH_VALUES_H
#define QW_MATH_VALUES_H

#include "math/portable.h"

/* The values of qw_dtype, which kernels cannot include. */
enum {
    QW_TYPE_FLOAT32,
    QW_TYPE_FLOAT64,
    QW_TYPE_INT32,
    QW_TYPE_INT64,
    QW_TYPE_INT8,
    QW_TYPE_INT16,
    QW_TYPE_UINT8,
    QW_TYPE_UINT16,
    QW_TYPE_UINT32,
    QW_TYPE_UINT64,
    QW_TYPE_FLOAT16,
    QW_N_TYPES,
};

#define QW_NAN qw_bits_double(0x7FF8000000000000ULL)

QW_INLINE int32_t qw_type_size(int32_t dtype) {
    switch (dtype) {
    case QW_TYPE_INT8:
    case QW_TYPE_UINT8: return 1;
    case QW_TYPE_INT16:
    case QW_TYPE_UINT16:
    case QW_TYPE_FLOAT16: return 2;
    case QW_TYPE_FLOAT32:
    case QW_TYPE_INT32:
    case QW_TYPE_UINT32: return 4;
    default: return 8;
    }
}

QW_INLINE bool qw_type_is_real(int32_t dtype) {
    return dtype == QW_TYPE_FLOAT32 || dtype == QW_TYPE_FLOAT64 || dtype == QW_TYPE_FLOAT16;
}

/* Whether float32 holds every value of the type. */
QW_INLINE bool qw_type_is_narrow(int32_t dtype) {
    return dtype == QW_TYPE_FLOAT32 || qw_type_size(dtype) <= 2;
}

/* Whether float32 holds the value. */
QW_INLINE bool qw_fits_float(double value) {
    return (double)(float)value == value || value != value;
}

QW_INLINE double qw_half_value(uint16_t bits) {
    const uint64_t exponent = bits >> 10 & 31;
    const uint64_t fraction = bits & 1023;
    const uint64_t wide_exponent = exponent == 31 ? 2047 : exponent + 1008;
    const double size = exponent ? qw_bits_double(wide_exponent << 52 | fraction << 42)
                                 : (double)fraction * (1.0 / 16777216);
    return bits >> 15 ? -size : size;
}

/* GPU memory is checked to be aligned; the host's need not be. */
#if defined(__CUDACC__)
#define QW_LOAD_AS(type, at) (*(const type *)(at))
#else
#define QW_LOAD_AS(type, at) (*(type *)memcpy(&(type){0}, at, sizeof(type)))
#endif

QW_INLINE double qw_load(const void *at, int32_t dtype) {
    switch (dtype) {
    case QW_TYPE_FLOAT32: return (double)QW_LOAD_AS(float, at);
    case QW_TYPE_FLOAT64: return QW_LOAD_AS(double, at);
    case QW_TYPE_INT32: return QW_LOAD_AS(int32_t, at);
    case QW_TYPE_INT64: return (double)QW_LOAD_AS(int64_t, at);
    case QW_TYPE_INT8: return QW_LOAD_AS(int8_t, at);
    case QW_TYPE_INT16: return QW_LOAD_AS(int16_t, at);
    case QW_TYPE_UINT8: return QW_LOAD_AS(uint8_t, at);
    case QW_TYPE_UINT16: return QW_LOAD_AS(uint16_t, at);
    case QW_TYPE_UINT32: return QW_LOAD_AS(uint32_t, at);
    case QW_TYPE_UINT64: return (double)QW_LOAD_AS(uint64_t, at);
    default: return qw_half_value(QW_LOAD_AS(uint16_t, at));
    }
}

QW_INLINE double qw_load_item(const void *items, int32_t dtype, int64_t index) {
    return qw_load((const uint8_t *)items + index * qw_type_size(dtype), dtype);
}

/* The type is float32, float64 or int32, and the items are aligned. What int32 cannot hold is 0. */
QW_INLINE void qw_store_item(void *items, int32_t dtype, int64_t index, double value) {
    if (dtype == QW_TYPE_FLOAT32)
        ((float *)items)[index] = (float)value;
    else if (dtype == QW_TYPE_FLOAT64)
        ((double *)items)[index] = value;
    else
        ((int32_t *)items)[index] =
            value >= -2147483648.0 && value < 2147483648.0 ? (int32_t)value : 0;
}

QW_INLINE int64_t qw_load_index(const void *items, bool is_wide, int64_t index) {
    if (is_wide) return QW_LOAD_AS(int64_t, (const uint8_t *)items + 8 * index);
    return QW_LOAD_AS(int32_t, (const uint8_t *)items + 4 * index);
}

/* Rows first to first + count - 1, or, if `list` is not NULL, first + list[0], first + list[1]...
 */
typedef struct qw_row_block {
    int64_t first;
    int32_t count;
    const int64_t *list;
} qw_row_block;

QW_INLINE int64_t qw_block_row(qw_row_block rows, int64_t index) {
    return rows.first + (rows.list ? rows.list[index] : index);
}

/* Up to `count` of the block's rows, from its `start`-th. */
QW_INLINE qw_row_block qw_block_part(qw_row_block rows, int64_t start, int64_t count) {
    rows.count = (int32_t)QW_MIN(count, rows.count - start);
    if (rows.list)
        rows.list += start;
    else
        rows.first += start;
    return rows;
}

/* ---- Dense ---------------------------------------------------------------------------------- */

typedef struct qw_matrix {
    const uint8_t *values;
    int64_t row_stride_bytes;
    int64_t column_stride_bytes;
    int32_t dtype;
} qw_matrix;

QW_INLINE double qw_matrix_value(const qw_matrix *matrix, int64_t row, int32_t column) {
    const int64_t offset = row * matrix->row_stride_bytes + column * matrix->column_stride_bytes;
    return qw_load(matrix->values + offset, matrix->dtype);
}

/* Whether a number can stand in a categorical column, for a category or for a missing value. */
QW_INLINE bool qw_is_code(double value) {
    return value != value || (value >= -1 && value < 2147483648.0 && value == (int32_t)value);
}

/* Later rows may hold any whole number there, since one that is no category counts as missing. A
 * fraction says that the column was scaled, averaged or mistaken. */
QW_INLINE bool qw_is_fraction(double value) {
    return fabs(value) < 2147483648.0 && value != (int32_t)value;
}

/* ---- Sparse --------------------------------------------------------------------------------- */

typedef struct qw_csr {
    const void *offsets;
    const void *indices;
    const void *values;
    int32_t dtype;
    bool has_wide_offsets;
    bool has_wide_indices;
} qw_csr;

/* What a check of a sparse matrix found. A place is QW_NOWHERE if nothing is wrong. */
typedef struct qw_sparse_findings {
    int64_t bad_line;  /* the first whose offsets are out of order or out of range */
    int64_t bad_value; /* the first whose index is out of range */
    int64_t longest;
} qw_sparse_findings;

#define QW_NOWHERE 0x7FFFFFFFFFFFFFFFLL

typedef struct qw_entry {
    int32_t column;
    int32_t order; /* among the row's stored values, so that repeats add up in one order */
    double value;
} qw_entry;

QW_INLINE int64_t qw_csr_start(const qw_csr *csr, int64_t row) {
    return qw_load_index(csr->offsets, csr->has_wide_offsets, row);
}

QW_INLINE int32_t qw_csr_column(const qw_csr *csr, int64_t at) {
    return (int32_t)qw_load_index(csr->indices, csr->has_wide_indices, at);
}

/* For a matrix that is not yet trusted. */
QW_INLINE bool qw_line_is_sound(int64_t start, int64_t end, int64_t n_values) {
    return start >= 0 && end >= start && end <= n_values;
}

QW_INLINE bool qw_index_is_sound(const qw_csr *csr, int64_t at, int64_t n_indices) {
    return (uint64_t)qw_load_index(csr->indices, csr->has_wide_indices, at) < (uint64_t)n_indices;
}

/* Repeats add up as SciPy adds them: float32 in float32. */
QW_INLINE double qw_add_repeat(double sum, double value, int32_t dtype) {
    return dtype == QW_TYPE_FLOAT32 ? (double)((float)sum + (float)value) : sum + value;
}

QW_INLINE bool qw_entry_before(const qw_entry *a, const qw_entry *b) {
    return a->column != b->column ? a->column < b->column : a->order < b->order;
}

/* Shell sort: in place and without recursion, for one thread of either device. */
QW_INLINE void qw_entries_sort(qw_entry *entries, int32_t count) {
    for (int32_t gap = count / 5 + 1;; gap = QW_MAX((int32_t)((int64_t)gap * 4 / 9) | 1, 1)) {
        for (int32_t i = gap; i < count; i++) {
            const qw_entry entry = entries[i];
            int32_t at = i;
            for (; at >= gap && qw_entry_before(&entry, &entries[at - gap]); at -= gap)
                entries[at] = entries[at - gap];
            entries[at] = entry;
        }
        if (gap == 1) return;
    }
}

/* A row's values by ascending column, each column once. `out` has room for all that it stores. */
QW_INLINE int32_t qw_csr_row(const qw_csr *csr, int64_t row, qw_entry *out) {
    const int64_t start = qw_csr_start(csr, row);
    const int32_t count = (int32_t)(qw_csr_start(csr, row + 1) - start);
    bool is_ordered = true;
    for (int32_t i = 0, last = -1; i < count; last = out[i++].column) {
        out[i].column = qw_csr_column(csr, start + i);
        out[i].order = i;
        out[i].value = qw_load_item(csr->values, csr->dtype, start + i);
        is_ordered &= out[i].column > last;
    }
    if (is_ordered) return count;
    qw_entries_sort(out, count);
    int32_t last = 0;
    for (int32_t i = 1; i < count; i++) {
        if (out[i].column == out[last].column)
            out[last].value = qw_add_repeat(out[last].value, out[i].value, csr->dtype);
        else
            out[++last] = out[i];
    }
    return last + 1;
}

#endif
