#include "binning/code_book.h"

#include "base/memory.h"
#include "base/packed.h"
#include "base/sort.h"
#include "math/bounds.h"

enum { TABLE_ALIGNMENT = 64 };

typedef struct draft {
    const qw_binning *binning;
    size_t n_thresholds;
    size_t n_intervals; /* of categorical columns, whose thresholds come first */
    qw_code_book book;
    size_t size_bytes;
} draft;

/* Points the tables into `block`, which may be NULL to learn its size. */
static void lay_out(draft *self, uint8_t *block) {
    const qw_binning *binning = self->binning;
    qw_code_book *book = &self->book;
    qw_packed packed = {.block = block, .alignment = TABLE_ALIGNMENT};
    QW_PACK(&packed, book->thresholds, self->n_thresholds);
    QW_PACK(&packed, book->coders, binning->n_inputs);
    QW_PACK(&packed, book->interval_bins, self->n_intervals);
    QW_PACK(&packed, book->feature_inputs, binning->n_features);
    QW_PACK(&packed, book->column_inputs, binning->n_columns);
    QW_PACK(&packed, book->loose, binning->n_features);
    QW_PACK(&packed, book->eager, binning->n_features);
    QW_PACK(&packed, book->zero_codes, binning->n_columns);
    self->size_bytes = packed.size_bytes;
}

static double next_below(double value) {
    return -qw_next_above(-value);
}

/* Returns the number of intervals. `keys` has room for twice the bins. */
static int32_t write_categories(const qw_input_bins *input, uint64_t *keys, double *thresholds,
                                int32_t *bins) {
    const int32_t n_categories = input->n_bins - 1;
    for (int32_t bin = 1; bin < input->n_bins; bin++)
        keys[bin - 1] = (uint64_t)input->bounds[bin] << 32 | (uint32_t)bin;
    keys = qw_sort_keys(keys, keys + n_categories, (size_t)n_categories);
    int32_t count = 0;
    for (int32_t i = 0; i < n_categories; i++) {
        /* Values are truncated, so category 0 reaches down to just above -1. */
        const double category = (double)(keys[i] >> 32);
        const double below = category > 0 ? next_below(category) : -1;
        if (count == 0 || thresholds[count - 1] < below) {
            thresholds[count] = below;
            bins[count++] = 0;
        }
        thresholds[count] = next_below(category + 1);
        bins[count++] = (int32_t)(uint32_t)keys[i];
    }
    thresholds[count] = QW_INFINITY;
    bins[count] = 0;
    return count + 1;
}

/* Prediction reads -QW_ZERO itself as zero, so here too it goes above the bound of that value. */
static int32_t write_bounds(const qw_input_bins *input, double *thresholds) {
    const int32_t count = input->n_bins - (input->missing == QW_MISSING_NAN);
    for (int32_t i = 0; i < count; i++)
        thresholds[i] = input->bounds[i] == -QW_ZERO ? next_below(-QW_ZERO) : input->bounds[i];
    return count;
}

static void write_coders(draft *self, uint64_t *keys) {
    const qw_binning *binning = self->binning;
    double *thresholds = (double *)self->book.thresholds;
    size_t next[2] = {self->n_intervals, 0}; /* for numerical and categorical columns */
    for (int32_t i = 0; i < binning->n_features; i++) {
        const qw_feature *feature = &binning->features[i];
        const qw_input_bins *input = &binning->inputs[feature->input_column];
        const size_t first = next[input->is_categorical];
        const int32_t count = input->is_categorical
                                  ? write_categories(input, keys, thresholds + first,
                                                     (int32_t *)self->book.interval_bins + first)
                                  : write_bounds(input, thresholds + first);
        next[input->is_categorical] += (size_t)count;
        ((qw_coder *)self->book.coders)[feature->input_column] =
            (qw_coder){.first_threshold = (uint32_t)first,
                       .n_thresholds = count,
                       .nan_bin = input->is_categorical ? 0 : qw_input_bin(input, QW_NAN),
                       .absent_bin = feature->absent_bin,
                       .first_cell = feature->first_cell,
                       .column = feature->column,
                       .feature = i,
                       .first_code = feature->first_code,
                       .storage = feature->storage,
                       .n_columns = (uint8_t)qw_feature_n_columns(feature),
                       .is_categorical = input->is_categorical};
    }
}

static void write_lists(draft *self, uint64_t *keys) {
    const qw_binning *binning = self->binning;
    qw_code_book *book = &self->book;
    int32_t *column_inputs = (int32_t *)book->column_inputs;
    for (int32_t column = 0; column < binning->n_columns; column++) column_inputs[column] = -1;
    for (int32_t i = 0; i < binning->n_features; i++) {
        const qw_feature *feature = &binning->features[i];
        const int32_t input = feature->input_column;
        const qw_coder *coder = &book->coders[input];
        ((int32_t *)book->feature_inputs)[i] = input;
        if (feature->absent_bin >= 0) {
            keys[book->n_loose++] = (uint64_t)feature->first_cell << 32 | (uint32_t)input;
            if (feature->absent_bin != feature->zero_bin)
                ((int32_t *)book->eager)[book->n_eager++] = input;
            continue;
        }
        for (int32_t column = coder->column; column < coder->column + coder->n_columns; column++) {
            column_inputs[column] = input;
            ((uint8_t *)book->zero_codes)[column] = qw_bin_code(coder, column, feature->zero_bin);
        }
    }
    keys = qw_sort_keys(keys, keys + book->n_loose, (size_t)book->n_loose);
    for (int32_t i = 0; i < book->n_loose; i++)
        ((int32_t *)book->loose)[i] = (int32_t)(uint32_t)keys[i];
}

qw_status qw_code_book_create(const qw_binning *binning, qw_backend *backend, qw_code_book *out,
                              qw_error *err) {
    qw_status status = QW_OK;
    draft self = {.binning = binning,
                  .book = {.n_features = binning->n_features, .n_columns = binning->n_columns}};
    int64_t most_keys = binning->n_features;
    for (int32_t i = 0; i < binning->n_features; i++) {
        const qw_feature *feature = &binning->features[i];
        const size_t n_bins = (size_t)feature->n_bins;
        self.n_thresholds += feature->is_categorical ? 2 * n_bins : n_bins;
        self.n_intervals += feature->is_categorical ? 2 * n_bins : 0;
        most_keys = QW_MAX(most_keys, feature->n_bins);
    }
    uint8_t *block = NULL;
    uint8_t *copy = NULL;
    uint64_t *keys = NULL;
    *out = (qw_code_book){0};
    lay_out(&self, NULL);
    QW_TRY(QW_MALLOC(&keys, 2 * most_keys, err));
    QW_TRY(QW_CALLOC(&block, self.size_bytes, err));
    lay_out(&self, block);
    write_coders(&self, keys);
    write_lists(&self, keys);
    QW_TRY(QW_DEVICE_DUPLICATE(backend, &copy, block, self.size_bytes, err));
    lay_out(&self, copy);
    *out = self.book;
    copy = NULL;
done:
    QW_DEVICE_FREE(backend, copy);
    qw_free(block);
    qw_free(keys);
    return status;
}

void qw_code_book_free(qw_code_book *book, qw_backend *backend) {
    if (book->thresholds) QW_DEVICE_FREE(backend, book->thresholds);
    *book = (qw_code_book){0};
}
