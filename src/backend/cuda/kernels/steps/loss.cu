#include "backend/cuda/kernels/step.cuh"

#include "steps/loss.h"

QW_LOSS_STEPS(QW_STEP_KERNEL)
