/* The pass that reads every cell of a wave's histograms, and so must keep up with memory.
 *
 * It completes a feature's cells and, in the common case, bounds both its sweeps at once in
 * float32, with exact counts. That shows of nearly every feature whether it is live, and that it
 * loses to another. For the few others it works out the best thresholds in double. Features and
 * rules that it does not cover are left open, to the full search. */
#ifndef QW_KERNELS_SCREEN_CUH
#define QW_KERNELS_SCREEN_CUH

#include "backend/cuda/kernels/stage.cuh"

enum { COUNTS_AT_ONCE = 4, MAX_ROWS = (1 << 30) - 1 };

/* What the pass needs of a feature. */
typedef struct outline {
    int32_t index;
    int32_t first_cell;
    int32_t n_bins;
    int32_t absent_bin;
    int32_t missing_bin; /* set aside for the two sweeps; or -1 */
    bool derives_first_count;
    bool is_screened;
    bool is_barred; /* so that only its being live matters */
} outline;

typedef enum verdict { DEAD, LIVE, OPEN } verdict;

/* A warp's state, in shared memory to spare registers. */
typedef struct screener {
    qw_sum cells[WARP_STAGE];
    outline outlines[QW_WARP];
    qw_scan scan;
    qw_screen screen;
    double best_gain; /* of the run so far */
} screener;

/* What the bounds leave of a feature, for one lane. */
typedef struct contest {
    tally before[2];     /* what lies to the left of its thresholds, going down and going up */
    uint32_t contenders; /* a byte for each sweep, with a bit for each threshold */
    float floor;         /* the node's, as last seen */
} contest;

