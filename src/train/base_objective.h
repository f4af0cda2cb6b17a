/* What a model that has trees asks of the objective that adds to them. */
#ifndef QW_TRAIN_BASE_OBJECTIVE_H
#define QW_TRAIN_BASE_OBJECTIVE_H

#include "params/params.h"

/* New parameters: `given`, with what they leave open of the objective taken from `base`. */
qw_status qw_objective_inherit(const qw_model *base, const qw_params *given, qw_params **out,
                               qw_error *err);

/* Fails if `params` would read the model's scores on another scale. A custom objective has none. */
qw_status qw_objective_check_link(const qw_model *model, const qw_params *params, qw_error *err);

#endif
