#include "backend/cuda/kernels/step.cuh"

#include "backend/cuda/kernels/lambdarank.cuh"
#include "steps/query.h"

QW_QUERY_STEPS(QW_STEP_KERNEL)
