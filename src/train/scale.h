/* How a tree's gradients become the integers that histograms sum. All ranks call these together. */
#ifndef QW_TRAIN_SCALE_H
#define QW_TRAIN_SCALE_H

#include "dataset/share.h"
#include "math/gradient.h"
#include "params/params.h"

/* A round's gradients on one rank. */
typedef struct qw_derivatives {
    const qw_share *share;
    qw_gradient *items; /* back-end memory, class after class */
    int32_t n_classes;
    const uint8_t *in_bag; /* back-end memory; NULL for all rows */
    int32_t round;         /* from 0 */
} qw_derivatives;

/* What `gradient_bits` comes to for this data. */
int32_t qw_gradient_bits(const qw_params *params, const qw_share *share);

/* Gives scales for each class. Fails, naming the round and row, on a value that is not finite. */
qw_status qw_scales_find(const qw_derivatives *derivatives, int32_t bits, qw_scales *out,
                         qw_error *err);

/* The same from a table of qw_count_exponents() for each class, in host memory. */
qw_status qw_scales_choose(const qw_derivatives *derivatives, int32_t bits, const int64_t *counts,
                           qw_scales *out, qw_error *err);

typedef struct qw_quantization {
    const qw_params *params;
    bool has_constant_hessian;
    int64_t first_tree; /* keys the random rounding */
    qw_gradient *out;   /* small whole numbers; may be the derivatives themselves */
} qw_quantization;

/* The same for `use_quantized_grad`. */
qw_status qw_scales_quantize(const qw_derivatives *derivatives, const qw_quantization *quantization,
                             qw_scales *out, qw_error *err);

#endif
