/* A binning: how each input column's values become bins, and where those are stored. It never
 * changes once made, and Datasets with the same bins share one.
 *
 * The files of this folder, in the order of their work:
 *
 *   forced      the bounds that the user requires
 *   find_bins   every column's bins, from a sample
 *   categories  the bins of a categorical column
 *   arrange.c   each feature's columns, and its cells in a histogram
 *   binning     the result
 *   code_book   its tables in a back end's memory, for encoding rows
 *   encoding    a run's own binning, with numbers for category columns; level_values has those
 *               numbers, and encoded_layout.c their columns
 */
#ifndef QW_BINNING_BINNING_H
#define QW_BINNING_BINNING_H

#include <stdatomic.h>

#include "base/error.h"
#include "math/layout.h"

typedef struct qw_input_bins {
    int32_t n_bins; /* 0 for a column that training does not use */
    bool is_categorical;
    uint8_t missing; /* a qw_missing */
    int32_t zero_bin;
    int32_t frequent_bin;
    double least; /* of the sample's values, as a model's feature_infos give them */
    double greatest;

    /* The least `min_data_in_leaf` under which `feature_pre_filter` leaves the column out, or 0 if
     * that does not depend on the leaf size. */
    int64_t too_large_leaf;

    /* Each bin's upper bound, NaN for the NaN bin; or its category, -1 for bin 0. */
    double *bounds;

    /* The layout follows from these. */
    uint8_t storage;    /* a qw_storage */
    int32_t absent_bin; /* -1 unless bundled or sparse */
    int32_t bundle;     /* if bundled: the input column of the bundle's first feature */

    int32_t feature; /* set by qw_binning_arrange(); -1 if unused */
} qw_input_bins;

typedef struct qw_binning {
    atomic_int n_references;
    int32_t n_inputs;
    qw_input_bins *inputs;

    /* Set by qw_binning_arrange(), as math/layout.h describes them. */
    int32_t n_features;
    int32_t n_columns;
    int32_t n_cells;
    qw_feature *features;
    qw_code_range *columns;

    struct qw_level_encoding *encoding; /* binning/encoding.h; NULL in a Dataset's */
} qw_binning;

static inline bool qw_input_is_too_rare(const qw_input_bins *input, int32_t min_data_in_leaf) {
    return input->too_large_leaf > 0 && min_data_in_leaf >= input->too_large_leaf;
}

static inline bool qw_feature_is_too_rare(const qw_binning *binning, int32_t feature,
                                          int32_t min_data_in_leaf) {
    const qw_input_bins *input = &binning->inputs[binning->features[feature].input_column];
    return qw_input_is_too_rare(input, min_data_in_leaf);
}

/* With every input column unused. */
qw_status qw_binning_create(int32_t n_inputs, qw_binning **out, qw_error *err);
qw_binning *qw_binning_retain(qw_binning *binning);
void qw_binning_free(qw_binning *binning);

/* Sets an unused input column to a copy of another. */
qw_status qw_input_copy(qw_input_bins *to, const qw_input_bins *from, qw_error *err);

/* Numbers the features, and gives them their columns and cells. */
qw_status qw_binning_arrange(qw_binning *binning, qw_error *err);

/* The feature of each cell, or 0 for an unused one, in an array that is the caller's. */
qw_status qw_binning_cell_features(const qw_binning *binning, int32_t **out, qw_error *err);

/* Whether rows binned by one can stand for rows binned by the other. */
bool qw_binning_equal(const qw_binning *a, const qw_binning *b);

/* The bin of a value or a threshold, NaN included, in a column that is used. For a few of them:
 * rows are binned through binning/code_book.h. */
int32_t qw_input_bin(const qw_input_bins *input, double value);

#endif
