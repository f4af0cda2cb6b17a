#include "backend/cpu/step_loops.h"

#include "steps/sample.h"

#define QW_FAMILY "steps_sample"
QW_SAMPLE_STEPS(QW_DEFINE_STEP)
