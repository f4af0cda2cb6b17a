/* A warp's search of a numerical feature, with its bins in registers. */
#ifndef QW_KERNELS_RESIDENT_NUMBERS_CUH
#define QW_KERNELS_RESIDENT_NUMBERS_CUH

#include "backend/cuda/kernels/resident/offer.cuh"

/* A lane has `n_each` consecutive bins: 8, or 1 of a feature that has few. `n_each` is a constant
 * wherever these functions are used. */
#define EACH_BIN QW_UNROLL for (int32_t k = 0; k < n_each; k++)

typedef struct lane_bins {
    tally rows[LANE_POSITIONS];
    int32_t estimates[LANE_POSITIONS]; /* of the counts */
} lane_bins;

/* Takes what the slots hold away from `out`. */
QW_INLINE void subtract_slots(const qw_resident_args *args, item at, int32_t n_each, tally *out) {
    const qw_word_feature feature = features_of(args)[at.place];
    const uint32_t *slots = scratch_of(args) + at.first_word + qw_lane() * LANE_POSITIONS;
    const int32_t stride = QW_MAX_CODES + QW_CROWD_SLOTS;
    QW_UNROLL
    for (int32_t first = 0; first < LANE_POSITIONS; first += 4) {
        uint32_t planes[QW_PLANE_COUNT + 1][4];
        QW_UNROLL
        for (int32_t plane = 0; plane <= QW_PLANE_COUNT; plane++) {
            const uint4 four = plane < QW_PLANE_COUNT || args->counts_rows
                                   ? *(const uint4 *)(slots + plane * stride + first)
                                   : make_uint4(0, 0, 0, 0);
            planes[plane][0] = four.x, planes[plane][1] = four.y;
            planes[plane][2] = four.z, planes[plane][3] = four.w;
        }
        QW_UNROLL
        for (int32_t i = 0; i < 4; i++)
            out[(first + i) % n_each] = tally_subtract(
                out[(first + i) % n_each],
                tally_of(planes[0][i], planes[1][i], planes[2][i], planes[3][i], planes[4][i]));
    }
    if (feature.crowded_bin < 0) return;
    const tally crowd = sum_slots(args, at, QW_MAX_CODES);
    EACH_BIN if (qw_lane() * n_each + k == feature.crowded_bin) out[k] =
        tally_subtract(out[k], crowd);
}

/* A kept histogram has each lane's k-th bin side by side, and so have its counts. */
QW_INLINE void complete_bins(const qw_resident_args *args, const qw_resident_search *own, item at,
                             bool is_heavy, int32_t n_each, tally *out) {
    qw_sum *cells = qw_global(kept_cells(args, own->node, features_of(args)[at.place]));
    int32_t *counts = (int32_t *)(cells + args->count_plane);
    const tally zero = {{0, 0}, 0};
    EACH_BIN {
        out[k].sum = is_heavy ? cells[k * QW_WARP + qw_lane()] : zero.sum;
        out[k].count = is_heavy && args->counts_rows ? counts[k * QW_WARP + qw_lane()] : 0;
    }
    subtract_slots(args, at, n_each, out);
    if (!is_heavy) EACH_BIN out[k] = tally_subtract(zero, out[k]);
    if (tasks_of(args)[at.task].depth + 1 >= args->max_depth) return;
    EACH_BIN {
        cells[k * QW_WARP + qw_lane()] = out[k].sum;
        if (args->counts_rows) counts[k * QW_WARP + qw_lane()] = out[k].count;
    }
}

QW_INLINE void estimate_counts(const qw_resident_args *args, const qw_resident_search *own,
                               int32_t n_each, lane_bins *bins) {
    const float count_factor = own->screen.count_factor;
    const bool is_exact = args->rules.count_plane;
    int32_t least = 0;
    EACH_BIN {
        bins->estimates[k] =
            is_exact ? bins->rows[k].count
                     : qw_screen_count(count_factor, qw_fast_float(bins->rows[k].sum.h));
        least = QW_MIN(least, bins->estimates[k]);
    }
    if (QW_USUALLY(least == 0)) return;
    EACH_BIN
    if (bins->estimates[k] < 0)
        bins->estimates[k] = count_in_doubles(&own->scan, bins->rows[k].sum.h);
}

