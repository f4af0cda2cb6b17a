#include "steps/bin.h"

#include "backend/cpu/step_loops.h"

#define QW_FAMILY "steps_bin"
QW_BIN_STEPS(QW_DEFINE_STEP)
