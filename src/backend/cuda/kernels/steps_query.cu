#include "backend/cuda/kernels/step.cuh"

#include "backend/cuda/kernels/lambdarank.cuh"
#include "math/steps_query.h"

QW_QUERY_STEPS(QW_STEP_KERNEL)
