/* Survival curves, which `survival_times` asks for: a batch's raw scores, spread over the times. */
#ifndef QW_PREDICT_SURVIVAL_H
#define QW_PREDICT_SURVIVAL_H

#include "predict/predictor.h"

/* Fails unless the model and the kind of prediction go with the times, if any are given. */
qw_status qw_survival_check(const qw_predictor *predictor, qw_error *err);

/* Adds what the curves need to a new plan, if any are asked for. */
qw_status qw_survival_plan(const qw_predictor *predictor, qw_plan *plan, qw_error *err);

/* In place of the back end's own run of a batch. */
qw_status qw_survival_run(const qw_predictor *predictor, const qw_plan *plan, qw_backend *backend,
                          const qw_loaded_model *loaded, const qw_predict_batch *batch,
                          qw_error *err);

#endif
