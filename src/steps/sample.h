/* The steps between a round's gradients and its trees: drawing rows, and finding scales. */
#ifndef QW_STEPS_SAMPLE_H
#define QW_STEPS_SAMPLE_H

#include "math/bag.h"
#include "math/labels.h"
#include "math/random.h"
#include "math/rows.h"
#include "math/scale.h"
#include "math/values.h"
#include "steps/step.h"

/* ---- Bagging -------------------------------------------------------------------------------- */

QW_INLINE void qw_bag_row(const qw_bag_args *args, int64_t row) {
    args->in_bag[row] = qw_bag_has_row(args, row);
}

QW_INLINE void qw_bag_query(const qw_bag_args *args, int64_t query) {
    const uint8_t is_in = qw_bag_draw(args, query) < args->limits[0];
    const int32_t end = args->query_starts[query + 1];
    for (int32_t row = args->query_starts[query]; row < end; row++) args->in_bag[row] = is_in;
}

typedef struct qw_known_bag_args {
    const uint8_t *in_bag;
    const uint8_t *is_known;
    uint8_t *out;
} qw_known_bag_args;

QW_INLINE void qw_bag_known(const qw_known_bag_args *args, int64_t row) {
    args->out[row] = args->in_bag[row] & args->is_known[row];
}

/* ---- GOSS ----------------------------------------------------------------------------------- */

typedef struct qw_goss_args {
    qw_gradient *gradients;
    int64_t n_rows;
    int32_t n_classes;
    uint32_t threshold; /* the bits of the least size that is kept, as far as they are known */
    int32_t shift;      /* of the digit that is sought */
    int32_t n_digit_bits;
    qw_run_map rows;
    uint64_t key;
    float chance;
    float boost;
    uint8_t *in_bag;
} qw_goss_args;

QW_INLINE uint32_t qw_goss_size(const qw_goss_args *args, int64_t row) {
    float size = 0;
    for (int32_t i = 0; i < args->n_classes; i++) {
        const qw_gradient gradient = args->gradients[i * args->n_rows + row];
        size += fabsf(gradient.g * gradient.h);
    }
    return qw_size_bits(size);
}

QW_INLINE void qw_goss_count(const qw_goss_args *args, int64_t row, qw_tally tally) {
    const uint32_t digit = (qw_goss_size(args, row) ^ args->threshold) >> args->shift;
    if (digit >> args->n_digit_bits == 0) qw_tally_count(tally, digit);
}

QW_INLINE void qw_goss_draw(const qw_goss_args *args, int64_t row) {
    const bool is_large = qw_goss_size(args, row) >= args->threshold;
    const uint64_t global = (uint64_t)qw_global_index(args->rows, row);
    const bool is_lucky = qw_random_uniform(args->key, global) < args->chance;
    args->in_bag[row] = is_large | is_lucky;
    if (!(is_lucky & !is_large)) return;
    for (int32_t i = 0; i < args->n_classes; i++) {
        qw_gradient *gradient = &args->gradients[i * args->n_rows + row];
        gradient->g *= args->boost;
        gradient->h *= args->boost;
    }
}

/* ---- Scales --------------------------------------------------------------------------------- */

typedef struct qw_survey_args {
    const qw_gradient *gradients; /* of one class */
    const uint8_t *in_bag;        /* or NULL */
    qw_run_map rows;
} qw_survey_args;

/* The table has the counters of g, then those of h. A row out of the bag counts only if it is bad.
 */
QW_INLINE void qw_count_exponents(const qw_survey_args *args, int64_t row, qw_tally tally) {
    const qw_gradient gradient = args->gradients[row];
    const int32_t g = qw_exponent_counter(gradient.g);
    const int32_t h = qw_exponent_counter(gradient.h);
    const bool counts = (!args->in_bag || args->in_bag[row]) | (QW_MAX(g, h) == QW_NOT_FINITE);
    qw_tally_count(tally, g & -(int32_t)counts);
    qw_tally_count(tally, QW_EXPONENT_COUNTERS + (h & -(int32_t)counts));
}

