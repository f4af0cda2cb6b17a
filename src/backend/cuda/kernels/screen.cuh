/* The pass that reads every cell of a wave's histograms, and so must keep up with memory.
 *
 * It completes a feature's cells and, in the common case, bounds both its sweeps at once in
 * float32, with exact counts. That settles whether nearly every feature is live, and that it loses
 * to another. Whatever it cannot settle gets an infinite top, and is left to the full search. */
#ifndef QW_KERNELS_SCREEN_CUH
#define QW_KERNELS_SCREEN_CUH

#include "backend/cuda/kernels/stage.cuh"

enum { COUNTS_AT_ONCE = 4, MAX_ROWS = (1 << 30) - 1 };

/* What the pass needs of a feature. */
typedef struct outline {
    int32_t first_cell;
    int32_t n_bins;
    int32_t absent_bin;
    int32_t missing_bin; /* set aside for the two sweeps; or -1 */
    bool derives_first_count;
    bool is_screened;
} outline;

/* A warp's state, in shared memory to spare registers. */
typedef struct screener {
    qw_sum cells[WARP_STAGE];
    outline outlines[QW_WARP];
    qw_scan scan;
    qw_screen screen;
} screener;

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

/* Sets the absent bin to what the others leave of the node. */
QW_INLINE void derive_absent(screener *self, outline feature, qw_sum total, qw_sum others,
                             qw_sum *cells) {
    const qw_sum all_others = {qw_warp_sum(others.g), qw_warp_sum(others.h)};
    if (qw_lane() != feature.absent_bin % QW_WARP) return;
    const qw_sum absent = qw_sum_subtract(total, all_others);
    cells[feature.absent_bin] = absent;
    if (feature.is_screened) self->cells[slot_of(feature.absent_bin)] = absent;
}

/* Subtracts the sibling's cells, derives the absent one, and stages the last chunk. The sibling's
 * warp may be writing its own absent cell meanwhile, so that one is never read. */
QW_INLINE void complete_plane(screener *self, outline feature, qw_sum total, qw_sum *cells,
                              const qw_sum *sibling, int32_t n_each) {
    const qw_sum zero = {0, 0};
    qw_sum others = zero;
    qw_sync_warp();
    QW_NO_UNROLL
    for (int32_t start = 0; start < feature.n_bins; start += n_each * QW_WARP) {
        const int32_t first = start + qw_lane();
        qw_sum *own = cells + first;
        const qw_sum *other = qw_global((sibling ? sibling : cells) + first);
        qw_sum loaded[LANE_POSITIONS]; /* the loads go before any store, so that they overlap */
        qw_sum taken[LANE_POSITIONS];
        EACH_BIN {
            const bool is_stored =
                k * QW_WARP < feature.n_bins - first && k * QW_WARP != feature.absent_bin - first;
            loaded[k] = is_stored ? own[k * QW_WARP] : zero;
            taken[k] = is_stored && sibling ? other[k * QW_WARP] : zero;
        }
        qw_sum *staged = &self->cells[slot_of(first % CHUNK_POSITIONS)];
        EACH_BIN {
            loaded[k] = qw_sum_subtract(loaded[k], taken[k]);
            /* A sibling of few rows leaves most cells as they are. */
            if (taken[k].g | taken[k].h) own[k * QW_WARP] = loaded[k];
            staged[k * slot_of(QW_WARP)] = loaded[k];
        }
        if (feature.absent_bin >= 0) EACH_BIN others = qw_sum_add(others, loaded[k]);
    }
    if (feature.absent_bin >= 0) derive_absent(self, feature, total, others, cells);
    qw_sync_warp();
}

/* Completes the node's true counts, and leaves them on the stage. */
QW_INLINE void complete_counts(screener *self, const qw_search *node, outline feature,
                               int32_t plane) {
    const qw_sum total = {0, self->scan.total.count};
    const int32_t first = plane + feature.first_cell;
    complete_plane(self, feature, total, qw_global(plane ? node->cells : node->true_counts) + first,
                   node->sibling ? node->sibling + first : NULL, COUNTS_AT_ONCE);
}

