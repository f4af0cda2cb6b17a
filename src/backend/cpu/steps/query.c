#include "backend/cpu/step_loops.h"

#include "steps/query.h"

#define QW_FAMILY "steps_query"
QW_QUERY_STEPS(QW_DEFINE_STEP)