QW_INLINE void qw_find_largest(const qw_survey_args *args, int64_t row, uint64_t *terms) {
    terms[0] = qw_size_bits(args->gradients[row].g);
    terms[1] = qw_size_bits(args->gradients[row].h);
}

/* The complement of twice the first bad row, plus 1 if only its hessian is bad. */
QW_INLINE void qw_find_non_finite(const qw_survey_args *args, int64_t row, uint64_t *terms) {
    const bool has_good_g = qw_size_bits(args->gradients[row].g) < QW_FLOAT_INFINITY_BITS;
    const bool has_good_h = qw_size_bits(args->gradients[row].h) < QW_FLOAT_INFINITY_BITS;
    if (has_good_g && has_good_h) return;
    terms[0] = ~(uint64_t)(2 * qw_global_index(args->rows, row) + has_good_g);
}

/* ---- Quantized gradients -------------------------------------------------------------------- */

typedef struct qw_quantize_args {
    const qw_gradient *gradients;
    qw_gradient *out; /* may be `gradients` */
    double g_steps;   /* in a unit of the gradient */
    double h_steps;
    qw_run_map rows;
    uint64_t key;
    bool is_stochastic;
    bool has_constant_hessian;
} qw_quantize_args;

QW_INLINE float qw_truncate(double value) {
    return (float)(int32_t)QW_MIN(value, 2147483647.0);
}

QW_INLINE void qw_quantize(const qw_quantize_args *args, int64_t row) {
    float g_offset = 0.5F;
    float h_offset = 0.5F;
    if (args->is_stochastic) {
        const uint64_t bits = qw_random_bits(args->key, (uint64_t)qw_global_index(args->rows, row));
        g_offset = (float)(int32_t)(bits >> 40) * (1.0F / 16777216);
        h_offset = (float)(int32_t)(bits & 0xFFFFFF) * (1.0F / 16777216);
    }
    const qw_gradient from = args->gradients[row];
    const qw_gradient to = {
        qw_truncate(from.g * args->g_steps + (from.g >= 0 ? g_offset : -g_offset)),
        args->has_constant_hessian ? 1 : qw_truncate(from.h * args->h_steps + h_offset)};
    args->out[row] = to;
}

/* ---- The caller's gradients ----------------------------------------------------------------- */

typedef struct qw_pair_args {
    const void *g;
    const void *h;
    int32_t g_type;
    int32_t h_type;
    qw_gradient *out;
} qw_pair_args;

QW_INLINE void qw_pair_gradients(const qw_pair_args *args, int64_t row) {
    const qw_gradient gradient = {(float)qw_load_item(args->g, args->g_type, row),
                                  (float)qw_load_item(args->h, args->h_type, row)};
    args->out[row] = gradient;
}

#define QW_SAMPLE_STEPS(STEP)                          \
    STEP(MAP, qw_bag_row, qw_bag_args, 0)              \
    STEP(HEAVY, qw_bag_query, qw_bag_args, 0)          \
    STEP(MAP, qw_bag_known, qw_known_bag_args, 0)      \
    STEP(TALLY, qw_goss_count, qw_goss_args, 0)        \
    STEP(MAP, qw_goss_draw, qw_goss_args, 0)           \
    STEP(TALLY, qw_count_exponents, qw_survey_args, 0) \
    STEP(MAX, qw_find_largest, qw_survey_args, 2)      \
    STEP(MAX, qw_find_non_finite, qw_survey_args, 1)   \
    STEP(MAP, qw_quantize, qw_quantize_args, 0)        \
    STEP(MAP, qw_pair_gradients, qw_pair_args, 0)
QW_SAMPLE_STEPS(QW_DECLARE_STEP)

#endif
