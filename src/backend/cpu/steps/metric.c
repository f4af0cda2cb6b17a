#include "backend/cpu/step_loops.h"

#include "steps/metric.h"

#undef QW_LOOP_VARIANT
#define QW_LOOP_VARIANT(args) \
    _Generic(args, qw_metric_args : args, default : (qw_metric_args){0}).weights

#define QW_FAMILY "steps_metric"
QW_METRIC_STEPS(QW_DEFINE_STEP)
