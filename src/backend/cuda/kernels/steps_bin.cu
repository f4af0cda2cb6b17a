#include "backend/cuda/kernels/step.cuh"

#include "math/steps_bin.h"

QW_BIN_STEPS(QW_STEP_KERNEL)
