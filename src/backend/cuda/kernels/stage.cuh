/* What screening and searching share. A warp reads bins with coalesced loads and stages them in
 * shared memory, from which each lane then takes consecutive ones. */
#ifndef QW_KERNELS_STAGE_CUH
#define QW_KERNELS_STAGE_CUH

#include "backend/cuda/grow_args.h"
#include "backend/cuda/kernels/device.cuh"
#include "math/screen.h"

enum {
    LANE_POSITIONS = 8,
    CHUNK_POSITIONS = LANE_POSITIONS * QW_WARP,
    WARP_STAGE = CHUNK_POSITIONS + QW_WARP,
};

#define NO_BOUND qw_as_float(0xFF800000U)  /* -infinity */
#define UNBOUNDED qw_as_float(0x7F800000U) /* infinity */

/* The stage is padded, against bank conflicts. */
QW_INLINE int32_t slot_of(int32_t position) {
    return position + (int32_t)((uint32_t)position / LANE_POSITIONS);
}

QW_INLINE float side_bound(const qw_screen *screen, qw_sum sum) {
    return qw_fast_divide(qw_screen_numerator(screen, (float)sum.g), (float)sum.h + screen->l2);
}

QW_INLINE float bound_of(const qw_screen *screen, qw_sum one_side, qw_sum other_side) {
    return qw_screen_total(side_bound(screen, one_side), side_bound(screen, other_side));
}

/* Bounds are not negative, so they compare as integers, which a warp reduces in one step. */
QW_INLINE float warp_top(float bound) {
    return qw_as_float((uint32_t)qw_warp_max((int32_t)qw_float_bits(bound)));
}

#endif
