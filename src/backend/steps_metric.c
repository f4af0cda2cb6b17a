#include "backend/cpu/step_loops.h"

#include "math/steps_metric.h"

#define QW_FAMILY "steps_metric"
QW_METRIC_STEPS(QW_DEFINE_STEP)
