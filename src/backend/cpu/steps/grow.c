#include "steps/grow.h"

#include "backend/cpu/step_loops.h"

#define QW_FAMILY "steps_grow"
QW_GROW_STEPS(QW_DEFINE_STEP)
