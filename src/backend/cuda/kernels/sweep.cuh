/* A warp's full search of one numerical feature. Each lane takes 8 consecutive positions of a
 * sweep, bounds them in float32, and works out only the contenders in double. */
#ifndef QW_KERNELS_SWEEP_CUH
#define QW_KERNELS_SWEEP_CUH

#include "backend/cuda/kernels/stage.cuh"

enum { NEAR_CATEGORIES = WARP_STAGE * 3 / 2 };

/* A warp's state, in shared memory to spare registers. Lane 0 writes what the lanes have in common.
 */
typedef struct searcher {
    union {
        struct {
            qw_sum cells[WARP_STAGE]; /* the chunk in hand */
            int64_t counts[WARP_STAGE];
        };
        qw_category categories[NEAR_CATEGORIES];
    };
    qw_scan scan;
    qw_split of_sweep; /* the best so far */
    qw_split of_feature;
    qw_screen screen;
    qw_sweep sweep;
} searcher;

/* ---- A chunk's rows ------------------------------------------------------------------------- */

/* Where the lane's position number `k` is staged. */
QW_INLINE int32_t own_slot(int32_t k) {
    return slot_of(qw_lane() * LANE_POSITIONS) + k;
}

QW_INLINE qw_side own_rows(const searcher *self, int32_t k) {
    const qw_side rows = {self->cells[own_slot(k)], self->counts[own_slot(k)]};
    return rows;
}

/* Reads a chunk with coalesced loads, and leaves it where each lane finds its own positions. */
QW_INLINE void stage_chunk(searcher *self, int32_t start) {
    const qw_sweep sweep = self->sweep;
    const qw_sum *cells = qw_global(qw_global(self->scan.node)->cells) + sweep.first_cell;
    const qw_sum zero = {0, 0};
    qw_sum loaded[LANE_POSITIONS];
    QW_UNROLL
    for (int32_t k = 0; k < LANE_POSITIONS; k++) {
        const int32_t position = start + k * QW_WARP + qw_lane();
        const int32_t bin = qw_sweep_bin(&sweep, position);
        loaded[k] = position < sweep.length && bin != sweep.skipped_bin ? cells[bin] : zero;
    }
    const float count_factor = self->screen.count_factor;
    const int32_t first_slot = slot_of(qw_lane());
    const int32_t slot_step = slot_of(QW_WARP);
    uint32_t unsure = 0;
    qw_sync_warp();
    QW_UNROLL
    for (int32_t k = 0; k < LANE_POSITIONS; k++) {
        const int32_t count = qw_screen_count(count_factor, qw_fast_float(loaded[k].h));
        self->cells[first_slot + k * slot_step] = loaded[k];
        self->counts[first_slot + k * slot_step] = count;
        unsure |= (uint32_t)(count < 0) << k;
    }
    for (; unsure; unsure &= unsure - 1) {
        const int32_t slot = first_slot + qw_lowest_bit(unsure) * slot_step;
        self->counts[slot] = qw_estimate_count(&self->scan, self->cells[slot].h);
    }
    qw_sync_warp();
}

/* Replaces the lane's counts where they are not each bin's own estimate. */
QW_INLINE void recount_chunk(searcher *self, int32_t start, int64_t passed_h) {
    const qw_scan *scan = &self->scan;
    const qw_sweep *sweep = &self->sweep;
    if (scan->rules->count_plane) {
        for (int32_t k = 0, position = start + qw_lane() * LANE_POSITIONS;
             k < LANE_POSITIONS && position < sweep->length; k++, position++) {
            const int32_t bin = qw_sweep_bin(sweep, position);
            if (bin != sweep->skipped_bin)
                self->counts[own_slot(k)] = qw_cell_side(scan, sweep->first_cell + bin).count;
        }
    } else if (scan->rules->is_quantized) {
        int64_t own_h = 0;
        for (int32_t k = 0; k < LANE_POSITIONS; k++) own_h += self->cells[own_slot(k)].h;
        int64_t h = passed_h + qw_warp_scan64(own_h) - own_h;
        int64_t n_before = qw_estimate_count(scan, h);
        for (int32_t k = 0; k < LANE_POSITIONS; k++) {
            h += self->cells[own_slot(k)].h;
            self->counts[own_slot(k)] = qw_estimate_count(scan, h) - n_before;
            n_before += self->counts[own_slot(k)];
        }
    } else if (start == 0) {
        int64_t others = 0;
        for (int32_t bin = 1 + qw_lane(); bin <= sweep->length; bin += QW_WARP)
            others += qw_cell_side(scan, sweep->first_cell + bin).count;
        others = qw_warp_sum(others);
        if (qw_lane() == 0) self->counts[0] = scan->total.count - others;
    }
}

