#include "backend/cuda/kernels/step.cuh"

#include "steps/bin.h"

/* Each column's searches take their own turns, so columns that shared a warp would wait for one
 * another at every step. */
QW_INLINE void qw_bound_column_warp(const qw_bound_column_args *args, int64_t column) {
    if (qw_lane() == 0) qw_bound_column(args, column);
}

QW_BIN_STEPS(QW_STEP_KERNEL)
