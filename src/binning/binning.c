#include "binning/binning.h"

#include "base/memory.h"
#include "binning/encoding.h"
#include "math/encode.h"

qw_status qw_binning_create(int32_t n_inputs, qw_binning **out, qw_error *err) {
    qw_binning *binning = NULL;
    *out = NULL;
    QW_CHECK(QW_CALLOC(&binning, 1, err));
    const qw_status status = QW_CALLOC(&binning->inputs, n_inputs, err);
    if (status != QW_OK) {
        qw_free(binning);
        return status;
    }
    binning->n_references = 1;
    binning->n_inputs = n_inputs;
    *out = binning;
    return QW_OK;
}

qw_binning *qw_binning_retain(qw_binning *binning) {
    binning->n_references++;
    return binning;
}

void qw_binning_free(qw_binning *binning) {
    if (!binning || --binning->n_references > 0) return;
    for (int32_t i = 0; i < binning->n_inputs; i++) qw_free(binning->inputs[i].bounds);
    qw_encoding_free(binning->encoding);
    qw_free(binning->inputs);
    qw_free(binning->features);
    qw_free(binning->columns);
    qw_free(binning);
}

qw_status qw_input_copy(qw_input_bins *to, const qw_input_bins *from, qw_error *err) {
    *to = *from;
    return from->n_bins ? QW_DUPLICATE(&to->bounds, from->bounds, from->n_bins, err) : QW_OK;
}

qw_status qw_binning_cell_features(const qw_binning *binning, int32_t **out, qw_error *err) {
    QW_CHECK(QW_CALLOC(out, binning->n_cells, err));
    for (int32_t i = 0; i < binning->n_features; i++)
        for (int32_t bin = 0; bin < binning->features[i].n_bins; bin++)
            (*out)[binning->features[i].first_cell + bin] = i;
    return QW_OK;
}

static bool is_same_input(const qw_input_bins *a, const qw_input_bins *b) {
    if (a->n_bins != b->n_bins) return false;
    if (a->n_bins == 0) return true;
    return a->is_categorical == b->is_categorical && a->missing == b->missing &&
           a->storage == b->storage && a->absent_bin == b->absent_bin &&
           (a->storage != QW_STORAGE_BUNDLED || a->bundle == b->bundle) &&
           memcmp(a->bounds, b->bounds, (size_t)a->n_bins * sizeof *a->bounds) == 0;
}

bool qw_binning_equal(const qw_binning *a, const qw_binning *b) {
    if (a == b) return true;
    if (a->n_inputs != b->n_inputs) return false;
    for (int32_t i = 0; i < a->n_inputs; i++)
        if (!is_same_input(&a->inputs[i], &b->inputs[i])) return false;
    return true;
}

int32_t qw_input_bin(const qw_input_bins *input, double value) {
    if (input->is_categorical) {
        for (int32_t bin = 1; bin < input->n_bins; bin++)
            if (input->bounds[bin] == trunc(value)) return bin;
        return 0;
    }
    const bool has_nan_bin = input->missing == QW_MISSING_NAN;
    if (isnan(value)) return has_nan_bin ? input->n_bins - 1 : input->zero_bin;
    return qw_find_interval(input->bounds, input->n_bins - has_nan_bin, value);
}
