#include "backend/cpu/step_loops.h"

#include "steps/metric.h"

#undef QW_LOOP_HAS
#define QW_LOOP_HAS(args, array) QW_ARGS_OF(qw_metric_args, args).array

#define QW_FAMILY "steps_metric"
QW_METRIC_STEPS(QW_DEFINE_STEP)
