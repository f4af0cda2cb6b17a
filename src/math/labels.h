/* Steps that check labels and weights, and sum them up. */
#ifndef QW_MATH_LABELS_H
#define QW_MATH_LABELS_H

#include "math/rows.h"
#include "math/tally.h"

/* The one way in which steps read a label. */
QW_INLINE float qw_label(const float *labels, int64_t row) {
    return labels[row];
}

/* `weights` may be NULL. */
QW_INLINE float qw_weight(const float *weights, int64_t row) {
    return weights ? weights[row] : 1;
}

/* Both bounds are allowed. */
typedef struct qw_value_rule {
    double least;
    double greatest;
    bool is_whole;
} qw_value_rule;

typedef struct qw_offender_args {
    const float *values;
    qw_value_rule rule;
    qw_run_map global_rows;
    int64_t shown_row;
} qw_offender_args;

/* Gives the complement of the first global row that breaks the rule, and the bits of the value in
 * `shown_row` if that does. */
QW_INLINE void qw_find_offender(const qw_offender_args *args, int64_t row, uint64_t *terms) {
    const double value = args->values[row];
    const qw_value_rule rule = args->rule;
    if (value >= rule.least && value <= rule.greatest && (!rule.is_whole || value == floor(value)))
        return;
    const int64_t global_row = qw_global_index(args->global_rows, row);
    terms[0] = ~(uint64_t)global_row;
    if (global_row == args->shown_row) terms[1] = qw_double_bits(value);
}

typedef struct qw_label_args {
    const float *labels;
    const float *weights;
    float *out;
    int32_t n_classes;
    bool ignores_signs; /* of the weights */
} qw_label_args;

QW_INLINE void qw_sum_labels(const qw_label_args *args, int64_t row, double *terms) {
    terms[0] = qw_weight(args->weights, row);
    terms[1] = terms[0] * qw_label(args->labels, row);
}

/* With one class, it is that of the positive labels. A row of no class gets `n_classes`. */
QW_INLINE int32_t qw_label_class(float label, int32_t n_classes) {
    if (n_classes == 1) return label > 0 ? 0 : 1;
    return label > -1 && label < (float)n_classes ? (int32_t)label : n_classes;
}

QW_INLINE void qw_count_classes(const qw_label_args *args, int64_t row, qw_tally tally) {
    qw_tally_count(tally, qw_label_class(qw_label(args->labels, row), args->n_classes));
}

QW_INLINE void qw_weigh_classes(const qw_label_args *args, int64_t row, qw_tally tally) {
    const double weight = args->weights[row];
    qw_tally_add_exact(tally, qw_label_class(qw_label(args->labels, row), args->n_classes),
                       args->ignores_signs ? fabs(weight) : weight);
}

QW_INLINE void qw_root_labels(const qw_label_args *args, int64_t row) {
    const double label = qw_label(args->labels, row);
    const float root = (float)sqrt(fabs(label));
    args->out[row] = label < 0 ? -root : root;
}

QW_INLINE float qw_mape_divisor(float label) {
    return QW_MAX(1, fabsf(label));
}

QW_INLINE void qw_mape_weights(const qw_label_args *args, int64_t row) {
    args->out[row] =
        1 / qw_mape_divisor(qw_label(args->labels, row)) * qw_weight(args->weights, row);
}

QW_INLINE void qw_count_small_labels(const qw_label_args *args, int64_t row, int64_t *terms) {
    terms[0] = fabsf(qw_label(args->labels, row)) < 1;
}

#endif
