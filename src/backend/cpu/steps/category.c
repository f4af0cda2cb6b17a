#include "steps/category.h"

#include "backend/cpu/step_loops.h"

#define QW_FAMILY "steps_category"
QW_CATEGORY_STEPS(QW_DEFINE_STEP)
