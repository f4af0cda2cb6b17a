/* Steps that check labels and weights, and sum them up. */
#ifndef QW_MATH_LABELS_H
#define QW_MATH_LABELS_H

#include "math/rows.h"
#include "math/tally.h"

/* No label, weight or initial score may be larger in size, since gradients are float32. */
#define QW_GREATEST_FIELD 1e38

/* How steps read a label that is a class, a grade or a probability. */
QW_INLINE float qw_label(const float *labels, int64_t row) {
    return labels[row];
}

/* And one that is a quantity. `precise` is NULL unless float32 would blur the labels. */
QW_INLINE double qw_target(const float *labels, const double *precise, int64_t row) {
    return precise ? precise[row] : labels[row];
}

/* The same, from a step's arguments. */
#define QW_TARGET(args, row) qw_target((args)->labels, (args)->precise_labels, row)

/* `weights` may be NULL. */
QW_INLINE float qw_weight(const float *weights, int64_t row) {
    return weights ? weights[row] : 1;
}

/* Both bounds are allowed. */
typedef struct qw_value_rule {
    double least;
    double greatest;
    double step; /* between the values allowed, from the least; 0 for none */
} qw_value_rule;

typedef struct qw_offender_args {
    const float *values;
    const double *precise_values; /* or NULL */
    qw_value_rule rule;
    qw_run_map global_rows;
    int64_t shown_row;
} qw_offender_args;

/* Gives the complement of the first global row that breaks the rule, and the bits of the value in
 * `shown_row` if that does. */
QW_INLINE void qw_find_offender(const qw_offender_args *args, int64_t row, uint64_t *terms) {
    const double value = qw_target(args->values, args->precise_values, row);
    const qw_value_rule rule = args->rule;
    const double n_steps = rule.step > 0 ? (value - rule.least) / rule.step : 0;
    if (value >= rule.least && value <= rule.greatest && n_steps == floor(n_steps)) return;
    const int64_t global_row = qw_global_index(args->global_rows, row);
    terms[0] = ~(uint64_t)global_row;
    if (global_row == args->shown_row) terms[1] = qw_double_bits(value);
}

typedef struct qw_label_args {
    const float *labels;
    const double *precise_labels;
    const float *weights;
    float *out;
    double *precise_out;
    int32_t n_classes;
    bool ignores_signs; /* of the weights */
} qw_label_args;

QW_INLINE void qw_sum_labels(const qw_label_args *args, int64_t row, double *terms) {
    terms[0] = qw_weight(args->weights, row);
    terms[1] = terms[0] * QW_TARGET(args, row);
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
    const double label = QW_TARGET(args, row);
    const double root = label < 0 ? -sqrt(-label) : sqrt(fabs(label));
    args->out[row] = (float)root;
    if (args->precise_out) args->precise_out[row] = root;
}

/* For labels of several columns, in which a NaN is unknown. */
typedef struct qw_unknown_args {
    const float *labels;
    const double *precise_labels;
    const float *weights;
    int64_t n_rows;
    float *known_labels;
    double *known_precise_labels;
    float *known_weights;
    uint8_t *is_known;
} qw_unknown_args;

/* An item is a cell of any column, and each column has a counter. */
QW_INLINE void qw_count_unknown(const qw_unknown_args *args, int64_t cell, qw_tally tally) {
    const float label = args->labels[cell];
    if (label != label) qw_tally_count(tally, cell / args->n_rows);
}

QW_INLINE void qw_mask_unknown(const qw_unknown_args *args, int64_t row) {
    const float label = args->labels[row];
    const bool is_known = label == label;
    args->is_known[row] = is_known;
    args->known_labels[row] = is_known ? label : 1;
    args->known_weights[row] = is_known ? qw_weight(args->weights, row) : 0;
    if (args->precise_labels)
        args->known_precise_labels[row] = is_known ? args->precise_labels[row] : 1;
}

QW_INLINE float qw_mape_divisor(float label) {
    return QW_MAX(1, fabsf(label));
}

QW_INLINE void qw_mape_weights(const qw_label_args *args, int64_t row) {
    args->out[row] =
        1 / qw_mape_divisor(qw_label(args->labels, row)) * qw_weight(args->weights, row);
}

/* Those between 0 and 1 in size, and the larger ones. */
QW_INLINE void qw_count_small_labels(const qw_label_args *args, int64_t row, int64_t *terms) {
    const float size = fabsf(qw_label(args->labels, row));
    terms[0] = size > 0 && size < 1;
    terms[1] = size >= 1;
}

#endif
