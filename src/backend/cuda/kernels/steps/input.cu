#include "backend/cuda/kernels/step.cuh"

#include "steps/input.h"

QW_INPUT_STEPS(QW_STEP_KERNEL)
