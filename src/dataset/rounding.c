#include "dataset/rounding.h"

#include "backend/steps.h"
#include "base/memory.h"
#include "math/bits.h"
#include "steps/input.h"

/* Labels are blurred if one moves by this share of their range, as 100,000.001 does among others
 * like it; or if this share of them move by 1 or more, as timestamps do whatever their range. */
#define NOTABLE_ERROR 1e-4
#define NOTABLE_SHARE 0.05

static qw_convert_args column_of(const qw_array *labels, const qw_field_values *to, int64_t first) {
    const int32_t dtype = (int32_t)labels->dtype;
    return (qw_convert_args){
        (const char *)labels->data + first * qw_type_size(dtype),
        (char *)qw_field_values_data(to) + first * qw_type_size((int32_t)to->dtype), dtype};
}

qw_status qw_labels_round(const qw_array *labels, int64_t n_rows, qw_backend *backend,
                          qw_field_values **out, qw_error *err) {
    QW_CHECK(qw_field_values_create(QW_FLOAT32, labels->length, backend->gpu, out, err));
    qw_field_values *rounded = *out;
    QW_CHECK(QW_CALLOC(&rounded->roundings, labels->length / n_rows, err));
    rounded->n_columns = (int32_t)(labels->length / n_rows);
    bool is_exact = true;
    for (int32_t k = 0; k < rounded->n_columns; k++) {
        const qw_convert_args args = column_of(labels, rounded, k * n_rows);
        uint64_t keys[3];
        QW_CHECK(qw_steps_max(backend, QW_STEP(qw_round_label, &args, n_rows), keys, err));
        rounded->roundings[k] =
            (qw_rounding){.least = keys[0] ? -qw_key_value(keys[0]) : QW_INFINITY,
                          .greatest = keys[1] ? qw_key_value(keys[1]) : -QW_INFINITY,
                          .worst_error = qw_bits_double(keys[2]),
                          .n_labels = n_rows};
        is_exact &= keys[2] == 0;
    }
    if (is_exact) return QW_OK;
    QW_CHECK(
        qw_field_values_create(QW_FLOAT64, labels->length, backend->gpu, &rounded->precise, err));
    for (int32_t k = 0; k < rounded->n_columns; k++) {
        const qw_convert_args args = column_of(labels, rounded->precise, k * n_rows);
        QW_CHECK(qw_steps_total(backend, QW_STEP(qw_widen_label, &args, n_rows),
                                &rounded->roundings[k].n_moved, 1, err));
    }
    return QW_OK;
}

bool qw_labels_are_blurred(const qw_field_values *labels) {
    for (int32_t k = 0; k < labels->n_columns; k++)
        if (qw_rounding_blurs(labels->roundings[k])) return true;
    return false;
}

qw_rounding qw_rounding_merge(qw_rounding a, qw_rounding b) {
    return (qw_rounding){QW_MIN(a.least, b.least), QW_MAX(a.greatest, b.greatest),
                         QW_MAX(a.worst_error, b.worst_error), a.n_moved + b.n_moved,
                         a.n_labels + b.n_labels};
}

bool qw_rounding_blurs(qw_rounding rounding) {
    const double range = rounding.greatest - rounding.least;
    return (range > 0 && rounding.worst_error > NOTABLE_ERROR * range) ||
           (double)rounding.n_moved > NOTABLE_SHARE * (double)rounding.n_labels;
}
