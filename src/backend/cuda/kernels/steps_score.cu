#include "backend/cuda/kernels/step.cuh"

#include "math/steps_score.h"

QW_SCORE_STEPS(QW_STEP_KERNEL)
