#include "backend/cpu/step_loops.h"

#include "steps/spread.h"

#define QW_FAMILY "steps_spread"
QW_SPREAD_STEPS(QW_DEFINE_STEP)
