/* The one binned form of a Dataset, as both devices read it.
 *
 * A feature is an input column that training uses; features are numbered in the order of the
 * input. Each (feature, bin) pair is a cell of the histogram, and a feature's cells are
 * consecutive. A row's cells are stored in two places:
 *
 *   Columns hold one byte, a code, for each row, and code c of a column is the cell
 *   first_cell + c. Columns lie side by side in row-major slabs, so that a row of a slab is one
 *   memory sector.
 *     plain    one feature of up to 256 bins; the code is the bin
 *     spread   255 bins of a larger feature; code 0 says that the bin is in another column
 *     bundle   several features that are rarely set together; code 0 says that none is
 *
 *   The sparse store lists each row's other cells in ascending order: those of features that have
 *   no column, and those that found their bundle's byte taken.
 *
 * A bundled or sparse feature never stores its `absent_bin`. That cell's sums are the node's
 * totals less the feature's other cells, which is exact because sums are integers. */
#ifndef QW_MATH_LAYOUT_H
#define QW_MATH_LAYOUT_H

#include "math/portable.h"

enum {
    QW_SLAB_COLUMNS = 32,
    QW_NARROW_SLAB_COLUMNS = 16, /* the last slab, if this is enough for it */
    QW_MAX_CODES = 256,
    QW_SPREAD_BINS = QW_MAX_CODES - 1,
};

/* The values are those of LightGBM's model format. */
typedef enum qw_missing { QW_MISSING_NONE = 0, QW_MISSING_ZERO = 1, QW_MISSING_NAN = 2 } qw_missing;

typedef enum qw_storage {
    QW_STORAGE_PLAIN,
    QW_STORAGE_SPREAD,
    QW_STORAGE_BUNDLED,
    QW_STORAGE_SPARSE,
} qw_storage;

typedef struct qw_feature {
    int32_t input_column;
    int32_t n_bins;
    int32_t first_cell;
    int32_t zero_bin;
    int32_t frequent_bin; /* LightGBM's most frequent bin, which its counting rules mention */
    int32_t absent_bin;   /* -1 for plain and spread features */
    int32_t column;       /* the first, if spread; -1 if sparse */
    uint8_t first_code;   /* of bin 0 */
    uint8_t storage;      /* a qw_storage */
    uint8_t missing;      /* a qw_missing */
    bool is_categorical;
} qw_feature;

/* Codes from first_code to n_codes - 1 are cells. Padding has no codes and holds zeros. */
typedef struct qw_code_range {
    int32_t first_cell; /* of code 0, so it can be -1 */
    int16_t first_code; /* 0 for a plain column, otherwise 1 */
    int16_t n_codes;
} qw_code_range;

/* Some rows of a Dataset. The pointers are into the memory of one back end. */
typedef struct qw_bins {
    int64_t n_rows;
    int32_t n_features;
    int32_t n_columns; /* with padding: a multiple of QW_NARROW_SLAB_COLUMNS, possibly 0 */
    int32_t n_cells;
    const qw_feature *features;
    const qw_code_range *columns;
    const uint8_t *codes;          /* slab after slab; aligned to 32 bytes */
    const int64_t *sparse_offsets; /* n_rows + 1, or NULL when the sparse store is empty */
    const int32_t *sparse_cells;
} qw_bins;

QW_INLINE int32_t qw_slab_count(int32_t n_columns) {
    return (n_columns + QW_SLAB_COLUMNS - 1) / QW_SLAB_COLUMNS;
}

QW_INLINE int32_t qw_slab_width(int32_t n_columns, int32_t slab) {
    return QW_MIN(n_columns - slab * QW_SLAB_COLUMNS, QW_SLAB_COLUMNS);
}

QW_INLINE int64_t qw_code_offset(int64_t n_rows, int32_t n_columns, int32_t column, int64_t row) {
    const int32_t slab = column / QW_SLAB_COLUMNS;
    return slab * n_rows * QW_SLAB_COLUMNS + row * qw_slab_width(n_columns, slab) +
           column % QW_SLAB_COLUMNS;
}

QW_INLINE int32_t qw_code(const qw_bins *bins, int32_t column, int64_t row) {
    return bins->codes[qw_code_offset(bins->n_rows, bins->n_columns, column, row)];
}

/* How many columns hold codes of the feature. */
QW_INLINE int32_t qw_feature_n_columns(const qw_feature *feature) {
    if (feature->storage == QW_STORAGE_SPREAD)
        return (feature->n_bins + QW_SPREAD_BINS - 1) / QW_SPREAD_BINS;
    return feature->storage != QW_STORAGE_SPARSE;
}

QW_INLINE int32_t qw_sparse_bin(const qw_bins *bins, const qw_feature *feature, int64_t row) {
    if (!bins->sparse_offsets) return feature->absent_bin;
    const int64_t end = bins->sparse_offsets[row + 1];
    int64_t low = bins->sparse_offsets[row];
    for (int64_t high = end; low < high;) {
        const int64_t middle = (low + high) / 2;
        if (bins->sparse_cells[middle] < feature->first_cell)
            low = middle + 1;
        else
            high = middle;
    }
    const int32_t bin = low < end ? bins->sparse_cells[low] - feature->first_cell : feature->n_bins;
    return bin < feature->n_bins ? bin : feature->absent_bin;
}

/* A row's bin, however the feature is stored. */
QW_INLINE int32_t qw_row_bin(const qw_bins *bins, const qw_feature *feature, int64_t row) {
    if (feature->storage == QW_STORAGE_PLAIN) return qw_code(bins, feature->column, row);
    if (feature->storage == QW_STORAGE_SPREAD) {
        for (int32_t part = 0;; part++) {
            const int32_t code = qw_code(bins, feature->column + part, row);
            if (code) return part * QW_SPREAD_BINS + code - 1;
        }
    }
    if (feature->storage == QW_STORAGE_BUNDLED) {
        const int32_t code = qw_code(bins, feature->column, row);
        const int32_t bin = code - feature->first_code;
        if (code == 0) return feature->absent_bin;
        if (bin >= 0 && bin < feature->n_bins) return bin;
    }
    return qw_sparse_bin(bins, feature, row);
}

/* The bin whose rows follow a numerical split's default direction, or -1. */
QW_INLINE int32_t qw_missing_bin(const qw_feature *feature) {
    if (feature->missing == QW_MISSING_NAN) return feature->n_bins - 1;
    return feature->missing == QW_MISSING_ZERO ? feature->zero_bin : -1;
}

/* A split in terms of bins. */
typedef struct qw_rule {
    int32_t feature;
    int32_t threshold; /* numerical: bins up to this one go left. Categorical: the first word of
                          its set, which has a bit for each bin that goes left */
    bool default_left;
} qw_rule;

QW_INLINE int32_t qw_set_words(const qw_feature *feature) {
    return feature->is_categorical ? (feature->n_bins + 31) / 32 : 0;
}

QW_INLINE bool qw_number_goes_left(const qw_rule *rule, int32_t missing_bin, int32_t bin) {
    return bin == missing_bin ? rule->default_left : bin <= rule->threshold;
}

QW_INLINE bool qw_goes_left(const qw_rule *rule, const qw_feature *feature, const uint32_t *sets,
                            int32_t bin) {
    if (feature->is_categorical) return qw_bit(sets + rule->threshold, bin);
    return qw_number_goes_left(rule, qw_missing_bin(feature), bin);
}

#endif
