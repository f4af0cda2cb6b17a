#include "backend/cuda/kernels/step.cuh"

#include "steps/bin.h"

QW_BIN_STEPS(QW_STEP_KERNEL)
