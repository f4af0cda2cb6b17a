#include "backend/cpu/step_loops.h"

#include "math/steps_sample.h"

#define QW_FAMILY "steps_sample"
QW_SAMPLE_STEPS(QW_DEFINE_STEP)
