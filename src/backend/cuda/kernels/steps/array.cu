#include "backend/cuda/kernels/step.cuh"

#include "steps/array.h"

QW_ARRAY_STEPS(QW_STEP_KERNEL)