/* Rows to the left of a threshold. */
typedef struct left_side {
    qw_sum sum;
    int32_t estimate;
} left_side;

QW_INLINE left_side add_bin(left_side left, const lane_bins *bins, int32_t k) {
    const left_side more = {qw_sum_add(left.sum, bins->rows[k].sum),
                            left.estimate + bins->estimates[k]};
    return more;
}

/* A bit for each of the lane's thresholds whose true counts fall short: a byte for the sweep down,
 * whose left side has the missing bin's rows too, and one for the sweep up. */
QW_INLINE uint32_t short_of_rows(const qw_resident_args *args, const qw_resident_search *own,
                                 const lane_bins *bins, int32_t n_each) {
    OPEN_SCAN(own);
    int32_t of_lane = 0;
    EACH_BIN of_lane += bins->rows[k].count;
    const int32_t through = qw_warp_scan(of_lane);
    const int32_t n_missing = (int32_t)scan.total.count - qw_shuffle(through, QW_WARP - 1);
    int32_t n_left = through - of_lane;
    uint32_t too_few = 0;
    EACH_BIN {
        n_left += bins->rows[k].count;
        too_few |= (uint32_t)!qw_has_rows(&scan, n_left + n_missing) << k |
                   (uint32_t)!qw_has_rows(&scan, n_left) << (LANE_POSITIONS + k);
    }
    return too_few;
}

/* Bounds the gain of the threshold after each of the lane's bins that is `tried`. */
QW_INLINE void bound_thresholds(const qw_resident_search *own, const lane_bins *bins,
                                int32_t n_each, left_side left, uint32_t tried, float *bounds) {
    const qw_screen screen = own->screen;
    const qw_sum total = own->scan.total.sum;
    const int64_t min_h = own->scan.least.sum.h;
    const int32_t min_count = (int32_t)own->scan.least.count;
    const int32_t max_count = (int32_t)own->scan.total.count - min_count;
    EACH_BIN {
        left = add_bin(left, bins, k);
        const qw_sum right = qw_sum_subtract(total, left.sum);
        const bool suffices = (left.estimate >= min_count) & (left.estimate <= max_count) &
                              (left.sum.h >= min_h) & (right.h >= min_h) & (tried >> k & 1);
        const float bound = bound_of(&screen, left.sum, right);
        bounds[k] = suffices ? bound : NO_BOUND;
    }
}

/* Works out the candidates whose bounds are near the top and then, if a limit on outputs held those
 * back, all that could still do better. */
QW_INLINE qw_split best_threshold(const qw_resident_args *args, const qw_resident_search *own,
                                  const qw_sweep *sweep, const lane_bins *bins, int32_t n_each,
                                  left_side before, uint32_t open, const float *bounds) {
    qw_split best = qw_no_split();
    float top = NO_BOUND;
    EACH_BIN top = fmaxf(top, open >> k & 1 ? bounds[k] : NO_BOUND);
    top = warp_top(top);
    float known = own->screen.shift;
    if (top < known) return best;
    float least = fmaxf(qw_screen_least(&own->screen, top), known);
    for (;;) {
        uint32_t contenders = 0;
        EACH_BIN contenders |= (uint32_t)(bounds[k] >= least) << k;
        contenders &= open;
        open &= ~contenders;
        for (; contenders; contenders &= contenders - 1) {
            const int32_t last = qw_lowest_bit(contenders);
            left_side left = before;
            EACH_BIN if (k <= last) left = add_bin(left, bins, k);
            const qw_side side = {left.sum, left.estimate};
            const int32_t threshold = qw_lane() * n_each + last;
            OPEN_SCAN(own);
            const qw_split found = qw_sweep_candidate(
                &scan, sweep, sweep->step > 0 ? threshold : sweep->first_bin - threshold - 1,
                sweep->step > 0 ? side : qw_other_side(&own->scan, side));
            const bool is_earlier = (threshold - best.rule.threshold) * sweep->step < 0;
            if (found.gain > best.gain || (found.gain == best.gain && is_earlier)) best = found;
        }
        best.rule.feature = sweep->feature;
        best.rule.default_left = sweep->default_left;
        best = warp_best(best, best.rule.threshold * sweep->step);
        known = fmaxf(known, qw_screen_gain(&own->screen, best.gain));
        if (known >= least) return best;
        least = known;
    }
}

