#include "backend/cuda/kernels/step.cuh"

#include "steps/metric.h"

QW_METRIC_STEPS(QW_STEP_KERNEL)
