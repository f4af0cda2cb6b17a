/* A warp's search of one numerical feature. Each lane takes 8 consecutive positions of a sweep,
 * screens them in float32, and works out only the contenders in double. */
#ifndef QW_KERNELS_SWEEP_CUH
#define QW_KERNELS_SWEEP_CUH

#include "backend/cuda/kernels/device.cuh"
#include "math/screen.h"

enum {
    LANE_POSITIONS = 8,
    CHUNK_POSITIONS = LANE_POSITIONS * QW_WARP,
    LANE_STAGE = LANE_POSITIONS + 1, /* padded, against bank conflicts */
    WARP_STAGE = LANE_STAGE * QW_WARP,
};

#define NO_BOUND qw_as_float(0xFF800000U) /* -infinity */

typedef struct searcher {
    qw_scan scan;
    qw_screen screen;
    qw_sum *stage; /* WARP_STAGE cells of shared memory */
    float rival;   /* the screen's bound for the best feature so far */
    bool is_live;  /* the feature in hand has a candidate, though it may have been dismissed */
} searcher;

/* A lane's positions of one chunk. */
typedef struct lane_run {
    qw_side before;
    int64_t counts[LANE_POSITIONS];
    float bounds[LANE_POSITIONS];
    int32_t first;
} lane_run;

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

/* Gives every lane the best of their candidates, which are all of one feature and kind. */
QW_INLINE qw_split warp_best(qw_split own, int32_t order) {
    const int32_t lane = best_lane(own.gain, order);
    own.gain = qw_shuffle(own.gain, lane);
    own.left = side_of_lane(own.left, lane);
    own.rule.threshold = qw_shuffle(own.rule.threshold, lane);
    return own;
}

QW_INLINE int64_t first_bin_count(const searcher *self, const qw_sweep *sweep) {
    const qw_sum *cells = self->scan.node->cells + sweep->first_cell;
    int64_t others = 0;
    for (int32_t bin = 1 + qw_lane(); bin <= sweep->length; bin += QW_WARP)
        others += qw_screen_count(&self->screen, &self->scan, cells[bin].h);
    return self->scan.total.count - qw_warp_sum(others);
}

/* Reads a chunk with coalesced loads, and leaves it where each lane finds its own positions. */
QW_INLINE void stage_chunk(const searcher *self, const qw_sweep *sweep, int32_t start) {
    const qw_sum *cells = self->scan.node->cells + sweep->first_cell;
    const qw_sum zero = {0, 0};
    qw_sum loaded[LANE_POSITIONS];
    QW_UNROLL
    for (int32_t k = 0; k < LANE_POSITIONS; k++) {
        const int32_t position = start + k * QW_WARP + qw_lane();
        const int32_t bin = qw_sweep_bin(sweep, position);
        loaded[k] = position < sweep->length && bin != sweep->skipped_bin ? cells[bin] : zero;
    }
    qw_sync_warp();
    QW_UNROLL
    for (int32_t k = 0; k < LANE_POSITIONS; k++) {
        const int32_t i = k * QW_WARP + qw_lane();
        self->stage[i + i / LANE_POSITIONS] = loaded[k];
    }
    qw_sync_warp();
}

QW_INLINE const qw_sum *lane_cells(const searcher *self) {
    return self->stage + qw_lane() * LANE_STAGE;
}

/* Counts the rows at the lane's positions, and moves `passed` past the whole chunk. */
QW_INLINE void sum_chunk(const searcher *self, const qw_sweep *sweep, qw_side *passed,
                         lane_run *run) {
    const qw_split_rules *rules = self->scan.rules;
    qw_side own = {{0, 0}, 0};
    QW_UNROLL
    for (int32_t k = 0; k < LANE_POSITIONS; k++) {
        const qw_sum cell = lane_cells(self)[k];
        run->counts[k] = qw_screen_count(&self->screen, &self->scan, cell.h);
        own.sum = qw_sum_add(own.sum, cell);
    }
    if (rules->count_plane) {
        const qw_sum *counts = self->scan.node->cells + rules->count_plane + sweep->first_cell;
        QW_UNROLL
        for (int32_t k = 0; k < LANE_POSITIONS; k++) {
            const int32_t bin = qw_sweep_bin(sweep, run->first + k);
            const bool adds = run->first + k < sweep->length && bin != sweep->skipped_bin;
            run->counts[k] = adds ? counts[bin].h : 0;
        }
    }
    if (sweep->derives_first_count && qw_shuffle(run->first, 0) == 0) {
        const int64_t count = first_bin_count(self, sweep);
        if (qw_lane() == 0) run->counts[0] = count;
    }
    QW_UNROLL
    for (int32_t k = 0; k < LANE_POSITIONS; k++) own.count += run->counts[k];

    const qw_side through = {{qw_warp_scan64(own.sum.g), qw_warp_scan64(own.sum.h)},
                             qw_warp_scan64(own.count)};
    const qw_side below = {qw_sum_subtract(through.sum, own.sum), through.count - own.count};
    run->before = qw_side_add(*passed, below);
    *passed = qw_side_add(*passed, side_of_lane(through, QW_WARP - 1));
}

