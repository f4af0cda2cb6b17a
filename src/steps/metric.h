/* The steps of the metrics that need no queries. */
#ifndef QW_STEPS_METRIC_H
#define QW_STEPS_METRIC_H

#include "math/curve.h"
#include "math/metric.h"

#define QW_METRIC_STEPS(STEP)                                   \
    STEP(SUM, qw_l2_metric, qw_metric_args, 1)                  \
    STEP(SUM, qw_l1_metric, qw_metric_args, 1)                  \
    STEP(SUM, qw_quantile_metric, qw_metric_args, 1)            \
    STEP(SUM, qw_huber_metric, qw_metric_args, 1)               \
    STEP(SUM, qw_fair_metric, qw_metric_args, 1)                \
    STEP(SUM, qw_poisson_metric, qw_metric_args, 1)             \
    STEP(SUM, qw_mape_metric, qw_metric_args, 1)                \
    STEP(SUM, qw_gamma_metric, qw_metric_args, 1)               \
    STEP(SUM, qw_gamma_deviance_metric, qw_metric_args, 1)      \
    STEP(SUM, qw_tweedie_metric, qw_metric_args, 1)             \
    STEP(SUM, qw_binary_logloss_metric, qw_metric_args, 1)      \
    STEP(SUM, qw_binary_error_metric, qw_metric_args, 1)        \
    STEP(SUM, qw_cross_entropy_metric, qw_metric_args, 1)       \
    STEP(SUM, qw_lambda_metric, qw_metric_args, 1)              \
    STEP(SUM, qw_label_spread, qw_metric_args, 1)               \
    STEP(SUM, qw_label_entropy, qw_metric_args, 1)              \
    STEP(BATCH_SUM, qw_multi_logloss_metric, qw_metric_args, 1) \
    STEP(BATCH_SUM, qw_multi_error_metric, qw_metric_args, 1)   \
    STEP(TALLY, qw_total_classes, qw_contest_args, 0)           \
    STEP(MAP, qw_binary_keys, qw_contest_args, 0)               \
    STEP(MAP, qw_class_keys, qw_contest_args, 0)                \
    STEP(MAP, qw_class_pair_keys, qw_contest_args, 0)           \
    STEP(MAP, qw_weigh_ladder, qw_curve_args, 0)                \
    STEP(MAP, qw_scout_ladder, qw_curve_args, 0)                \
    STEP(MAP, qw_climb_other, qw_curve_args, 0)                 \
    STEP(SUM, qw_sum_curve, qw_curve_args, 2)

QW_METRIC_STEPS(QW_DECLARE_STEP)

#endif
