/* The loss that training minimises, on the rows of one share. math/objectives.def lists the
 * objectives, and math/loss.h and math/ranking.h have their formulas.
 *
 *   objective.c   set-up, initial scores and gradients
 *   labels.c      checks and sums of labels and weights, also for metrics
 *   link.c        from a set's scores to its predictions
 *   percentile.c  the percentiles that renew leaves
 *   ranking.c     lambdarank and rank_xendcg
 *   own.h         what expectile.c, normal.c and survival.c have in common
 *   risk_sets.c   the sums of Cox's model, also for its metric and its baseline hazard
 *   queries.c     ordering the rows of each query, also for metrics
 *
 * Scores and gradients are in back-end memory, class after class: entry class * n_rows + row. All
 * ranks make each call that returns a status together, and get the same bits whatever their number
 * and device. */
#ifndef QW_OBJECTIVE_OBJECTIVE_H
#define QW_OBJECTIVE_OBJECTIVE_H

#include "dataset/share.h"
#include "math/loss.h"
#include "objective/risk_sets.h"
#include "params/params.h"

typedef struct qw_objective qw_objective;

/* Checks the labels, weights and queries. The share is borrowed and the parameters are not; make a
 * new objective when either changes. The custom objective gives one that has no gradients, starts
 * from 0 and trains every class. */
qw_status qw_objective_create(const qw_share *share, const qw_params *params, qw_objective **out,
                              qw_error *err);
void qw_objective_free(qw_objective *objective);

/* The best constant score of each class, in host memory, whatever `boost_from_average` says. */
qw_status qw_objective_initial_scores(qw_objective *objective, double *out, qw_error *err);

/* False for a class that no row has, or that all have: its trees are constant. */
bool qw_objective_trains_class(const qw_objective *objective, int32_t class_number);
bool qw_objective_has_constant_hessian(const qw_objective *objective);

/* The share that has an output's labels, and says which of them are known. */
const qw_share *qw_objective_rows(const qw_objective *objective, int32_t class_number);

/* Queues the gradients of all classes. `round` counts from 0, the base model's rounds included. It
 * keys the draws of rank_xendcg; and asking for the last round again, as after a failure or a
 * rollback, first undoes what that round did to the position offsets. */
qw_status qw_objective_gradients(qw_objective *objective, const double *scores, int64_t round,
                                 qw_gradient *out, qw_error *err);

/* Whether leaves take a percentile of their rows' residuals in place of the Newton step. */
bool qw_objective_renews_leaves(const qw_objective *objective);

/* What the formula of objectives.def takes for a class, but for its scores and its output. */
qw_loss_args qw_objective_loss(const qw_objective *objective, int32_t class_number);

typedef struct qw_renewal {
    qw_row_leaves row_leaves; /* rows out of the bag do not count */
    int32_t n_leaves;
    const double *scores; /* before the tree; NULL if every row has `constant_score` */
    double constant_score;
    int32_t output;
} qw_renewal;

/* Replaces the leaves' values, before shrinkage, in host memory. A leaf without rows keeps its. */
qw_status qw_objective_renew(qw_objective *objective, const qw_renewal *renewal, double *values,
                             qw_error *err);

/* An output's derivatives are for its score divided by this, so its trees are multiplied by it. */
double qw_objective_unit(const qw_objective *objective, int32_t output);

/* What each split of an output's trees must gain on average, for its branch to be kept; or 0. */
double qw_objective_split_cost(const qw_objective *objective, int32_t output);

/* What a tree that finds no split adds, before shrinkage, as of the last gradients. It is 0 unless
 * the output follows another: the deviation of `normal` shrinks as its mean improves. */
double qw_objective_lone_leaf(const qw_objective *objective, int32_t output);

/* For `normal_calibration`, before the gradients: see qw_trainer_count_fitted(). */
void qw_objective_note_fitted(qw_objective *objective, double n_fitted);

/* NULL unless the objective is Cox's. */
qw_risk_sets *qw_objective_risk_sets(const qw_objective *objective);

/* What continued training must carry besides the round: lambdarank's offset for each position, and
 * nothing otherwise. The numbers are in host memory. Setting a state of another size does nothing.
 * These concern one rank alone. */
int32_t qw_objective_state_size(const qw_objective *objective);
qw_status qw_objective_get_state(qw_objective *objective, float *out, qw_error *err);
qw_status qw_objective_set_state(qw_objective *objective, const float *state, int32_t size,
                                 qw_error *err);

#endif
