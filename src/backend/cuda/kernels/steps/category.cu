#include "backend/cuda/kernels/step.cuh"

#include "steps/category.h"

QW_CATEGORY_STEPS(QW_STEP_KERNEL)
