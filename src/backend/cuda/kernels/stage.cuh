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

/* A lane has `n_each` bins: 8, or fewer of a feature that has few. `n_each` is a constant wherever
 * this is used, so that the bins stay in registers. */
#define EACH_BIN QW_UNROLL for (int32_t k = 0; k < n_each; k++)

/* The sums and the count of some rows. Only negative hessians make an estimated count wrap. */
typedef struct tally {
    qw_sum sum;
    int32_t count;
} tally;

QW_INLINE tally tally_add(tally a, tally b) {
    const tally sum = {qw_sum_add(a.sum, b.sum), (int32_t)((uint32_t)a.count + (uint32_t)b.count)};
    return sum;
}

QW_INLINE tally tally_subtract(tally a, tally b) {
    const tally difference = {qw_sum_subtract(a.sum, b.sum),
                              (int32_t)((uint32_t)a.count - (uint32_t)b.count)};
    return difference;
}

/* The stage is padded, against bank conflicts. */
QW_INLINE int32_t slot_of(int32_t position) {
    return position + (int32_t)((uint32_t)position / LANE_POSITIONS);
}

/* Warp w of the grid works on search w % n_searches. This is for thread i of the block's first few,
 * on behalf of its warp i: a double costs a whole warp's time however few lanes ask for it. */
QW_INLINE void begin_scan(const qw_search_args *args, qw_scan *scan, qw_screen *screen) {
    const int32_t warp = (int32_t)(blockIdx.x * QW_SEARCH_WARPS + threadIdx.x);
    *scan = qw_scan_begin(&args->rules, &args->searches[warp % args->n_searches], args->counts);
    *screen = qw_screen_begin(scan);
}

/* Out of line, or its doubles would be issued for every bin and merely switched off. */
QW_NO_INLINE int32_t count_in_doubles(const qw_scan *scan, int64_t h) {
    return (int32_t)qw_estimate_count(scan, h);
}

QW_INLINE float side_bound(const qw_screen *screen, qw_sum sum) {
    return qw_fast_divide(qw_screen_numerator(screen, qw_fast_float(sum.g)),
                          qw_fast_float(sum.h) + screen->l2);
}

QW_INLINE float bound_of(const qw_screen *screen, qw_sum one_side, qw_sum other_side) {
    return qw_screen_total(side_bound(screen, one_side), side_bound(screen, other_side));
}

/* Bounds are not negative, so they compare as integers, which a warp reduces in one step. */
QW_INLINE float warp_top(float bound) {
    return qw_as_float((uint32_t)qw_warp_max((int32_t)qw_float_bits(bound)));
}

#endif
