#include "backend/cpu/step_loops.h"

#include "steps/spread.h"

#undef QW_LOOP_HAS
#define QW_LOOP_HAS(args, array)                                                       \
    (QW_ARGS_OF(qw_loss_args, args).array || QW_ARGS_OF(qw_metric_args, args).array || \
     QW_ARGS_OF(qw_normal_args, args).rows.array)

#define QW_FAMILY "steps_spread"
QW_SPREAD_STEPS(QW_DEFINE_STEP)
