#include "backend/cpu/step_loops.h"

#include "steps/loss.h"

#undef QW_LOOP_HAS
#define QW_LOOP_HAS(args, array) QW_ARGS_OF(qw_loss_args, args).array

#define QW_FAMILY "steps_loss"
QW_LOSS_STEPS(QW_DEFINE_STEP)
#define QW_OBJECTIVE(kind, name, aliases, step, formula, ...) \
    QW_GRADIENT_##step(QW_DEFINE_STEP, formula)
#include "math/objectives.def"
