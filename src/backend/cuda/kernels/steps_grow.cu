/* The kernels of math/steps_grow.h. */
#include "backend/cuda/kernels/step.cuh"
#include "math/steps_grow.h"

QW_GROW_STEPS(QW_STEP_KERNEL)