/* The rows before the lane's first position; moves `passed` past the whole chunk. */
QW_INLINE qw_side sum_chunk(const searcher *self, qw_side *passed) {
    qw_side own = own_rows(self, 0);
    QW_UNROLL
    for (int32_t k = 1; k < LANE_POSITIONS; k++) own = qw_side_add(own, own_rows(self, k));
    const qw_side through = {{qw_warp_scan64(own.sum.g), qw_warp_scan64(own.sum.h)},
                             qw_warp_scan64(own.count)};
    const qw_side below = {qw_sum_subtract(through.sum, own.sum), through.count - own.count};
    const qw_side before = qw_side_add(*passed, below);
    *passed = qw_side_add(*passed, side_of_lane(through, QW_WARP - 1));
    return before;
}

/* ---- Its candidates ------------------------------------------------------------------------- */

/* A bit for each of the lane's positions that the sweep tries, where that is not all but gaps. */
QW_INLINE uint32_t tried_positions(const searcher *self, int32_t start) {
    uint32_t tried = 0;
    for (int32_t k = 0, position = start + qw_lane() * LANE_POSITIONS;
         k < LANE_POSITIONS && position < self->sweep.length; k++, position++)
        tried |= (uint32_t)qw_sweep_tries(&self->sweep, position, own_rows(self, k)) << k;
    return tried;
}

/* Bounds the lane's candidates. True if the sweep ends in this chunk. */
QW_INLINE bool bound_chunk(const searcher *self, int32_t start, qw_side near, float *bounds) {
    const qw_screen screen = self->screen;
    const qw_side total = self->scan.total;
    const qw_side least = self->scan.least;
    uint32_t tried = 0;
    uint32_t too_near = 0;
    uint32_t too_far = 0;
    QW_UNROLL
    for (int32_t k = 0; k < LANE_POSITIONS; k++) {
        const qw_side rows = own_rows(self, k);
        near = qw_side_add(near, rows);
        const qw_side far = qw_side_subtract(total, near);
        if (!qw_side_is_empty(rows)) tried |= 1U << k;
        if (!qw_side_reaches(near, least)) too_near |= 1U << k;
        if (!qw_side_reaches(far, least)) too_far |= 1U << k;
        bounds[k] = bound_of(&screen, near.sum, far.sum);
    }
    if (!self->sweep.repeats_over_gaps) tried = tried_positions(self, start);
    const uint32_t ends = too_far & ~too_near;
    const uint32_t ended_lanes = qw_ballot(ends != 0);
    tried &= ended_lanes & qw_lanes_below() ? 0 : ~too_near & ~ends & (ends - 1);
    QW_UNROLL
    for (int32_t k = 0; k < LANE_POSITIONS; k++)
        if (!(tried >> k & 1)) bounds[k] = NO_BOUND;
    return ended_lanes != 0;
}

/* Works out the lanes' contenders, a bit for each position, and keeps the sweep's best. Returns
 * that one's gain in the screen's units. */
