#include "train/scale.h"

#include "base/memory.h"
#include "cluster/reduce.h"
#include "dataset/dataset.h"
#include "steps/sample.h"

enum {
    SMALL_DATA_VALUES = 1000000, /* below this, more bits cost nothing that anyone would notice */
    USUAL_BITS = 24,
    PRECISE_BITS = 40,
    CLASS_COUNTERS = 2 * QW_EXPONENT_COUNTERS,
};

#define ROUNDING_KEY 0x7175616E74697A65ULL /* sets these draws apart from others of one seed */

int32_t qw_gradient_bits(const qw_params *params, const qw_share *share) {
    if (params->gradient_bits) return params->gradient_bits;
    const bool is_small = (double)share->n_global_rows * share->n_input_columns < SMALL_DATA_VALUES;
    return params->gpu_use_dp || is_small ? PRECISE_BITS : USUAL_BITS;
}

static qw_survey_args survey_of(const qw_derivatives *derivatives, int32_t class_number) {
    const qw_share *share = derivatives->share;
    return (qw_survey_args){derivatives->items + class_number * share->n_rows, derivatives->in_bag,
                            share->global_rows};
}

static qw_status blame_row(const qw_derivatives *derivatives, int32_t class_number, qw_error *err) {
    const qw_share *share = derivatives->share;
    const qw_survey_args args = survey_of(derivatives, class_number);
    uint64_t found = 0;
    QW_CHECK(qw_reduce_max(share->backend, share->ranks,
                           QW_STEP(qw_find_non_finite, &args, share->n_rows), &found, err));
    qw_error_set(err, "the %s of row %lld is NaN, or too large for float32",
                 ~found & 1 ? "hessian" : "gradient",
                 (long long)qw_dataset_source_row(share->dataset, (int64_t)(~found / 2)));
    if (derivatives->n_classes > 1)
        qw_error_prefix(err, "In round %d, class %d", derivatives->round + 1, class_number);
    else
        qw_error_prefix(err, "In round %d", derivatives->round + 1);
    return QW_ERROR_ARGUMENT;
}

/* All classes share one wait. */
static qw_status count_exponents(const qw_derivatives *derivatives, int64_t *counts,
                                 qw_error *err) {
    const qw_share *share = derivatives->share;
    qw_backend *backend = share->backend;
    const int64_t n_counters = (int64_t)derivatives->n_classes * CLASS_COUNTERS;
    qw_status status = QW_OK;
    int64_t *counters = NULL;
    QW_CHECK(QW_DEVICE_ALLOC(backend, &counters, n_counters, err));
    QW_TRY(QW_DEVICE_ZERO(backend, counters, n_counters, err));
    for (int32_t i = 0; i < derivatives->n_classes; i++) {
        const qw_survey_args args = survey_of(derivatives, i);
        QW_TRY(qw_steps_add(backend, QW_STEP(qw_count_exponents, &args, share->n_rows),
                            counters + (int64_t)i * CLASS_COUNTERS, CLASS_COUNTERS, err));
    }
    QW_TRY(qw_ranks_sum(share->ranks, counters, (size_t)n_counters, err));
    QW_TRY(QW_DOWNLOAD(backend, counts, counters, n_counters, err));
done:
    QW_DEVICE_FREE(backend, counters);
    return status;
}

qw_status qw_scales_choose(const qw_derivatives *derivatives, int32_t bits, const int64_t *counts,
                           qw_scales *out, qw_error *err) {
    for (int32_t i = 0; i < derivatives->n_classes; i++) {
        const int64_t *of_g = counts + (int64_t)i * CLASS_COUNTERS;
        const int64_t *of_h = of_g + QW_EXPONENT_COUNTERS;
        if (of_g[QW_NOT_FINITE] || of_h[QW_NOT_FINITE]) return blame_row(derivatives, i, err);
        out[i].g = qw_scale_choose((qw_exponents){of_g, 1, QW_NOT_FINITE}, bits,
                                   derivatives->share->n_global_rows);
        out[i].h = qw_scale_choose((qw_exponents){of_h, 1, QW_NOT_FINITE}, bits,
                                   derivatives->share->n_global_rows);
    }
    return QW_OK;
}

qw_status qw_scales_find(const qw_derivatives *derivatives, int32_t bits, qw_scales *out,
                         qw_error *err) {
    qw_status status = QW_OK;
    int64_t *counts = NULL;
    QW_CHECK(QW_MALLOC(&counts, (int64_t)derivatives->n_classes * CLASS_COUNTERS, err));
    QW_TRY(count_exponents(derivatives, counts, err));
    QW_TRY(qw_scales_choose(derivatives, bits, counts, out, err));
done:
    qw_free(counts);
    return status;
}

static qw_scale quantized_scale(uint64_t largest_bits, int32_t n_steps) {
    const uint32_t bits = (uint32_t)largest_bits;
    float largest;
    memcpy(&largest, &bits, sizeof largest);
    return (qw_scale){{1, 1}, largest > 0 ? (double)largest / n_steps : 1};
}

qw_status qw_scales_quantize(const qw_derivatives *derivatives, const qw_quantization *quantization,
                             qw_scales *out, qw_error *err) {
    const qw_share *share = derivatives->share;
    const qw_params *params = quantization->params;
    const int32_t n_steps = params->num_grad_quant_bins;
    const uint64_t key = qw_random_bits(ROUNDING_KEY, (uint32_t)params->seed);
    for (int32_t i = 0; i < derivatives->n_classes; i++) {
        const qw_survey_args survey = survey_of(derivatives, i);
        uint64_t largest[2];
        QW_CHECK(qw_reduce_max(share->backend, share->ranks,
                               QW_STEP(qw_find_largest, &survey, share->n_rows), largest, err));
        if (QW_MAX(largest[0], largest[1]) >= QW_FLOAT_INFINITY_BITS)
            return blame_row(derivatives, i, err);
        out[i].g = quantized_scale(largest[0], n_steps / 2);
        out[i].h = quantized_scale(largest[1], quantization->has_constant_hessian ? 1 : n_steps);
        const qw_quantize_args args = {
            .gradients = survey.gradients,
            .out = quantization->out + i * share->n_rows,
            .g_steps = 1 / out[i].g.unit,
            .h_steps = 1 / out[i].h.unit,
            .rows = share->global_rows,
            .key = qw_random_bits(key, (uint64_t)(quantization->first_tree + i)),
            .is_stochastic = params->stochastic_rounding,
            .has_constant_hessian = quantization->has_constant_hessian};
        QW_CHECK(qw_steps_run(share->backend, QW_STEP(qw_quantize, &args, share->n_rows), err));
    }
    return QW_OK;
}
