#include "backend/cuda/kernels/step.cuh"

#include "math/steps_loss.h"

QW_LOSS_STEPS(QW_STEP_KERNEL)