QW_INLINE int32_t bins_per_lane(outline feature) {
    return feature.n_bins <= QW_WARP ? 1 : feature.n_bins <= 2 * QW_WARP ? 2 : LANE_POSITIONS;
}

/* With true counts on the stage: a bit for each of the lane's thresholds that fails the filter. The
 * first byte is for the sweep down, whose left side has the missing bin's rows too. */
QW_INLINE uint32_t find_filtered(const screener *self, outline feature) {
    const int32_t first = qw_lane() * bins_per_lane(feature);
    const int32_t end = QW_MIN(first + bins_per_lane(feature), feature.n_bins);
    int64_t n_own = 0;
    QW_NO_UNROLL
    for (int32_t bin = first; bin < end; bin++)
        if (bin != feature.missing_bin) n_own += self->cells[slot_of(bin)].h;
    int64_t n_left = qw_warp_scan64(n_own);
    const int64_t n_missing = self->scan.total.count - qw_shuffle(n_left, QW_WARP - 1);
    uint32_t filtered = 0;
    QW_NO_UNROLL
    for (int32_t bin = end - 1; bin >= first; bin--) {
        filtered = filtered << 1 | !qw_has_rows(&self->scan, n_left + n_missing) |
                   (uint32_t)!qw_has_rows(&self->scan, n_left) << LANE_POSITIONS;
        if (bin != feature.missing_bin) n_left -= self->cells[slot_of(bin)].h;
    }
    return filtered;
}

QW_INLINE int32_t count_of(const screener *self, int64_t h) {
    const int32_t count = qw_screen_count(self->screen.count_factor, qw_fast_float(h));
    return QW_USUALLY(count >= 0) ? count : count_in_doubles(&self->scan, h);
}

/* Takes the missing bin off the stage. */
QW_INLINE qw_sum set_missing_aside(screener *self, outline feature) {
    const qw_sum zero = {0, 0};
    if (feature.missing_bin < 0) return zero;
    const qw_sum missing = self->cells[slot_of(feature.missing_bin)];
    qw_sync_warp();
    if (qw_lane() == 0) self->cells[slot_of(feature.missing_bin)] = zero;
    qw_sync_warp();
    return missing;
}

/* Gives each of the lane's consecutive bins the rows of those up to it. False if one of them has a
 * negative hessian. */
QW_INLINE bool sum_bins(const screener *self, int32_t n_each, tally *bins) {
    const qw_sum *staged = &self->cells[slot_of(qw_lane() * n_each)];
    const float count_factor = self->screen.count_factor;
    int64_t signs = 0;
    int32_t doubts = 0;
    EACH_BIN {
        bins[k].sum = staged[k];
        bins[k].count = qw_screen_count(count_factor, qw_fast_float(bins[k].sum.h));
        signs |= bins[k].sum.h;
        doubts |= bins[k].count;
    }
    if (!QW_USUALLY(doubts >= 0))
        EACH_BIN if (bins[k].count < 0) bins[k].count =
            count_in_doubles(&self->scan, bins[k].sum.h);
    EACH_BIN if (k > 0) bins[k] = tally_add(bins[k - 1], bins[k]);
    return signs >= 0;
}

/* The top bound of one sweep over the lane's thresholds that are not `barred`, given what lies to
 * the left of them. Each side is taken less the least that it may have, so that one sign bit says
 * whether both suffice. */
QW_INLINE float bound_bins(const screener *self, const tally *bins, int32_t n_each, tally before,
                           uint32_t barred) {
    const tally total = {self->scan.total.sum, (int32_t)self->scan.total.count};
    const tally least = {{0, self->scan.least.sum.h}, (int32_t)self->scan.least.count};
    const tally over_left = tally_subtract(before, least);
    const tally over_right = tally_subtract(tally_subtract(total, before), least);
    qw_screen screen = self->screen;
    screen.l2 += qw_fast_float(least.sum.h);
    float top = NO_BOUND;
    EACH_BIN {
        const tally left = tally_add(over_left, bins[k]);
        const tally right = tally_subtract(over_right, bins[k]);
        const uint32_t signs = (uint32_t)((left.sum.h | right.sum.h) >> 32) |
                               (uint32_t)(left.count | right.count) | barred << (31 - k);
        const float bound = bound_of(&screen, left.sum, right.sum);
        top = fmaxf(top, (int32_t)signs >= 0 ? bound : NO_BOUND);
    }
    return top;
}

