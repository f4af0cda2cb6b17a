/* A round in the making, as round.c and shared_round.c see it. */
#ifndef QW_TRAIN_ROUND_H
#define QW_TRAIN_ROUND_H

#include "train/scale.h"
#include "train/trainer.h"

typedef struct qw_round_job {
    qw_trainer *trainer;
    const qw_round_request *request;
    qw_random_state random_state; /* once the drop is drawn */
    qw_drop drop;
    double n_fitted; /* for normal_calibration */

    /* From the first member. */
    qw_finished_round finished;
    bool is_resident; /* the GPU had it ready, and the scores have not followed */
} qw_round_job;

/* One member's work on a round. */
typedef struct qw_round_state {
    const qw_round_job *job;
    const qw_params *params;
    qw_worker *worker;
    const qw_share *share;
    int32_t n_classes;
    bool is_forest;
    int64_t number; /* keys random choices: the round, with the discarded ones counted in */
    qw_random_state random_state;

    double *scores;
    const double *fitted_scores; /* what the trees correct; NULL in a random forest */
    qw_derivatives derivatives;
    const qw_gradient *grown_from; /* the derivatives, or their quantized form */

    /* For each class. */
    qw_start_score *starts;
    qw_scales *scales;
    qw_scales *true_scales; /* if leaves are renewed from unquantized gradients */
    qw_tree **trees;
} qw_round_state;

/* Finds the scales with which trees grow from `derivatives`, and sets `grown_from`. Under
 * use_quantized_grad that is `room`, which may be the derivatives themselves. */
qw_status qw_round_scale(qw_round_state *round, const qw_derivatives *derivatives,
                         qw_gradient *room, qw_scales *out, qw_error *err);

/* Gives a class a tree of one leaf. */
qw_status qw_round_make_constant(const qw_round_state *round, int32_t class_number, qw_error *err);

/* Turns a class's tree with the leaves of a Newton step into what is added to its scores. */
qw_status qw_round_finish_leaves(const qw_round_state *round, int32_t class_number,
                                 qw_row_leaves row_leaves, qw_error *err);

/* Under multi_strategy=multi_output_tree, all of a round that follows its gradients and its bag. */
qw_status qw_round_grow_shared(qw_round_state *round, qw_error *err);

#endif