/* No hessian is negative here, so a side only grows along a sweep, and the sweep's candidates are
 * just the thresholds whose sides both suffice. One prefix sum then serves both sweeps: going up,
 * it is the left side; going down, the left side also has what the sweep leaves out. */
QW_INLINE finding search_bins(const qw_resident_args *args, const qw_resident_search *own,
                              bool is_heavy, int32_t n_each) {
    const item at = own->item;
    const int32_t first = qw_lane() * n_each;
    const int32_t missing_bin = own->n_sweeps == 2 ? features_of(args)[at.place].missing_bin : -1;
    lane_bins bins;
    complete_bins(args, own, at, is_heavy, n_each, bins.rows);
    estimate_counts(args, own, n_each, &bins);
    const tally no_rows = {{0, 0}, 0};
    left_side of_lane = {{0, 0}, 0};
    int32_t n_missing = 0;
    uint32_t filled = 0;
    EACH_BIN {
        if (first + k == missing_bin)
            n_missing = bins.estimates[k], bins.rows[k] = no_rows, bins.estimates[k] = 0;
        const qw_side rows = {bins.rows[k].sum, bins.estimates[k] | bins.rows[k].count};
        filled |= (uint32_t)!qw_side_is_empty(rows) << k;
        of_lane = add_bin(of_lane, &bins, k);
    }
    filled |= (qw_ballot(filled & 1) >> 1 >> qw_lane() & 1) << n_each;
    const uint32_t short_in_sweeps =
        args->rules.min_true_count ? short_of_rows(args, own, &bins, n_each) : 0;
    const left_side through = {{qw_warp_scan64(of_lane.sum.g), qw_warp_scan64(of_lane.sum.h)},
                               qw_warp_scan(of_lane.estimate)};
    const qw_sum swept = {qw_shuffle(through.sum.g, QW_WARP - 1),
                          qw_shuffle(through.sum.h, QW_WARP - 1)};
    const qw_sum unswept = qw_sum_subtract(own->scan.total.sum, swept);
    const int32_t n_unswept =
        (int32_t)own->scan.total.count - qw_shuffle(through.estimate, QW_WARP - 1);
    left_side before = {qw_sum_add(qw_sum_subtract(through.sum, of_lane.sum), unswept),
                        through.estimate - of_lane.estimate + n_unswept};

    qw_split best = qw_no_split();
    bool is_live = false;
    QW_NO_UNROLL
    for (int32_t is_up = 0; is_up < own->n_sweeps; is_up++) {
        const qw_sweep *sweep = &own->sweeps[is_up];
        if (is_up) {
            before.sum = qw_sum_subtract(before.sum, unswept);
            before.estimate -= sweep->derives_first_count
                                   ? qw_shuffle(n_missing, missing_bin / n_each)
                                   : n_unswept;
        }
        const uint32_t in_sweep = (1U << QW_MIN(QW_MAX(sweep->length - first, 0), n_each)) - 1;
        const uint32_t tried = filled >> !is_up & in_sweep;
        const uint32_t too_few = short_in_sweeps >> is_up * LANE_POSITIONS & tried;
        float bounds[LANE_POSITIONS];
        bound_thresholds(own, &bins, n_each, before, tried, bounds);
        /* A candidate that the true counts rule out still keeps its feature alive. */
        QW_NO_UNROLL
        for (uint32_t is_ruled_out = 0; is_ruled_out < 2; is_ruled_out++) {
            const qw_split found = best_threshold(args, own, sweep, &bins, n_each, before,
                                                  is_ruled_out ? too_few : ~too_few, bounds);
            if (!is_ruled_out) qw_keep_sweep(&best, found, own->scan.shift);
            is_live |= found.gain > own->scan.shift;
            if (is_live || !qw_warp_any(too_few)) break;
        }
    }
    const finding found = {best, is_live};
    return found;
}

#endif
