#include "backend/cuda/kernels/step.cuh"

#include "steps/loss.h"

QW_LOSS_STEPS(QW_STEP_KERNEL)
#define QW_OBJECTIVE(kind, name, aliases, step, formula, ...) \
    QW_GRADIENT_##step(QW_STEP_KERNEL, formula)
#include "math/objectives.def"
