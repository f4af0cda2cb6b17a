/* The rows at risk at each time of an event, over all ranks, and what Cox's model makes of them.
 * math/cox.h has the formulas. All ranks make the calls that return a status together. */
#ifndef QW_OBJECTIVE_RISK_SETS_H
#define QW_OBJECTIVE_RISK_SETS_H

#include "dataset/share.h"
#include "math/gradient.h"

typedef struct qw_risk_sets qw_risk_sets;

/* The share is borrowed. Its labels must be finite, and its weights not negative. `*out` is the
 * caller's even on failure. */
qw_status qw_risk_sets_create(const qw_share *share, qw_risk_sets **out, qw_error *err);
void qw_risk_sets_free(qw_risk_sets *sets);

/* The distinct times of the events that have weight. */
int64_t qw_risk_sets_count(const qw_risk_sets *sets);

/* In these, `scores` and the gradients are in back-end memory. There must be an event. */
qw_status qw_risk_sets_gradients(qw_risk_sets *sets, const double *scores, qw_gradient *out,
                                 qw_error *err);

/* Gives the times, and after them ln of the cumulative hazard at each for a score of 0. */
qw_status qw_risk_sets_baseline(qw_risk_sets *sets, const double *scores, double *out,
                                qw_error *err);

/* The negative log of the partial likelihood, for each event; NaN if there is none. */
qw_status qw_risk_sets_loss(qw_risk_sets *sets, const double *scores, double *out, qw_error *err);

#endif
