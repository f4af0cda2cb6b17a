/* Giving features their columns and cells.
 *
 * A group is what gets columns together: a plain or spread feature, or a bundle. Groups go in order
 * of falling size, so that a slab's histogram can be sized to its columns. Sizes are compared
 * coarsely, which leaves most neighbours in the input as neighbours here. Cells follow the columns,
 * and the sparse features' come last. Large groups may be followed by a few unused cells. */
#include "base/memory.h"
#include "binning/binning.h"

enum { N_SIZE_CLASSES = 11, FIRST_PADDED_CLASS = 6, LINE_CELLS = 4 };

typedef struct group {
    int32_t n_codes; /* of its widest column; 0 if no group starts at this input column */
    int32_t n_columns;
    int32_t n_cells;
    int32_t column;
    int32_t first_cell;
} group;

static int32_t size_class(int32_t n_codes) {
    if (n_codes > 32) return 3 + (n_codes - 1) / 32;
    return (n_codes > 4) + (n_codes > 8) + (n_codes > 16);
}

static int32_t group_of(const qw_binning *binning, int32_t input) {
    const qw_input_bins *bins = &binning->inputs[input];
    return bins->storage == QW_STORAGE_BUNDLED ? bins->bundle : input;
}

/* Numbers the features and sizes the groups. Cells are counted from the start of the group. */
static void describe_features(qw_binning *binning, group *groups) {
    for (int32_t i = 0, next = 0; i < binning->n_inputs; i++) {
        qw_input_bins *input = &binning->inputs[i];
        input->feature = input->n_bins ? next++ : -1;
        if (!input->n_bins) continue;
        group *own = &groups[group_of(binning, i)];
        const bool has_blank =
            input->storage == QW_STORAGE_SPREAD || input->storage == QW_STORAGE_BUNDLED;
        qw_feature *feature = &binning->features[input->feature];
        *feature = (qw_feature){.input_column = i,
                                .n_bins = input->n_bins,
                                .first_cell = own->n_cells,
                                .zero_bin = input->zero_bin,
                                .frequent_bin = input->frequent_bin,
                                .absent_bin = input->absent_bin,
                                .first_code = (uint8_t)(own->n_cells + has_blank),
                                .storage = input->storage,
                                .missing = input->missing,
                                .is_categorical = input->is_categorical};
        own->n_cells += input->n_bins;
        own->n_columns = qw_feature_n_columns(feature);
        own->n_codes = own->n_columns ? QW_MIN(own->n_cells + has_blank, QW_MAX_CODES) : 0;
        own->column = -1;
    }
}

/* A GPU writes whole lines of 64 bytes much faster than parts of them. With an odd number of lines,
 * a CPU does not find the same bin of every column in the same set of its cache. */
static int32_t padded(int32_t n_cells) {
    return (int32_t)(qw_divide_up(n_cells, LINE_CELLS) | 1) * LINE_CELLS;
}

static void place_groups(qw_binning *binning, group *groups, bool pads) {
    for (int32_t size = N_SIZE_CLASSES - 1; size >= -1; size--) {
        for (group *own = groups; own < groups + binning->n_inputs; own++) {
            if (!own->n_cells || (own->n_codes ? size_class(own->n_codes) : -1) != size) continue;
            if (own->n_columns) own->column = binning->n_columns;
            own->first_cell = binning->n_cells;
            binning->n_columns += own->n_columns;
            binning->n_cells +=
                pads && size >= FIRST_PADDED_CLASS ? padded(own->n_cells) : own->n_cells;
        }
    }
    binning->n_columns =
        (int32_t)qw_divide_up(binning->n_columns, QW_NARROW_SLAB_COLUMNS) * QW_NARROW_SLAB_COLUMNS;
}

static void describe_columns(qw_binning *binning, const group *groups) {
    for (qw_feature *feature = binning->features; feature < binning->features + binning->n_features;
         feature++) {
        const group *own = &groups[group_of(binning, feature->input_column)];
        const int16_t blank = (int16_t)(feature->storage != QW_STORAGE_PLAIN);
        feature->column = own->column;
        feature->first_cell += own->first_cell;
        for (int32_t part = 0; part < own->n_columns; part++) {
            const int32_t skipped = part * QW_SPREAD_BINS;
            binning->columns[own->column + part] =
                (qw_code_range){own->first_cell + skipped - blank, blank,
                                (int16_t)QW_MIN(own->n_cells - skipped + blank, QW_MAX_CODES)};
        }
    }
}

qw_status qw_binning_arrange(qw_binning *binning, qw_error *err) {
    qw_status status = QW_OK;
    int64_t n_cells = 0;
    bool may_spill = false; /* into the sparse store, which files hold as cells without gaps */
    for (int32_t i = 0; i < binning->n_inputs; i++) {
        const qw_input_bins *input = &binning->inputs[i];
        binning->n_features += input->n_bins > 0;
        n_cells += input->n_bins;
        may_spill |= input->storage == QW_STORAGE_SPARSE || input->storage == QW_STORAGE_BUNDLED;
    }
    if (n_cells > INT32_MAX - QW_MAX_CODES)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "The features have over 2^31 bins in all; lower max_bin");
    group *groups = NULL;
    QW_TRY(QW_CALLOC(&groups, binning->n_inputs, err));
    QW_TRY(QW_CALLOC(&binning->features, binning->n_features, err));
    describe_features(binning, groups);
    const bool has_numbers_to_spare = n_cells < INT32_MAX / 4; /* even for two planes */
    place_groups(binning, groups, !may_spill && has_numbers_to_spare);
    QW_TRY(QW_CALLOC(&binning->columns, binning->n_columns, err));
    describe_columns(binning, groups);
done:
    qw_free(groups);
    return status;
}
