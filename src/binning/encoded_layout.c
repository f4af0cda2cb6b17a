/* The columns and cells of an encoded binning, and how they follow from the Dataset's.
 *
 * Features that stay keep their storage, so their codes are copied. The exception is a bundle that
 * loses a member: the others get plain columns. */
#include "base/memory.h"
#include "binning/encoding.h"

enum { BROKEN_BUNDLE = -2, NEW_BUNDLE = -1 };

/* For each input column, the first new feature of the bundle that it heads, once that is known. */
static void mark_bundles(const qw_level_encoding *encoding, int32_t *bundles) {
    const qw_binning *plain = encoding->plain;
    for (int32_t i = 0; i < plain->n_inputs; i++) bundles[i] = NEW_BUNDLE;
    for (int32_t i = 0; i < plain->n_inputs && !encoding->keeps_raw; i++)
        if (encoding->columns[i].is_encoded && plain->inputs[i].storage == QW_STORAGE_BUNDLED)
            bundles[plain->inputs[i].bundle] = BROKEN_BUNDLE;
}

/* A feature as an input of its own, without bounds, which is how features are arranged. */
static qw_input_bins as_input(const qw_level_encoding *encoding, int32_t feature,
                              int32_t *bundles) {
    const qw_binning *plain = encoding->plain;
    const qw_feature_source source = encoding->features[feature];
    if (source.table >= 0) return (qw_input_bins){.n_bins = source.n_bins, .absent_bin = -1};
    qw_input_bins input = plain->inputs[plain->features[source.feature].input_column];
    input.bounds = NULL;
    if (input.storage != QW_STORAGE_BUNDLED) return input;
    if (bundles[input.bundle] == NEW_BUNDLE) bundles[input.bundle] = feature;
    input.bundle = bundles[input.bundle];
    if (input.bundle != BROKEN_BUNDLE) return input;
    input.storage = QW_STORAGE_PLAIN;
    input.absent_bin = -1;
    return input;
}

/* Gives the arranged features their true input columns. */
static qw_status restore_inputs(qw_binning *binning, const qw_level_encoding *encoding,
                                qw_error *err) {
    const qw_binning *plain = encoding->plain;
    qw_free(binning->inputs);
    binning->inputs = NULL;
    binning->n_inputs = 0;
    QW_CHECK(QW_CALLOC(&binning->inputs, plain->n_inputs, err));
    for (int32_t i = 0; i < plain->n_inputs; binning->n_inputs = ++i) {
        QW_CHECK(qw_input_copy(&binning->inputs[i], &plain->inputs[i], err));
        binning->inputs[i].feature = -1;
    }
    for (int32_t i = 0; i < binning->n_features; i++) {
        const int32_t column = plain->features[encoding->features[i].feature].input_column;
        binning->features[i].input_column = column;
        if (encoding->features[i].table < 0) binning->inputs[column].feature = i;
    }
    return QW_OK;
}

static qw_status count_levels(const qw_binning *binning, qw_level_encoding *encoding,
                              qw_error *err) {
    QW_CHECK(QW_CALLOC(&encoding->n_below, binning->n_cells, err));
    for (int32_t i = 0; i < binning->n_features; i++) {
        const qw_feature *feature = &binning->features[i];
        const qw_encoded_column *column = &encoding->columns[feature->input_column];
        const int64_t table = encoding->features[i].table;
        int32_t *counts = encoding->n_below + feature->first_cell;
        if (table < 0) continue;
        for (int32_t level = 0; level < column->n_levels; level++)
            counts[encoding->tables[table + column->levels[level].bin]]++;
        for (int32_t bin = 1; bin < feature->n_bins; bin++) counts[bin] += counts[bin - 1];
    }
    return QW_OK;
}

qw_status qw_encoding_arrange(qw_level_encoding *encoding, qw_binning **out, qw_error *err) {
    qw_status status = QW_OK;
    qw_binning *binning = NULL;
    int32_t *bundles = NULL;
    QW_TRY(QW_MALLOC(&bundles, encoding->plain->n_inputs, err));
    QW_TRY(qw_binning_create(encoding->n_features, &binning, err));
    mark_bundles(encoding, bundles);
    for (int32_t i = 0; i < encoding->n_features; i++)
        binning->inputs[i] = as_input(encoding, i, bundles);
    QW_TRY(qw_binning_arrange(binning, err));
    QW_TRY(restore_inputs(binning, encoding, err));
    QW_TRY(count_levels(binning, encoding, err));
    binning->encoding = encoding;
    *out = qw_binning_retain(binning);
done:
    qw_binning_free(binning);
    qw_free(bundles);
    return status;
}

/* The Dataset's feature, if this one is stored as that was; otherwise NULL. */
static const qw_feature *copied_from(const qw_binning *binning, int32_t feature) {
    const qw_feature_source source = binning->encoding->features[feature];
    const qw_feature *old = &binning->encoding->plain->features[source.feature];
    return source.table < 0 && old->storage == binning->features[feature].storage ? old : NULL;
}

void qw_encoding_map_columns(const qw_binning *binning, qw_column_source *out) {
    for (int32_t i = 0; i < binning->n_columns; i++) out[i] = (qw_column_source){-1, -1, -1, false};
    for (int32_t i = 0; i < binning->n_features; i++) {
        const qw_feature *feature = &binning->features[i];
        const qw_feature *old = copied_from(binning, i);
        const qw_feature_source source = binning->encoding->features[i];
        for (int32_t part = 0; part < qw_feature_n_columns(feature); part++)
            out[feature->column + part] = (qw_column_source){
                old ? old->column + part : -1, source.feature, source.table, source.has_folds};
    }
}

void qw_encoding_map_cells(const qw_binning *binning, int32_t *out) {
    for (int32_t i = 0; i < binning->encoding->plain->n_cells; i++) out[i] = -1;
    for (int32_t i = 0; i < binning->n_features; i++) {
        const qw_feature *old = copied_from(binning, i);
        for (int32_t bin = 0; old && bin < old->n_bins; bin++)
            out[old->first_cell + bin] = binning->features[i].first_cell + bin;
    }
}
