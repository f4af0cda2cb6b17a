/* The steps of the metrics that need no queries. */
#ifndef QW_STEPS_METRIC_H
#define QW_STEPS_METRIC_H

#include "math/series.h"

#define QW_ROW_METRIC_STEP(STEP, kind, name) STEP(kind, name, qw_metric_args, 1)
#define QW_METRIC_STEPS(STEP)                           \
    QW_ROW_METRICS(QW_ROW_METRIC_STEP, STEP)            \
    STEP(SUM, qw_label_spread, qw_metric_args, 1)       \
    STEP(SUM, qw_label_entropy, qw_metric_args, 1)      \
    STEP(TALLY, qw_total_classes, qw_contest_args, 0)   \
    STEP(MAP, qw_binary_keys, qw_contest_args, 0)       \
    STEP(MAP, qw_class_keys, qw_contest_args, 0)        \
    STEP(MAP, qw_class_pair_keys, qw_contest_args, 0)   \
    STEP(MAP, qw_weigh_ladder, qw_curve_args, 0)        \
    STEP(MAP, qw_scout_ladder, qw_curve_args, 0)        \
    STEP(MAP, qw_climb_other, qw_curve_args, 0)         \
    STEP(SUM, qw_sum_curve, qw_curve_args, 2)           \
    STEP(TALLY, qw_sum_series, qw_series_args, 0)       \
    STEP(MAP, qw_key_series, qw_curve_series_args, 0)   \
    STEP(MAP, qw_weigh_series, qw_curve_series_args, 0) \
    STEP(MAP, qw_scout_series, qw_curve_series_args, 0) \
    STEP(TALLY, qw_sum_curve_series, qw_curve_series_args, 0)

QW_METRIC_STEPS(QW_DECLARE_STEP)

#endif
