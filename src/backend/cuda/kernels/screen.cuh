/* The pass that reads every cell of a wave's histograms, and so must keep up with memory.
 *
 * It completes a feature's cells and, in the common case, bounds both its sweeps at once in
 * float32, with exact counts. That settles whether nearly every feature is live, and that it loses
 * to another. Whatever it cannot settle gets an infinite top, and is left to the full search. */
#ifndef QW_KERNELS_SCREEN_CUH
#define QW_KERNELS_SCREEN_CUH

#include "backend/cuda/kernels/stage.cuh"

enum { LOADS_AT_ONCE = 4, MAX_ROWS = (1 << 30) - 1 };

/* A warp's state, in shared memory. */
typedef struct screener {
    qw_sum cells[WARP_STAGE];
    int32_t counts[WARP_STAGE];
    qw_scan scan;
    qw_screen screen;
} screener;

/* What the pass needs of a feature, in few enough words to hand from lane to lane. */
typedef struct outline {
    int32_t first_cell;
    int32_t n_bins;
    int32_t absent_bin;
    int32_t missing_bin; /* set aside for the two sweeps; or -1 */
    bool derives_first_count;
    bool is_screened;
} outline;

QW_INLINE outline outline_of(const qw_feature *feature) {
    const bool has_two = qw_sweep_count(feature) == 2;
    const outline own = {
        feature->first_cell,
        feature->n_bins,
        feature->absent_bin,
        has_two ? qw_missing_bin(feature) : -1,
        has_two && feature->missing == QW_MISSING_NAN && feature->frequent_bin == 0,
        !feature->is_categorical && feature->n_bins <= CHUNK_POSITIONS,
    };
    return own;
}

QW_INLINE outline outline_of_lane(outline own, int32_t lane) {
    const int32_t flags = qw_shuffle(own.derives_first_count + 2 * own.is_screened, lane);
    const outline theirs = {qw_shuffle(own.first_cell, lane),
                            qw_shuffle(own.n_bins, lane),
                            qw_shuffle(own.absent_bin, lane),
                            qw_shuffle(own.missing_bin, lane),
                            (flags & 1) != 0,
                            (flags & 2) != 0};
    return theirs;
}

/* Subtracts the sibling's cells, derives the absent one, and stages the first chunk. The sibling's
 * warp may be writing its own absent cell meanwhile, so that one is never read. */
QW_INLINE void complete_plane(screener *self, const qw_search *node, outline feature, int32_t plane,
                              bool is_counts) {
    const bool subtracts = node->sibling != NULL;
    qw_sum *cells = qw_global(is_counts && !plane ? node->true_counts : node->cells) +
                    (plane + feature.first_cell);
    const qw_sum *sibling =
        subtracts ? qw_global(node->sibling) + (plane + feature.first_cell) : cells;
    const qw_sum zero = {0, 0};
    qw_sum others = zero;
    qw_sync_warp();
    QW_NO_UNROLL
    for (int32_t first = qw_lane(); first < feature.n_bins; first += LOADS_AT_ONCE * QW_WARP) {
        qw_sum loaded[LOADS_AT_ONCE];    /* the loads go before any store, so that they overlap */
        bool has_changed[LOADS_AT_ONCE]; /* a sibling of few rows leaves most cells as they are */
        QW_UNROLL
        for (int32_t k = 0, bin = first; k < LOADS_AT_ONCE; k++, bin += QW_WARP) {
            const bool is_stored = bin < feature.n_bins && bin != feature.absent_bin;
            const qw_sum taken = is_stored && subtracts ? sibling[bin] : zero;
            loaded[k] = qw_sum_subtract(is_stored ? cells[bin] : zero, taken);
            has_changed[k] = (taken.g | taken.h) != 0;
        }
        QW_UNROLL
        for (int32_t k = 0, bin = first; k < LOADS_AT_ONCE; k++, bin += QW_WARP) {
            if (has_changed[k]) cells[bin] = loaded[k];
            if (first < CHUNK_POSITIONS) self->cells[slot_of(bin)] = loaded[k];
            others = qw_sum_add(others, loaded[k]);
        }
    }
    if (feature.absent_bin >= 0) {
        const qw_sum count = {0, self->scan.total.count};
        const qw_sum all_others = {qw_warp_sum(others.g), qw_warp_sum(others.h)};
        const qw_sum absent = qw_sum_subtract(is_counts ? count : self->scan.total.sum, all_others);
        if (qw_lane() == feature.absent_bin % QW_WARP) {
            cells[feature.absent_bin] = absent;
            if (feature.is_screened) self->cells[slot_of(feature.absent_bin)] = absent;
        }
    }
    qw_sync_warp();
}

