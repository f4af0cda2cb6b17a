/* The steps of expectiles and of the normal distribution. */
#ifndef QW_STEPS_SPREAD_H
#define QW_STEPS_SPREAD_H

#include "math/spread.h"
#include "steps/step.h"

#define QW_SPREAD_STEPS(STEP)                         \
    STEP(MAP, qw_expectile_gradient, qw_loss_args, 0) \
    STEP(SUM, qw_sum_expectile, qw_constant_args, 2)  \
    STEP(SUM, qw_expectile_metric, qw_metric_args, 1) \
    STEP(SUM, qw_sum_spread, qw_constant_args, 2)     \
    STEP(SUM, qw_normal_gradient, qw_normal_args, 2)  \
    STEP(SUM, qw_normal_metric, qw_metric_args, 1)

QW_SPREAD_STEPS(QW_DECLARE_STEP)

#endif