QW_INLINE outline outline_of(const qw_split_rules *rules, const qw_search *node, int32_t index) {
    const qw_feature *feature = &rules->features[index];
    const bool has_two = qw_sweep_count(feature) == 2;
    const outline own = {
        index,
        feature->first_cell,
        feature->n_bins,
        feature->absent_bin,
        has_two ? qw_missing_bin(feature) : -1,
        has_two && feature->missing == QW_MISSING_NAN && feature->frequent_bin == 0,
        qw_is_screened(feature),
        node->scope != QW_SEARCH_ALL ||
            (node->flags && qw_global(node->flags)[index] & QW_FEATURE_BARRED),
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

/* Bounds one sweep at the lane's thresholds that are not `barred`, given what lies to the left of
 * them, and gives the warp's top bound. Each side is taken less the least that it may have, so that
 * one sign bit says whether both suffice. */
QW_INLINE float bound_bins(const screener *self, const tally *bins, int32_t n_each, tally before,
                           uint32_t barred, float *bounds) {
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
        bounds[k] = (int32_t)signs >= 0 ? bound : NO_BOUND;
        top = fmaxf(top, bounds[k]);
    }
    return warp_top(top);
}

/* Raises the node's floor to a gain that is sure. Of features that are screened at the same time,
 * this leaves only those that beat all before them. */
QW_INLINE void raise_floor(float *floor_at, float sure, contest *out) {
    uint32_t before = 0;
    if (qw_lane() == 0) before = qw_atomic_max((uint32_t *)floor_at, qw_float_bits(sure));
    out->floor = fmaxf(sure, qw_as_float(qw_shuffle(before, 0)));
}

/* Without negative hessians a side only grows along a sweep, so the sweep's candidates are just the
 * thresholds whose sides both suffice. */
QW_INLINE verdict bound_feature(screener *self, outline feature, uint32_t filtered, int32_t n_each,
                                float *floor_at, contest *out) {
    const qw_sum zero = {0, 0};
    const qw_sum missing = set_missing_aside(self, feature);
    tally bins[LANE_POSITIONS];
    const bool rises = sum_bins(self, n_each, bins) & (missing.h >= 0);
    if (qw_warp_any(!rises)) return OPEN;

    const tally own = bins[n_each - 1];
    const tally through = {{qw_warp_scan64(own.sum.g), qw_warp_scan64(own.sum.h)},
                           qw_warp_scan(own.count)};
    const int32_t n_uncounted =
        (int32_t)self->scan.total.count - qw_shuffle(through.count, QW_WARP - 1);
    const int32_t n_thresholds = QW_MIN(QW_MAX(feature.n_bins - 1 - qw_lane() * n_each, 0), n_each);
    verdict found = DEAD;
    QW_NO_UNROLL
    for (int32_t is_up = 0; is_up <= (feature.missing_bin >= 0); is_up++) {
        /* Going down the right side is counted, and the left is all the rest. */
        tally extra = {is_up ? zero : missing, is_up ? 0 : n_uncounted};
        if (is_up && feature.derives_first_count)
            extra.count = n_uncounted - count_of(self, missing.h);
        const uint32_t barred = filtered >> is_up * LANE_POSITIONS | ~0U << n_thresholds;
        const tally before = tally_add(tally_subtract(through, own), extra);
        float bounds[LANE_POSITIONS];
        const float top = bound_bins(self, bins, n_each, before, barred, bounds);
        if (top < 0 || top < self->screen.shift) continue;
        if (!floor_at) return OPEN;
        const float least = qw_screen_least(&self->screen, top);
        const bool is_sure = least > fmaxf(self->screen.shift, 0);
        if (is_sure) found = LIVE;
        if (is_sure && !feature.is_barred && least > out->floor) raise_floor(floor_at, least, out);
        if (QW_USUALLY(found == LIVE && (feature.is_barred || top < out->floor))) continue;
        if (is_up)
            out->before[1] = before;
        else
            out->before[0] = before;
        EACH_BIN out->contenders |= (uint32_t)(bounds[k] >= least) << (is_up * LANE_POSITIONS + k);
    }
    return found;
}

/* ---- Contenders ----------------------------------------------------------------------------- */

/* Gives every lane the sweep's best. A threshold after empty bins is the one before it again. */
QW_INLINE qw_split try_thresholds(const screener *self, outline feature, bool is_up, tally left,
                                  uint32_t contenders) {
    const int32_t first = qw_lane() * bins_per_lane(feature);
    qw_split found = qw_no_split();
    found.rule.feature = feature.index;
    found.rule.default_left =
        qw_sweep_defaults_left(&self->scan.rules->features[feature.index], is_up);
    qw_split best = found;
    for (int32_t k = 0; contenders; contenders &= contenders - 1) {
        bool is_new = k == 0;
        QW_NO_UNROLL
        for (; k <= qw_lowest_bit(contenders); k++) {
            const qw_sum sum = self->cells[slot_of(first) + k];
            const tally rows = {sum, count_of(self, sum.h)};
            left = tally_add(left, rows);
            is_new |= (sum.g | sum.h) != 0;
        }
        found.left.sum = left.sum;
        found.left.count = left.count;
        found.rule.threshold = first + k - 1;
        if (is_new) found.gain = qw_free_gain(&self->scan, &self->scan.rules->penalty, found.left);
        if (found.gain > best.gain || (found.gain == best.gain && !is_up)) best = found;
    }
    return warp_best(best, is_up ? best.rule.threshold : -best.rule.threshold);
}

/* Keeps the feature's best split if it beats the run's. False if it has none. */
QW_INLINE bool settle_contest(screener *self, outline feature, const contest *own, qw_split *kept) {
    qw_split best = qw_no_split();
    QW_NO_UNROLL
    for (int32_t is_up = 0; is_up < 2; is_up++) {
        const uint32_t contenders = own->contenders >> is_up * LANE_POSITIONS & 0xFF;
        if (!qw_warp_any(contenders)) continue;
        const tally before = is_up ? own->before[1] : own->before[0];
        qw_keep_sweep(&best, try_thresholds(self, feature, is_up, before, contenders),
                      self->scan.shift);
    }
    if (qw_lane() == 0 && !feature.is_barred && best.gain > self->best_gain) {
        self->best_gain = best.gain;
        *kept = best;
    }
    return best.rule.feature >= 0;
}

/* ---- A run of features ---------------------------------------------------------------------- */

QW_INLINE verdict screen_bins(screener *self, const qw_search *node, outline feature,
                              uint32_t filtered, bool is_bounded, int32_t n_each, float *floor_at,
                              contest *out) {
    complete_plane(self, feature, self->scan.total.sum, qw_global(node->cells) + feature.first_cell,
                   node->sibling ? node->sibling + feature.first_cell : NULL, n_each);
    return is_bounded ? bound_feature(self, feature, filtered, n_each, floor_at, out) : OPEN;
}

/* `floor_at` is NULL unless bounds can rank the features. `*floor` is what it last held. */
QW_INLINE verdict screen_feature(screener *self, const qw_split_rules *rules, const qw_search *node,
                                 outline feature, float *floor_at, float *floor, qw_split *kept) {
    const bool is_bounded =
        feature.is_screened && qw_can_screen(rules) && self->scan.total.count <= MAX_ROWS;
    contest own = {{{{0, 0}, 0}, {{0, 0}, 0}}, 0, *floor};
    if (rules->count_plane || node->true_counts)
        complete_counts(self, node, feature, rules->count_plane);
    const uint32_t filtered = node->true_counts && is_bounded ? find_filtered(self, feature) : 0;
    verdict found;
    switch (bins_per_lane(feature)) {
    case 1:
        found = screen_bins(self, node, feature, filtered, is_bounded, 1, floor_at, &own);
        break;
    case 2:
        found = screen_bins(self, node, feature, filtered, is_bounded, 2, floor_at, &own);
        break;
    default:
        found =
            screen_bins(self, node, feature, filtered, is_bounded, LANE_POSITIONS, floor_at, &own);
    }
    *floor = own.floor;
    if (QW_USUALLY(!qw_warp_any(own.contenders))) return found;
    return settle_contest(self, feature, &own, kept) ? LIVE : found;
}

/* The lanes look up 32 features at once, and then work through them together. Those of a run
 * ascend, so of equal gains the first stays. */
QW_INLINE void screen_run(screener *self, const qw_search_args *args, sharing all, int32_t warp) {
    const qw_split_rules *rules = &args->rules;
    const int32_t search = warp % all.n_searches;
    const int32_t run = warp / all.n_searches;
    const qw_search *node = &args->searches[search];
    float *floor_at =
        self->screen.is_tight && !rules->weighs_features ? &args->floors[search] : NULL;
    if (qw_lane() == 0) self->best_gain = -QW_INFINITY;
    for (int32_t i = run + qw_lane() * all.n_runs; qw_warp_any(i < node->tree.n_features);
         i += all.n_runs * QW_WARP) {
        const bool has_feature = i < node->tree.n_features;
        const int32_t index = qw_global(node->tree.features)[has_feature ? i : run];
        const bool was_live = !node->was_live || qw_global(node->was_live)[index];
        const bool is_completed = has_feature && (was_live || rules->keeps_dead);
        outline own = outline_of(rules, node, index);
        own.is_screened &= was_live; /* or it could win */
        self->outlines[qw_lane()] = own;
        verdict found = DEAD;
        qw_sync_warp();
        qw_take_turn();
        /* Not for each feature, since all the node's warps read the same word. It may rise between
         * two lanes' loads. */
        float floor = qw_shuffle(floor_at ? qw_load_fresh(floor_at) : 0, 0);
        for (uint32_t lanes = qw_ballot(is_completed); lanes; lanes &= lanes - 1) {
            const int32_t lane = qw_lowest_bit(lanes);
            const verdict of_lane = screen_feature(self, rules, node, self->outlines[lane],
                                                   floor_at, &floor, &args->screened[warp]);
            if (lane == qw_lane() && was_live) found = of_lane;
        }
        qw_sync_warp();
        if (!has_feature) continue;
        if (is_completed && rules->unpaid_plane && node->sibling)
            qw_global(node->cells)[rules->unpaid_plane + index].h -=
                qw_global(node->sibling)[rules->unpaid_plane + index].h;
        if (qw_marks_live(node)) qw_global(node->is_live)[index] = found == LIVE;
        args->is_open[(int64_t)search * args->n_features + i] =
            found == OPEN && (node->scope == QW_SEARCH_ALL || node->scope == index);
    }
    qw_take_turn(); /* even with no feature to screen */
    if (qw_lane() == 0 && self->best_gain == -QW_INFINITY) args->screened[warp] = qw_no_split();
}

#endif
