#include "backend/cuda/kernels/step.cuh"

#include "steps/sample.h"

QW_SAMPLE_STEPS(QW_STEP_KERNEL)
