#include "backend/cpu/step_loops.h"

#include "steps/shared.h"

#define QW_FAMILY "steps_shared"
QW_SHARED_STEPS(QW_DEFINE_STEP)
