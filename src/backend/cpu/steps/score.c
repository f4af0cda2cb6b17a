#include "backend/cpu/step_loops.h"

#include "steps/score.h"

#define QW_FAMILY "steps_score"
QW_SCORE_STEPS(QW_DEFINE_STEP)
