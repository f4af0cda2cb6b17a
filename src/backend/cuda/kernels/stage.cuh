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

#define NO_BOUND qw_as_float(0xFF800000U) /* -infinity */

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

/* Each search is shared among `n_runs` warps, and warp w of the grid has search w % n_searches. */
typedef struct sharing {
    int32_t n_searches;
    int32_t n_runs;
} sharing;

QW_INLINE sharing sharing_of(const qw_search_args *args, int32_t n_warps) {
    const int32_t n_searches = args->n_searches + args->tally->n_searches;
    const sharing all = {n_searches,
                         n_searches ? QW_MIN(n_warps / n_searches, args->n_features) : 0};
    return all;
}

/* For one thread, on behalf of a warp. A double costs a whole warp's time however few lanes ask for
 * it, so a block's first few threads do this together where they can. */
QW_INLINE void begin_scan(const qw_search_args *args, sharing all, int32_t warp, qw_scan *scan,
                          qw_screen *screen) {
    if (warp >= all.n_searches * all.n_runs) return;
    *scan = qw_scan_begin(&args->rules, &args->searches[warp % all.n_searches], args->counts);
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

QW_INLINE uint64_t warp_greatest(uint64_t key) {
    const uint32_t high = qw_warp_max((uint32_t)(key >> 32));
    return (uint64_t)high << 32 | qw_warp_max(key >> 32 == high ? (uint32_t)key : 0U);
}

/* The lane with the greatest gain, and of those the least `order`. */
QW_INLINE int32_t best_lane(double gain, int32_t order) {
    const uint64_t key = gain > -QW_INFINITY ? qw_sort_key(gain) : 0;
    const bool is_top = key == warp_greatest(key);
    const int32_t least = qw_warp_min(is_top ? order : (int32_t)0x7FFFFFFF);
    return qw_lowest_bit(qw_ballot(is_top && order == least));
}

QW_INLINE qw_side side_of_lane(qw_side side, int32_t lane) {
    const qw_side theirs = {{qw_shuffle(side.sum.g, lane), qw_shuffle(side.sum.h, lane)},
                            qw_shuffle(side.count, lane)};
    return theirs;
}

/* All but its feature, kind and outputs. */
QW_INLINE qw_split split_of_lane(qw_split own, int32_t lane) {
    own.gain = qw_shuffle(own.gain, lane);
    own.left = side_of_lane(own.left, lane);
    own.rule.threshold = qw_shuffle(own.rule.threshold, lane);
    return own;
}

/* Gives every lane the best of their candidates, which are all of one feature and kind. */
QW_INLINE qw_split warp_best(qw_split own, int32_t order) {
    return split_of_lane(own, best_lane(own.gain, order));
}

/* Of the splits that the lanes take from `first` on, `step` apart and before `end`: gives every
 * lane the index of the best, and that split; or -1, and none. */
QW_INLINE int32_t best_of_splits(const qw_split *splits, int32_t first, int32_t step, int32_t end,
                                 qw_split *best) {
    qw_split own = qw_no_split();
    int32_t index = -1;
    for (int32_t i = first + qw_lane() * step; i < end; i += QW_WARP * step) {
        const qw_split split = splits[i];
        if (qw_split_beats(&split, &own)) own = split, index = i;
    }
    const int32_t lane = best_lane(own.gain, own.rule.feature);
    *best = split_of_lane(own, lane);
    best->rule.feature = qw_shuffle(own.rule.feature, lane);
    const int32_t kind = qw_shuffle(own.rule.default_left + 2 * own.is_sorted, lane);
    best->rule.default_left = kind & 1;
    best->is_sorted = kind & 2;
    return qw_shuffle(index, lane);
}

#endif
