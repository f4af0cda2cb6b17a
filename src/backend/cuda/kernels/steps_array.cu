#include "backend/cuda/kernels/step.cuh"

#include "math/steps_array.h"

QW_ARRAY_STEPS(QW_STEP_KERNEL)
