#include "backend/cpu/step_loops.h"

#include "steps/loss.h"

#undef QW_LOOP_VARIANT
#define QW_LOOP_VARIANT(args) \
    _Generic(args, qw_loss_args : args, default : (qw_loss_args){0}).weights

#define QW_FAMILY "steps_loss"
QW_LOSS_STEPS(QW_DEFINE_STEP)
#define QW_OBJECTIVE(kind, name, aliases, step, formula, ...) \
    QW_GRADIENT_##step(QW_DEFINE_STEP, formula)
#include "math/objectives.def"