QW_INLINE tally staged(const screener *self, int32_t slot) {
    const tally rows = {self->cells[slot], self->counts[slot]};
    return rows;
}

QW_INLINE int32_t count_of(const screener *self, int64_t h) {
    const int32_t count = qw_screen_count(self->screen.count_factor, qw_fast_float(h));
    return QW_USUALLY(count >= 0) ? count : count_in_doubles(&self->scan, h);
}

/* The consecutive bins that a lane looks at. */
typedef struct bin_run {
    int32_t first;
    int32_t end;
} bin_run;

QW_INLINE bin_run run_of_lane(outline feature) {
    const int32_t n_each = feature.n_bins <= QW_WARP       ? 1
                           : feature.n_bins <= 2 * QW_WARP ? 2
                                                           : LANE_POSITIONS;
    const bin_run own = {qw_lane() * n_each, QW_MIN((qw_lane() + 1) * n_each, feature.n_bins)};
    return own;
}

/* With true counts on the stage: a bit for each of the lane's thresholds that fails the filter. The
 * first byte is for the sweep down, whose left side has the missing bin's rows too. */
QW_INLINE uint32_t find_filtered(const screener *self, outline feature) {
    const bin_run own = run_of_lane(feature);
    int64_t n_own = 0;
    for (int32_t bin = own.first; bin < own.end; bin++)
        if (bin != feature.missing_bin) n_own += self->cells[slot_of(bin)].h;
    int64_t n_left = qw_warp_scan64(n_own);
    const int64_t n_missing = self->scan.total.count - qw_shuffle(n_left, QW_WARP - 1);
    uint32_t filtered = 0;
    for (int32_t bin = own.end - 1; bin >= own.first; bin--) {
        filtered = filtered << 1 | !qw_has_rows(&self->scan, n_left + n_missing) |
                   (uint32_t)!qw_has_rows(&self->scan, n_left) << LANE_POSITIONS;
        if (bin != feature.missing_bin) n_left -= self->cells[slot_of(bin)].h;
    }
    return filtered;
}

/* The top bound of one sweep over the lane's bins, given what lies to the left of them. */
QW_INLINE float bound_bins(const screener *self, int32_t first, int32_t end, tally left,
                           uint32_t filtered) {
    const qw_screen screen = self->screen;
    const qw_sum total = self->scan.total.sum;
    const int64_t min_h = self->scan.least.sum.h;
    const int32_t min_count = (int32_t)self->scan.least.count;
    const int32_t max_count = (int32_t)self->scan.total.count - min_count;
    float top = NO_BOUND;
    for (int32_t slot = slot_of(first), n_left = end - first; n_left > 0; slot++, n_left--) {
        left = tally_add(left, staged(self, slot));
        const qw_sum right = qw_sum_subtract(total, left.sum);
        const bool suffices = (left.count >= min_count) & (left.count <= max_count) &
                              (left.sum.h >= min_h) & (right.h >= min_h) & !(filtered & 1);
        filtered >>= 1;
        top = fmaxf(top, suffices ? bound_of(&screen, left.sum, right) : NO_BOUND);
    }
    return top;
}

/* Without negative hessians a side only grows along a sweep, so the sweep's candidates are just the
 * thresholds whose sides both suffice. */
QW_INLINE float bound_feature(screener *self, outline feature, uint32_t filtered) {
    const int32_t first = run_of_lane(feature).first;
    const int32_t end = run_of_lane(feature).end;
    const qw_sum zero = {0, 0};
    const qw_sum missing =
        feature.missing_bin < 0 ? zero : self->cells[slot_of(feature.missing_bin)];
    qw_sync_warp();
    if (feature.missing_bin >= first && feature.missing_bin < end)
        self->cells[slot_of(feature.missing_bin)] = zero;
    tally own = {zero, 0};
    bool has_negative = missing.h < 0;
    for (int32_t slot = slot_of(first), n_left = end - first; n_left > 0; slot++, n_left--) {
        const qw_sum cell = self->cells[slot];
        has_negative |= cell.h < 0;
        self->counts[slot] = count_of(self, cell.h);
        own = tally_add(own, staged(self, slot));
    }
    if (qw_warp_any(has_negative)) return UNBOUNDED;

    const tally before = {
        {qw_warp_scan64(own.sum.g) - own.sum.g, qw_warp_scan64(own.sum.h) - own.sum.h},
        qw_warp_scan(own.count) - own.count};
    const int32_t n_uncounted =
        (int32_t)self->scan.total.count - qw_shuffle(before.count + own.count, QW_WARP - 1);
    const int32_t last = QW_MIN(end, feature.n_bins - 1);
    float top = NO_BOUND;
    QW_NO_UNROLL
    for (int32_t is_up = 0; is_up <= (feature.missing_bin >= 0); is_up++) {
        /* Going down the right side is counted, and the left is all the rest. */
        int32_t n_extra = n_uncounted;
        if (is_up)
            n_extra = feature.derives_first_count ? n_uncounted - count_of(self, missing.h) : 0;
        const tally extra = {is_up ? zero : missing, n_extra};
        top = fmaxf(top, bound_bins(self, first, last, tally_add(before, extra),
 filtered >> is_up * LANE_POSITIONS));
    }
    return warp_top(top);
}

