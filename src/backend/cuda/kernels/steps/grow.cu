/* The kernels of steps/grow.h. */
#include "backend/cuda/kernels/step.cuh"
#include "steps/grow.h"

QW_GROW_STEPS(QW_STEP_KERNEL)
