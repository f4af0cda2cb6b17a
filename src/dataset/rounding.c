#include "dataset/rounding.h"

#include "backend/steps.h"
#include "math/bits.h"
#include "steps/input.h"

/* Labels are blurred if one moves by this share of their range, as 100,000.001 does among others
 * like it; or if this share of them move by 1 or more, as timestamps do whatever their range. */
#define NOTABLE_ERROR 1e-4
#define NOTABLE_SHARE 0.05

qw_status qw_labels_round(const qw_array *labels, qw_backend *backend, qw_field_values **out,
                          qw_error *err) {
    const int64_t count = labels->length;
    QW_CHECK(qw_field_values_create(QW_FLOAT32, count, backend->gpu, out, err));
    qw_convert_args args = {labels->data, qw_field_values_data(*out), (int32_t)labels->dtype};
    uint64_t keys[3];
    QW_CHECK(qw_steps_max(backend, QW_STEP(qw_round_label, &args, count), keys, err));
    qw_rounding *rounding = &(*out)->rounding;
    *rounding = (qw_rounding){.least = keys[0] ? -qw_key_value(keys[0]) : QW_INFINITY,
                              .greatest = keys[1] ? qw_key_value(keys[1]) : -QW_INFINITY,
                              .worst_error = qw_bits_double(keys[2]),
                              .n_labels = count};
    if (rounding->worst_error == 0) return QW_OK;
    QW_CHECK(qw_field_values_create(QW_FLOAT64, count, backend->gpu, &(*out)->precise, err));
    args.to = qw_field_values_data((*out)->precise);
    return qw_steps_total(backend, QW_STEP(qw_widen_label, &args, count), &rounding->n_moved, 1,
                          err);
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