/* Without negative hessians a side only grows along a sweep, so the sweep's candidates are just the
 * thresholds whose sides both suffice. */
QW_INLINE float bound_feature(screener *self, outline feature, uint32_t filtered, int32_t n_each) {
    const qw_sum zero = {0, 0};
    const qw_sum missing = set_missing_aside(self, feature);
    tally bins[LANE_POSITIONS];
    const bool rises = sum_bins(self, n_each, bins) & (missing.h >= 0);
    if (qw_warp_any(!rises)) return UNBOUNDED;

    const tally own = bins[n_each - 1];
    const tally through = {{qw_warp_scan64(own.sum.g), qw_warp_scan64(own.sum.h)},
                           qw_warp_scan(own.count)};
    const int32_t n_uncounted =
        (int32_t)self->scan.total.count - qw_shuffle(through.count, QW_WARP - 1);
    const int32_t n_thresholds = QW_MIN(QW_MAX(feature.n_bins - 1 - qw_lane() * n_each, 0), n_each);
    float top = NO_BOUND;
    QW_NO_UNROLL
    for (int32_t is_up = 0; is_up <= (feature.missing_bin >= 0); is_up++) {
        /* Going down the right side is counted, and the left is all the rest. */
        tally extra = {is_up ? zero : missing, is_up ? 0 : n_uncounted};
        if (is_up && feature.derives_first_count)
            extra.count = n_uncounted - count_of(self, missing.h);
        const uint32_t barred = filtered >> is_up * LANE_POSITIONS | ~0U << n_thresholds;
        const tally before = tally_add(tally_subtract(through, own), extra);
        top = fmaxf(top, bound_bins(self, bins, n_each, before, barred));
    }
    return warp_top(top);
}

QW_INLINE bool can_screen(const screener *self, const qw_split_rules *rules) {
    return !rules->count_plane && !rules->is_quantized && !rules->is_random &&
           self->scan.total.count <= MAX_ROWS;
}

QW_INLINE float screen_bins(screener *self, const qw_search *node, outline feature,
                            uint32_t filtered, bool is_bounded, int32_t n_each) {
    complete_plane(self, feature, self->scan.total.sum, qw_global(node->cells) + feature.first_cell,
                   node->sibling ? node->sibling + feature.first_cell : NULL, n_each);
    return is_bounded ? bound_feature(self, feature, filtered, n_each) : UNBOUNDED;
}

QW_INLINE float screen_feature(screener *self, const qw_split_rules *rules, const qw_search *node,
                               outline feature) {
    const bool is_bounded = feature.is_screened && can_screen(self, rules);
    if (rules->count_plane || node->true_counts)
        complete_counts(self, node, feature, rules->count_plane);
    const uint32_t filtered = node->true_counts && is_bounded ? find_filtered(self, feature) : 0;
    switch (bins_per_lane(feature)) {
    case 1: return screen_bins(self, node, feature, filtered, is_bounded, 1);
    case 2: return screen_bins(self, node, feature, filtered, is_bounded, 2);
    default: return screen_bins(self, node, feature, filtered, is_bounded, LANE_POSITIONS);
    }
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
        self->outlines[qw_lane()] = outline_of(&rules->features[index]);
        const bool was_live = !node->was_live || qw_global(node->was_live)[index];
        const bool is_completed = has_feature && (was_live || rules->keeps_dead);
        float top = NO_BOUND;
        qw_sync_warp();
        qw_take_turn();
        for (uint32_t lanes = qw_ballot(is_completed); lanes; lanes &= lanes - 1) {
            const int32_t lane = qw_lowest_bit(lanes);
            const float found = screen_feature(self, rules, node, self->outlines[lane]);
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
