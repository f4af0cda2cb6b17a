/* The sketch of a round's gradients: one weighted sum over the outputs, on which a shared tree
 * finds its splits. The weights follow from the seed, the model and sums over all ranks, so every
 * rank and every continued run finds the same. */
#ifndef QW_TRAIN_SKETCH_H
#define QW_TRAIN_SKETCH_H

#include "math/gradient.h"
#include "params/params.h"
#include "train/tree_list.h"

/* Rough means over an output's rows. All zeros leaves the output out of the sketch. */
typedef struct qw_output_size {
    double square; /* of the gradient */
    double hessian;
} qw_output_size;

/* From the table of qw_count_exponents(). */
qw_output_size qw_output_size_of(const int64_t *counts);

typedef struct qw_sketch_request {
    const qw_params *params;
    int64_t round; /* keys the draws */
    const qw_output_size *sizes;
    const qw_tree_list *trees; /* of the rounds so far */
} qw_sketch_request;

/* Gives each output a factor on its gradients, and one on its hessians. */
qw_status qw_sketch_choose(const qw_sketch_request *request, qw_gradient *out, qw_error *err);

#endif
