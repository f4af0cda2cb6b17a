/* The objectives that LightGBM lacks. Each has a file, with steps that objectives.def does not
 * list: they need more than a formula of one row and one parameter. All ranks make these calls
 * together. */
#ifndef QW_OBJECTIVE_OWN_H
#define QW_OBJECTIVE_OWN_H

#include "math/aft.h"
#include "objective/objective.h"
#include "objective/risk_sets.h"

typedef struct qw_normal_state {
    bool is_calibrated;
    double mean; /* of the labels, as is the deviation */
    double deviation;
    double split_share; /* by which a split makes new rows' squared errors the larger */
    double weight_unit;
    double split_costs[2];
    double n_fitted;   /* see qw_objective_note_fitted() */
    double scale_step; /* the best constant to add to the second output, at the last gradients */
} qw_normal_state;

typedef struct qw_own_loss {
    const struct qw_own_ops *ops; /* NULL for LightGBM's objectives */
    const qw_share *share;
    qw_loss_args rows; /* with the scores and the output of the call in hand */
    qw_normal_state normal;
    qw_aft_args aft;
    qw_risk_sets *risk_sets;
} qw_own_loss;

typedef struct qw_own_ops {
    /* The labels and weights have passed the objective's rule. May be NULL. */
    qw_status (*set_up)(qw_own_loss *loss, const qw_params *params, qw_error *err);
    /* The scores are 0 before it. May be NULL. */
    qw_status (*initial_scores)(const qw_own_loss *loss, double *out, qw_error *err);
    qw_status (*gradients)(qw_own_loss *loss, qw_error *err);
} qw_own_ops;

extern const qw_own_ops qw_expectile_ops;
extern const qw_own_ops qw_normal_ops;
extern const qw_own_ops qw_cox_ops;
extern const qw_own_ops qw_aft_ops;

/* A share's labels and weights, for the steps of a loss. */
static inline qw_loss_args qw_loss_rows(const qw_share *share) {
    return (qw_loss_args){.labels = share->labels,
                          .precise_labels = share->precise_labels,
                          .weights = share->weights,
                          .n_rows = share->n_rows};
}

static inline qw_aft_args qw_aft_args_of(const qw_share *share, const qw_params *params) {
    return (qw_aft_args){qw_loss_rows(share), params->aft_loss_distribution,
                         params->aft_loss_distribution_scale};
}

#endif