QW_INLINE bool can_screen(const screener *self, const qw_split_rules *rules) {
    return !rules->count_plane && !rules->is_quantized && !rules->is_random &&
           self->scan.total.count <= MAX_ROWS;
}

QW_INLINE float screen_feature(screener *self, const qw_split_rules *rules, const qw_search *node,
                               outline feature) {
    uint32_t filtered = 0;
    QW_NO_UNROLL
    for (int32_t is_counts = rules->count_plane || node->true_counts; is_counts >= 0; is_counts--) {
        complete_plane(self, node, feature, is_counts * rules->count_plane, is_counts);
        if (is_counts && node->true_counts && feature.is_screened)
            filtered = find_filtered(self, feature);
    }
    if (!feature.is_screened || !can_screen(self, rules)) return UNBOUNDED;
    return bound_feature(self, feature, filtered);
}

/* Records what a feature's top bound settles, and returns a gain that the node is sure of. */
QW_INLINE float record_top(const screener *self, const qw_search_args *args, const qw_search *node,
                           int32_t index, float *top) {
    const qw_screen *screen = &self->screen;
    const float least = *top >= 0 && *top < UNBOUNDED ? qw_screen_least(screen, *top) : 0;
    const bool is_live = screen->is_tight && least > screen->shift && least > 0;
    if (*top < screen->shift || (node->scope != QW_SEARCH_ALL && node->scope != index))
        *top = NO_BOUND;
    else if (!is_live)
        *top = UNBOUNDED;
    if (node->scope != QW_SEARCH_ALL) return 0;
    if (qw_marks_live(node)) qw_global(node->is_live)[index] = is_live;
    if (!is_live || args->rules.weighs_features) return 0;
    if (!node->flags || !(qw_global(node->flags)[index] & QW_FEATURE_BARRED)) return least;
    *top = NO_BOUND;
    return 0;
}

/* The lanes look up 32 features at once, and then work through them together. */
QW_INLINE void screen_run(screener *self, const qw_search_args *args, int32_t search, int32_t run) {
    const qw_split_rules *rules = &args->rules;
    const qw_search *node = &args->searches[search];
    float sure = 0;
    for (int32_t i = run + qw_lane() * args->n_runs; qw_warp_any(i < node->tree.n_features);
         i += args->n_runs * QW_WARP) {
        const bool has_feature = i < node->tree.n_features;
        const int32_t index = qw_global(node->tree.features)[has_feature ? i : run];
        const outline own = outline_of(&rules->features[index]);
        const bool was_live = !node->was_live || qw_global(node->was_live)[index];
        const bool is_completed = has_feature && (was_live || rules->keeps_dead);
        float top = NO_BOUND;
        qw_take_turn();
        for (uint32_t lanes = qw_ballot(is_completed); lanes; lanes &= lanes - 1) {
            const int32_t lane = qw_lowest_bit(lanes);
            const float found = screen_feature(self, rules, node, outline_of_lane(own, lane));
            if (lane == qw_lane() && was_live) top = found;
        }
        qw_sync_warp();
        if (!has_feature) continue;
        if (is_completed && rules->unpaid_plane && node->sibling)
            qw_global(node->cells)[rules->unpaid_plane + index].h -=
                qw_global(node->sibling)[rules->unpaid_plane + index].h;
        sure = fmaxf(sure, record_top(self, args, node, index, &top));
        args->tops[(int64_t)search * args->n_features + i] = top;
    }
    sure = warp_top(sure);
    if (sure > 0 && qw_lane() == 0)
        qw_atomic_max((uint32_t *)&args->floors[search], qw_float_bits(sure));
}

#endif
