#include "steps/input.h"

#include "backend/cpu/step_loops.h"

#define QW_FAMILY "steps_input"
QW_INPUT_STEPS(QW_DEFINE_STEP)
