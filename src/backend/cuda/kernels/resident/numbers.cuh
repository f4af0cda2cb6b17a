/* A warp's search of a numerical feature, with its bins in registers. It names each sweep's best
 * threshold, and nearly always can tell that one from the bounds alone, with no double. */
#ifndef QW_KERNELS_RESIDENT_NUMBERS_CUH
#define QW_KERNELS_RESIDENT_NUMBERS_CUH

#include "backend/cuda/kernels/resident/offer.cuh"

/* At first of each bin, and then of the lane's bins up to it. Floats count exactly, as there are
 * under 2^24 rows, and cards add them twice as fast as integers. */
typedef struct lane_bins {
    qw_sum sums[LANE_POSITIONS];
    float estimates[LANE_POSITIONS];
    int32_t counts[LANE_POSITIONS]; /* 0 without a plane for them */
} lane_bins;

/* ---- The bins ------------------------------------------------------------------------------- */

QW_INLINE void load_plane(const uint32_t *slots, int32_t plane, uint32_t *out) {
    QW_UNROLL
    for (int32_t k = 0; k < LANE_POSITIONS; k += 4) {
        const uint4 four = *(const uint4 *)(slots + plane * (QW_MAX_CODES + QW_CROWD_SLOTS) + k);
        out[k] = four.x, out[k + 1] = four.y, out[k + 2] = four.z, out[k + 3] = four.w;
    }
}

/* The lighter child's bins. */
QW_INLINE void load_slots(const qw_resident_args *args, item at, int32_t crowded_bin,
                          int32_t n_each, lane_bins *out) {
    const uint32_t *slots = scratch_of(args) + at.first_word + qw_lane() * LANE_POSITIONS;
    uint32_t planes[QW_PLANE_COUNT + 1][LANE_POSITIONS] = {{0}};
    QW_UNROLL
    for (int32_t plane = 0; plane <= QW_PLANE_COUNT; plane++)
        if (plane < QW_PLANE_COUNT || args->counts_rows) load_plane(slots, plane, planes[plane]);
    QW_UNROLL
    for (int32_t i = 0; i < LANE_POSITIONS; i++) {
        const tally own =
            tally_of(planes[0][i], planes[1][i], planes[2][i], planes[3][i], planes[4][i]);
        out->sums[i % n_each] = i < n_each ? own.sum : qw_sum_add(out->sums[0], own.sum);
        out->counts[i % n_each] = i < n_each ? own.count : out->counts[0] + own.count;
    }
    if (n_each == 1 || crowded_bin < 0) return;
    const tally crowd = sum_slots(args, at, QW_MAX_CODES);
    EACH_BIN if (qw_lane() * n_each + k == crowded_bin) out->sums[k] = crowd.sum,
                                                        out->counts[k] = crowd.count;
}

/* A kept histogram has each lane's k-th bin side by side, and so have its counts, in words. */
QW_INLINE void complete_bins(const qw_resident_args *args, const qw_resident_search *own,
                             qw_word_feature feature, bool is_heavy, int32_t n_each,
                             lane_bins *out) {
    qw_sum *first = qw_global(kept_cells(args, own->node, feature));
    qw_sum *cells = first + qw_lane();
    int32_t *counts =
        (int32_t *)(first - feature.first_cell) + args->count_word + feature.first_cell + qw_lane();
    const bool is_kept = tasks_of(args)[own->item.task].depth + 1 < args->max_depth;
    lane_bins parent;
    if (is_heavy) {
        EACH_BIN parent.sums[k] = cells[k * QW_WARP];
        EACH_BIN parent.counts[k] = args->counts_rows ? counts[k * QW_WARP] : 0;
        load_slots(args, own->item, feature.crowded_bin, n_each, out);
        EACH_BIN out->sums[k] = qw_sum_subtract(parent.sums[k], out->sums[k]);
        if (args->counts_rows) EACH_BIN out->counts[k] = parent.counts[k] - out->counts[k];
    } else {
        load_slots(args, own->item, feature.crowded_bin, n_each, out);
    }
    if (!is_kept) return;
    EACH_BIN cells[k * QW_WARP] = out->sums[k];
    if (args->counts_rows) EACH_BIN counts[k * QW_WARP] = out->counts[k];
}

QW_INLINE void estimate_counts(const qw_resident_args *args, const qw_resident_search *own,
                               int32_t n_each, lane_bins *bins) {
    if (args->rules.count_plane) {
        EACH_BIN bins->estimates[k] = (float)bins->counts[k];
        return;
    }
    const float count_factor = own->count_factor;
    float doubt = 0;
    EACH_BIN {
        const float count = qw_fast_float(bins->sums[k].h) * count_factor;
        bins->estimates[k] = qw_nearest_count(count);
        doubt = fmaxf(doubt, qw_count_doubt(count));
    }
    if (QW_USUALLY(doubt < 0.5F)) return;
    EACH_BIN bins->estimates[k] = (float)qw_estimate_count(&own->scan, bins->sums[k].h);
}

