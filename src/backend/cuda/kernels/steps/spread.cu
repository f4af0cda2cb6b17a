#include "backend/cuda/kernels/step.cuh"

#include "steps/spread.h"

QW_SPREAD_STEPS(QW_STEP_KERNEL)
