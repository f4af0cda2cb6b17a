#include "backend/cuda/kernels/step.cuh"

#include "steps/survival.h"

QW_SURVIVAL_STEPS(QW_STEP_KERNEL)