QW_INLINE float try_contenders(searcher *self, int32_t start, qw_side before, uint32_t contenders) {
    const qw_sweep *sweep = &self->sweep;
    qw_split best = self->of_sweep;
    for (int32_t k = 0; contenders; contenders &= contenders - 1) {
        for (; k <= qw_lowest_bit(contenders); k++) before = qw_side_add(before, own_rows(self, k));
        const int32_t position = start + qw_lane() * LANE_POSITIONS + k - 1;
        const qw_split found = qw_sweep_candidate(&self->scan, sweep, position, before);
        const bool is_earlier = (found.rule.threshold - best.rule.threshold) * sweep->step < 0;
        if (found.gain > best.gain || (found.gain == best.gain && is_earlier)) best = found;
    }
    best.rule.feature = sweep->feature;
    best.rule.default_left = sweep->default_left;
    best = warp_best(best, best.rule.threshold * sweep->step);
    qw_sync_warp();
    if (qw_lane() == 0) self->of_sweep = best;
    qw_sync_warp();
    return qw_screen_gain(&self->screen, best.gain);
}

/* Tries the candidates whose bounds are near the top and then, if constraints held those back, all
 * that could still do better. Returns the bound under which a candidate is now of no interest. */
QW_INLINE float settle_chunk(searcher *self, int32_t start, qw_side before, float *bounds,
                             float least, float known) {
    for (;;) {
        uint32_t contenders = 0;
        QW_UNROLL
        for (int32_t k = 0; k < LANE_POSITIONS; k++) {
            if (!(bounds[k] >= least)) continue;
            contenders |= 1U << k;
            bounds[k] = NO_BOUND;
        }
        known = fmaxf(known, try_contenders(self, start, before, contenders));
        if (known >= least) return known;
        least = known;
    }
}

QW_INLINE void run_sweep(searcher *self, const qw_split_rules *rules) {
    qw_side passed = {{0, 0}, 0};
    float known = self->screen.shift;
    bool has_ended = false;
    for (int32_t start = 0; start < self->sweep.length && !has_ended; start += CHUNK_POSITIONS) {
        float bounds[LANE_POSITIONS];
        stage_chunk(self, start);
        if (rules->count_plane || rules->is_quantized || self->sweep.derives_first_count)
            recount_chunk(self, start, passed.sum.h);
        const qw_side before = sum_chunk(self, &passed);
        has_ended = bound_chunk(self, start, before, bounds);
        float top = bounds[0];
        QW_UNROLL
        for (int32_t k = 1; k < LANE_POSITIONS; k++) top = fmaxf(top, bounds[k]);
        top = warp_top(top);
        if (top < known) continue;
        const float least = fmaxf(qw_screen_least(&self->screen, top), known);
        known = settle_chunk(self, start, before, bounds, least, known);
    }
}

QW_INLINE void filter_sweep(searcher *self) {
    const qw_sweep sweep = self->sweep;
    int32_t first = sweep.length;
    int32_t last = -1;
    int64_t n_passed = 0;
    QW_NO_UNROLL
    for (int32_t start = 0; start < sweep.length; start += QW_WARP) {
        const int32_t position = start + qw_lane();
        const bool is_inside = position < sweep.length;
        const int64_t n_near =
            n_passed +
            qw_warp_scan64(is_inside ? qw_sweep_true_count(&self->scan, &sweep, position) : 0);
        n_passed = qw_shuffle(n_near, QW_WARP - 1);
        if (!is_inside || !qw_has_rows(&self->scan, n_near)) continue;
        first = QW_MIN(first, position);
        last = position;
    }
    first = qw_warp_min(first);
    last = qw_warp_max(last);
    qw_sync_warp();
    if (qw_lane() == 0) qw_sweep_narrow(&self->sweep, first, last);
    qw_sync_warp();
}

/* Sets `self->of_feature`. */
QW_INLINE void search_numbers(searcher *self, const qw_split_rules *rules, int32_t feature) {
    QW_NO_UNROLL
    for (int32_t i = 0; i < qw_sweep_count(&rules->features[feature]); i++) {
        qw_sync_warp();
        if (qw_lane() == 0) {
            self->sweep = qw_sweep_begin(rules, self->scan.node, feature, i);
            self->of_sweep = qw_no_split();
        }
        qw_sync_warp();
        if (self->scan.node->true_counts) filter_sweep(self);
        run_sweep(self, rules);
        if (qw_lane() == 0) qw_keep_sweep(&self->of_feature, self->of_sweep, self->scan.shift);
    }
}

#endif