/* Empties the missing bin, and gives every lane the estimate of its count. */
QW_INLINE float set_missing_aside(int32_t missing_bin, int32_t n_each, lane_bins *bins) {
    const qw_sum zero = {0, 0};
    float estimate = 0;
    EACH_BIN if (qw_lane() * n_each + k == missing_bin) {
        estimate = bins->estimates[k];
        bins->sums[k] = zero, bins->estimates[k] = 0, bins->counts[k] = 0;
    }
    return qw_shuffle(estimate, missing_bin / n_each);
}

/* A bit for each of the lane's bins that has rows, and one for the next lane's first. */
QW_INLINE uint32_t filled_bins(const lane_bins *bins, int32_t n_each) {
    uint32_t filled = 0;
    EACH_BIN {
        const qw_side rows = {bins->sums[k], (uint32_t)bins->counts[k]};
        if (!qw_side_is_empty(rows)) filled |= 1U << k;
    }
    return filled | (qw_ballot(filled & 1) >> 1 >> qw_lane() & 1) << n_each;
}

/* ---- Thresholds ----------------------------------------------------------------------------- */

/* Rows to the left of the lane's bins. */
typedef struct left_side {
    qw_sum sum;
    float estimate;
} left_side;

/* A bit for each of the lane's thresholds whose true counts fall short: a byte for the sweep down,
 * whose left side has the missing bin's rows too, and one for the sweep up. */
QW_INLINE uint32_t short_of_rows(const qw_resident_args *args, const qw_resident_search *own,
                                 const lane_bins *bins, int32_t n_each) {
    const int32_t least = args->rules.min_true_count;
    const int32_t n_rows = (int32_t)own->scan.total.count;
    int32_t of_lane = 0;
    EACH_BIN of_lane += bins->counts[k];
    const int32_t through = qw_warp_scan(of_lane);
    const int32_t n_missing = n_rows - qw_shuffle(through, QW_WARP - 1);
    const uint32_t n_spare = (uint32_t)(n_rows - 2 * least);
    int32_t n_over = through - of_lane - least;
    uint32_t too_few = 0;
    EACH_BIN {
        n_over += bins->counts[k];
        if ((uint32_t)(n_over + n_missing) > n_spare) too_few |= 1U << k;
        if ((uint32_t)n_over > n_spare) too_few |= 1U << (LANE_POSITIONS + k);
    }
    return too_few;
}

/* Bounds the gain of the threshold after each of the lane's bins that is `tried`, and gives the
 * warp's top bound. Each side is taken less the least that it may have, so that one sign bit says
 * whether both suffice. */
QW_INLINE float bound_thresholds(const qw_resident_search *own, const lane_bins *bins,
                                 int32_t n_each, left_side before, uint32_t tried, float *bounds) {
    const qw_sum least = {0, own->scan.least.sum.h};
    const float n_least = (float)(int32_t)own->scan.least.count;
    const qw_sum over_left = qw_sum_subtract(before.sum, least);
    const qw_sum over_right =
        qw_sum_subtract(qw_sum_subtract(own->scan.total.sum, before.sum), least);
    const float n_over_left = before.estimate - n_least;
    const float n_over_right = (float)(int32_t)own->scan.total.count - before.estimate - n_least;
    qw_screen screen = state()->screen;
    screen.l2 += qw_fast_float(least.h);
    float top = NO_BOUND;
    EACH_BIN {
        const qw_sum left = qw_sum_add(over_left, bins->sums[k]);
        const qw_sum right = qw_sum_subtract(over_right, bins->sums[k]);
        const uint32_t signs = (uint32_t)((left.h | right.h) >> 32) |
                               qw_float_bits(n_over_left + bins->estimates[k]) |
                               qw_float_bits(n_over_right - bins->estimates[k]);
        const float bound = bound_of(&screen, left, right);
        bounds[k] = ((int32_t)signs >= 0) & (tried >> k & 1) ? bound : NO_BOUND;
        top = fmaxf(top, bounds[k]);
    }
    return warp_top(top);
}

QW_INLINE qw_resident_candidate candidate_at(const lane_bins *bins, int32_t n_each,
                                             left_side before, int32_t position) {
    left_side own = {bins->sums[0], bins->estimates[0]};
    EACH_BIN if (k == position) own.sum = bins->sums[k], own.estimate = bins->estimates[k];
    const qw_resident_candidate candidate = {qw_sum_add(before.sum, own.sum),
                                             (int32_t)(before.estimate + own.estimate),
                                             qw_lane() * n_each + position};
    return candidate;
}

QW_INLINE uint32_t bounds_from(const float *bounds, int32_t n_each, float least) {
    uint32_t reached = 0;
    EACH_BIN if (bounds[k] >= least) reached |= 1U << k;
    return reached;
}

/* Says whether a threshold gains anything. One lane is then left with the best as its only
 * contender. Where bounds cannot tell, it works out the contenders and then, if a limit on outputs
 * held those back, all that could still do better. */
