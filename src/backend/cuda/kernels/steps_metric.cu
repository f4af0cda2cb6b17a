#include "backend/cuda/kernels/step.cuh"

#include "math/steps_metric.h"

QW_METRIC_STEPS(QW_STEP_KERNEL)
