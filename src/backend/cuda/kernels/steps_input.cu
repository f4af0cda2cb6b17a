#include "backend/cuda/kernels/step.cuh"

#include "math/steps_input.h"

QW_INPUT_STEPS(QW_STEP_KERNEL)
