#include "backend/cuda/kernels/step.cuh"

#include "math/steps_sample.h"

QW_SAMPLE_STEPS(QW_STEP_KERNEL)