QW_INLINE bool choose_threshold(const qw_resident_args *args, const qw_resident_search *own,
                                const lane_bins *bins, int32_t n_each, left_side before,
                                uint32_t tried, int32_t step, uint32_t *contenders) {
    const qw_screen *screen = &state()->screen;
    float bounds[LANE_POSITIONS];
    const float top = bound_thresholds(own, bins, n_each, before, tried, bounds);
    float known = own->shift;
    if (top < known) return false;
    const float sure = qw_screen_least(screen, top);
    float least = fmaxf(sure, known);
    *contenders = bounds_from(bounds, n_each, least);
    const bool is_alone = qw_warp_sum(qw_popcount(*contenders)) == 1;
    if (QW_USUALLY(is_alone && screen->is_tight && sure > fmaxf(known, 0))) return true;

    double best_gain = -QW_INFINITY;
    int32_t best = 0;
    // NOLINTNEXTLINE(cert-flp30-c): `least` does not count the turns
    for (uint32_t done = 0;; least = known) {
        for (uint32_t open = bounds_from(bounds, n_each, least) & ~done; open; open &= open - 1) {
            const int32_t position = qw_lowest_bit(open);
            qw_split found = split_of(candidate_at(bins, n_each, before, position));
            OPEN_SCAN(own);
            const double gain = qw_candidate_gain(&scan, &found);
            if (gain > best_gain || (gain == best_gain && (position - best) * step < 0))
                best_gain = gain, best = position;
            done |= 1U << position;
        }
        const int32_t lane = best_lane(best_gain, qw_lane() * step);
        const double gain = qw_shuffle(best_gain, lane);
        *contenders = (uint32_t)(lane == qw_lane()) << best;
        known = fmaxf(known, qw_screen_gain(screen, gain));
        if (known >= least) return gain > own->scan.shift;
    }
}

/* No hessian is negative here, so a side only grows along a sweep, and the sweep's candidates are
 * just the thresholds whose sides both suffice. One prefix sum then serves both sweeps: going up,
 * it is the left side; going down, the left side also has what the sweep leaves out. */
QW_INLINE void search_bins(const qw_resident_args *args, qw_resident_search *own, bool is_heavy,
                           int32_t n_each) {
    const qw_word_feature feature = features_of(args)[own->item.place];
    const int32_t n_sweeps = own->n_sweeps;
    lane_bins bins;
    complete_bins(args, own, feature, is_heavy, n_each, &bins);
    estimate_counts(args, own, n_each, &bins);
    const float n_missing =
        n_sweeps == 2 ? set_missing_aside(feature.missing_bin, n_each, &bins) : 0;
    const uint32_t filled = filled_bins(&bins, n_each);
    const uint32_t too_few =
        args->rules.min_true_count ? short_of_rows(args, own, &bins, n_each) : 0;
    EACH_BIN if (k > 0) {
        bins.sums[k] = qw_sum_add(bins.sums[k - 1], bins.sums[k]);
        bins.estimates[k] += bins.estimates[k - 1];
    }
    const left_side of_lane = {bins.sums[n_each - 1], bins.estimates[n_each - 1]};
    const left_side through = {{qw_warp_scan64(of_lane.sum.g), qw_warp_scan64(of_lane.sum.h)},
                               (float)qw_warp_scan((int32_t)of_lane.estimate)};
    const qw_sum swept = {qw_shuffle(through.sum.g, QW_WARP - 1),
                          qw_shuffle(through.sum.h, QW_WARP - 1)};
    const left_side unswept = {qw_sum_subtract(own->scan.total.sum, swept),
                               (float)(int32_t)own->scan.total.count -
                                   qw_shuffle(through.estimate, QW_WARP - 1)};
    const left_side below = {qw_sum_subtract(through.sum, of_lane.sum),
                             through.estimate - of_lane.estimate};

    /* A candidate that the true counts rule out still keeps its feature alive, so if no other does,
     * each sweep has a second turn with those. */
    bool is_live = false;
    QW_NO_UNROLL
    for (int32_t turn = 0; turn < n_sweeps || (!is_live && turn < 2 * n_sweeps); turn++) {
        const int32_t is_up = turn & (n_sweeps - 1);
        const int32_t n_in_sweep =
            QW_MIN(QW_MAX(own->lengths[is_up] - qw_lane() * n_each, 0), n_each);
        const uint32_t ruled_out = too_few >> is_up * LANE_POSITIONS;
        const uint32_t tried = filled >> !is_up & ((1U << n_in_sweep) - 1) &
                               (turn < n_sweeps ? ~ruled_out : ruled_out);
        if (!qw_warp_any(tried)) continue;
        left_side before = below;
        if (!is_up) before.sum = qw_sum_add(before.sum, unswept.sum);
        if (!is_up || own->derives_first_count)
            before.estimate += unswept.estimate - (is_up ? n_missing : 0);
        uint32_t best = 0;
        if (!choose_threshold(args, own, &bins, n_each, before, tried, is_up ? 1 : -1, &best))
            continue;
        is_live = true;
        if (best && turn < n_sweeps)
            own->candidates[is_up] = candidate_at(&bins, n_each, before, qw_lowest_bit(best));
    }
    if (qw_lane() == 0) own->is_live = is_live;
}

#endif
