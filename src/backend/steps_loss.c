#include "backend/cpu/step_loops.h"

#include "math/steps_loss.h"

#define QW_FAMILY "steps_loss"
QW_LOSS_STEPS(QW_DEFINE_STEP)
