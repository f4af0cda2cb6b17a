#include "steps/array.h"

#include "backend/cpu/step_loops.h"

#define QW_FAMILY "steps_array"
QW_ARRAY_STEPS(QW_DEFINE_STEP)
