#include "backend/cpu/step_loops.h"

#include "steps/survival.h"

#define QW_FAMILY "steps_survival"
QW_SURVIVAL_STEPS(QW_DEFINE_STEP)
