/* From values to bins, and from bins to the codes and sparse cells of math/layout.h. */
#ifndef QW_MATH_ENCODE_H
#define QW_MATH_ENCODE_H

#include "math/layout.h"
#include "math/values.h"

/* All that is needed to store a value of one input column, in half a cache line.
 *
 * Thresholds cut the numbers into intervals, each closed above. A numerical column's intervals are
 * its bins. A categorical column has one for each category and one for each gap between them, so
 * its size follows the categories that occur and not the largest. */
typedef struct qw_coder {
    uint32_t first_threshold;
    int32_t n_thresholds; /* the last is infinite; none for an unused column */
    int32_t nan_bin;
    int32_t absent_bin;
    int32_t first_cell;
    int32_t column;
    int32_t feature;
    uint8_t first_code;
    uint8_t storage;
    uint8_t n_columns;
    bool is_categorical;
} qw_coder;

/* A binning, prepared for encoding. The pointers are into the memory of one back end. A loose
 * feature is one that is bundled or sparse. */
typedef struct qw_code_book {
    const double *thresholds;
    const qw_coder *coders;        /* for each input column */
    const int32_t *interval_bins;  /* beside the thresholds of categorical columns */
    const int32_t *feature_inputs; /* for each feature: its input column */
    const int32_t *column_inputs;  /* for each column: the same, or -1 for a bundle or padding */
    const int32_t *loose;          /* input columns of the loose features, in the order of cells */
    const int32_t *eager;          /* ascending, those of them that must store a value of 0 */
    const uint8_t *zero_codes;     /* the plain and spread codes of a row of zeros */
    int32_t n_features;
    int32_t n_columns;
    int32_t n_loose;
    int32_t n_eager;
} qw_code_book;

/* Where encoded rows go: item i becomes row first_row + i of arrays that hold n_rows. */
typedef struct qw_code_target {
    uint8_t *codes;
    float *raw_values; /* or NULL */
    int64_t n_rows;
    int64_t first_row;
} qw_code_target;

/* The first threshold that is not below the value, without a branch that depends on it. */
QW_INLINE int32_t qw_find_interval(const double *thresholds, int32_t count, double value) {
    int32_t at = 0;
    for (; count > 1; count -= count / 2)
        at += thresholds[at + count / 2 - 1] < value ? count / 2 : 0;
    return at;
}

QW_INLINE int32_t qw_interval_bin(const qw_code_book *book, const qw_coder *coder, int32_t interval,
                                  double value) {
    if (coder->is_categorical)
        interval = book->interval_bins[coder->first_threshold + (uint32_t)interval];
    return value != value ? coder->nan_bin : interval;
}

QW_INLINE int32_t qw_value_interval(const qw_code_book *book, const qw_coder *coder, double value) {
    return qw_find_interval(book->thresholds + coder->first_threshold, coder->n_thresholds, value);
}

QW_INLINE int32_t qw_value_bin(const qw_code_book *book, const qw_coder *coder, double value) {
    return qw_interval_bin(book, coder, qw_value_interval(book, coder, value), value);
}

/* What a plain or spread feature's bin puts in one of its columns. */
QW_INLINE uint8_t qw_bin_code(const qw_coder *coder, int32_t column, int32_t bin) {
    if (coder->storage == QW_STORAGE_PLAIN) return (uint8_t)bin;
    bin -= (column - coder->column) * QW_SPREAD_BINS;
    return (uint8_t)(bin >= 0 && bin < QW_SPREAD_BINS ? bin + 1 : 0);
}

QW_INLINE uint8_t *qw_target_code(const qw_code_book *book, const qw_code_target *target,
                                  int32_t column, int64_t item) {
    return target->codes +
           qw_code_offset(target->n_rows, book->n_columns, column, target->first_row + item);
}

QW_INLINE float *qw_target_raw(const qw_code_target *target, int32_t feature, int64_t item) {
    return target->raw_values + feature * target->n_rows + target->first_row + item;
}