QW_INLINE float side_bound(const qw_screen *screen, qw_sum sum) {
    return qw_fast_divide(qw_screen_numerator(screen, (float)sum.g), (float)sum.h + screen->l2);
}

/* Bounds the lane's candidates. True if the sweep ends in this chunk. */
QW_INLINE bool bound_chunk(const searcher *self, const qw_sweep *sweep, lane_run *run) {
    const qw_scan *scan = &self->scan;
    qw_side near = run->before;
    bool has_ended = false;
    QW_UNROLL
    for (int32_t k = 0; k < LANE_POSITIONS; k++) {
        const qw_side rows = {lane_cells(self)[k], run->counts[k]};
        near = qw_side_add(near, rows);
        if (!qw_counts_each_bin(scan->rules))
            near.count = qw_screen_count(&self->screen, scan, near.sum.h);
        const qw_side far = qw_other_side(scan, near);
        const bool near_suffices = run->first + k < sweep->length && qw_side_suffices(scan, near);
        has_ended |= near_suffices && !qw_side_suffices(scan, far);
        const float bound = qw_screen_total(side_bound(&self->screen, near.sum),
                                            side_bound(&self->screen, far.sum));
        const bool is_tried = qw_sweep_tries(sweep, run->first + k, rows);
        run->bounds[k] = near_suffices && !has_ended && is_tried ? bound : NO_BOUND;
    }
    const uint32_t ended = qw_ballot(has_ended);
    QW_UNROLL
    for (int32_t k = 0; k < LANE_POSITIONS; k++)
        if (ended & qw_lanes_below()) run->bounds[k] = NO_BOUND;
    return ended != 0;
}

/* Works out the lane's candidates whose bounds reach `least`, each only once. */
QW_INLINE void try_contenders(const searcher *self, const qw_sweep *sweep, lane_run *run,
                              float least, qw_split *best) {
    uint32_t contenders = 0;
    QW_UNROLL
    for (int32_t k = 0; k < LANE_POSITIONS; k++) {
        if (!(run->bounds[k] >= least)) continue;
        contenders |= 1U << k;
        run->bounds[k] = NO_BOUND;
    }
    for (; contenders; contenders &= contenders - 1) {
        const int32_t last = qw_lowest_bit(contenders);
        qw_side near = run->before;
        QW_UNROLL
        for (int32_t k = 0; k < LANE_POSITIONS; k++) {
            const qw_side rows = {lane_cells(self)[k], run->counts[k]};
            if (k <= last) near = qw_side_add(near, rows);
        }
        if (!qw_counts_each_bin(self->scan.rules))
            near.count = qw_estimate_count(&self->scan, near.sum.h);
        const qw_split found = qw_sweep_candidate(&self->scan, sweep, run->first + last, near);
        const bool is_earlier = (found.rule.threshold - best->rule.threshold) * sweep->step < 0;
        if (found.gain > best->gain || (found.gain == best->gain && is_earlier)) *best = found;
    }
}

QW_INLINE qw_split run_sweep(searcher *self, const qw_sweep *sweep) {
    const qw_screen *screen = &self->screen;
    qw_split best = qw_no_split();
    qw_side passed = {{0, 0}, 0};
    float known = screen->shift; /* a candidate bounded below this is of no interest */
    bool has_tried = false;
    bool has_ended = false;
    for (int32_t start = 0; start < sweep->length && !has_ended; start += CHUNK_POSITIONS) {
        lane_run run;
        run.first = start + qw_lane() * LANE_POSITIONS;
        stage_chunk(self, sweep, start);
        sum_chunk(self, sweep, &passed, &run);
        has_ended = bound_chunk(self, sweep, &run);
        float top = NO_BOUND;
        QW_UNROLL
        for (int32_t k = 0; k < LANE_POSITIONS; k++) top = fmaxf(top, run.bounds[k]);
        top = warp_top(top);
        if (top < known) continue;
        if (qw_screen_dismisses(screen, top, self->rival)) {
            self->is_live = true;
            continue;
        }
        /* Try those near the top. If constraints held them back, try all that could do better. */
        has_tried = true;
        for (float least = fmaxf(qw_screen_least(top), known);; least = known) {
            try_contenders(self, sweep, &run, least, &best);
            known = fmaxf(known, warp_top(qw_screen_gain(screen, best.gain)));
            if (known >= least) break;
        }
    }
    if (!has_tried) return best;
    best.rule.feature = sweep->feature;
    best.rule.default_left = sweep->default_left;
    return warp_best(best, best.rule.threshold * sweep->step);
}

QW_INLINE qw_split search_numbers(searcher *self, int32_t feature) {
    qw_split best = qw_no_split();
    QW_NO_UNROLL
    for (int32_t i = 0; i < qw_sweep_count(&self->scan.rules->features[feature]); i++) {
        const qw_sweep sweep = qw_sweep_begin(&self->scan, feature, i);
        qw_keep_sweep(&best, run_sweep(self, &sweep), self->scan.shift);
    }
    return best;
}

#endif