/* With one zero and one NaN, so that the bytes do not depend on the device or the kind of input. */
QW_INLINE float qw_raw_value(double value) {
    return value != value ? (float)QW_NAN : (float)value + 0.0F;
}

/* Offers a loose feature's bin to its bundle, whose first taker keeps the byte. Returns whether the
 * bin must go to the sparse store, and says the same if asked again. */
QW_INLINE bool qw_bin_spills(const qw_code_book *book, const qw_code_target *target,
                             const qw_coder *coder, int32_t bin, int64_t item) {
    if (bin == coder->absent_bin) return false;
    if (coder->storage == QW_STORAGE_SPARSE) return true;
    uint8_t *code = qw_target_code(book, target, coder->column, item);
    if (*code == 0) *code = (uint8_t)(coder->first_code + bin);
    return *code != coder->first_code + bin;
}

/* ---- Sparse rows ---------------------------------------------------------------------------- */

/* Each holds QW_NARROW_SLAB_COLUMNS codes, and is stored at once. */
typedef struct QW_ALIGNED(16) qw_code_group {
    uint32_t words[4];
} qw_code_group;

QW_INLINE void qw_store_codes(uint8_t *to, qw_code_group codes) {
#if defined(__CUDACC__)
    *(qw_code_group *)to = codes;
#else
    memcpy(to, &codes, sizeof codes);
#endif
}

QW_INLINE void qw_clear_row(const qw_code_book *book, const qw_code_target *target, int64_t item) {
    for (int32_t column = 0; column < book->n_columns; column += QW_NARROW_SLAB_COLUMNS)
        qw_store_codes(qw_target_code(book, target, column, item),
                       QW_LOAD_AS(qw_code_group, book->zero_codes + column));
    for (int32_t feature = 0; target->raw_values && feature < book->n_features; feature++)
        *qw_target_raw(target, feature, item) = 0;
}

/* Stores an entry, and returns the cell that it adds to the sparse store, or -1. */
QW_INLINE int32_t qw_store_entry(const qw_code_book *book, const qw_code_target *target,
                                 qw_entry entry, int64_t item) {
    const qw_coder *coder = &book->coders[entry.column];
    if (coder->n_thresholds == 0) return -1;
    if (target->raw_values)
        *qw_target_raw(target, coder->feature, item) = qw_raw_value(entry.value);
    const int32_t bin = qw_interval_bin(book, coder, entry.order, entry.value);
    if (coder->absent_bin >= 0)
        return qw_bin_spills(book, target, coder, bin, item) ? coder->first_cell + bin : -1;
    for (int32_t column = coder->column; column < coder->column + coder->n_columns; column++)
        *qw_target_code(book, target, column, item) = qw_bin_code(coder, column, bin);
    return -1;
}

/* Encodes a row whose `count` entries start at scratch[n_eager]. They are as qw_csr_row() gives
 * them, but with each value's interval as its `order`. Returns how many sparse cells the row has,
 * and leaves them as the columns of the first entries. */
QW_INLINE int32_t qw_encode_entries(const qw_code_book *book, const qw_code_target *target,
                                    qw_entry *scratch, int32_t count, int64_t item) {
    const qw_entry *next = scratch + book->n_eager;
    const qw_entry *end = next + count;
    int32_t n_cells = 0;
    bool is_ordered = true;
    qw_clear_row(book, target, item);
    for (int32_t eager = 0; next < end || eager < book->n_eager;) {
        qw_entry entry = {eager < book->n_eager ? book->eager[eager] : 0x7FFFFFFF, 0, 0};
        if (next == end || entry.column <= next->column) eager++;
        if (next < end && next->column <= entry.column)
            entry = *next++;
        else
            entry.order = qw_value_interval(book, &book->coders[entry.column], 0);
        const int32_t cell = qw_store_entry(book, target, entry, item);
        if (cell < 0) continue;
        is_ordered &= n_cells == 0 || scratch[n_cells - 1].column < cell;
        scratch[n_cells++].column = cell;
    }
    if (!is_ordered) qw_entries_sort(scratch, n_cells);
    return n_cells;
}

#endif
