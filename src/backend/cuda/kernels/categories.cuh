/* A warp's search of one categorical feature. */
#ifndef QW_KERNELS_CATEGORIES_CUH
#define QW_KERNELS_CATEGORIES_CUH

#include "backend/cuda/kernels/ends.cuh"
#include "backend/cuda/kernels/sweep.cuh"

enum { LISTED_AT_ONCE = 4, PAIRS_AT_ONCE = 4, RANKED_AT_ONCE = 3 };

typedef struct chosen_bins {
    const qw_category *bins;
    int32_t count;
} chosen_bins;

/* Lists the bins that take part, and returns how many they are. */
QW_INLINE int32_t list_categories(const qw_scan *scan, const qw_feature *feature,
                                  qw_category *order) {
    int32_t count = 0;
    const int32_t first_cell = feature->first_cell;
    const int32_t n_bins = feature->n_bins;
    for (int32_t first = 1 + qw_lane(); first - qw_lane() < n_bins;
         first += LISTED_AT_ONCE * QW_WARP) {
        qw_side rows[LISTED_AT_ONCE]; /* the loads go before any store, so that they overlap */
        QW_UNROLL
        for (int32_t k = 0, bin = first; k < LISTED_AT_ONCE; k++, bin += QW_WARP)
            if (bin - qw_lane() < n_bins)
                rows[k] = qw_cell_side(scan, first_cell + QW_MIN(bin, n_bins - 1));
        QW_UNROLL
        for (int32_t k = 0, bin = first; k < LISTED_AT_ONCE; k++, bin += QW_WARP) {
            const qw_category own = {bin < n_bins ? qw_category_key(scan, rows[k]) : 0, bin};
            const uint32_t listed = qw_ballot(own.key != 0);
            if (own.key) order[count + qw_popcount(listed & qw_lanes_below())] = own;
            count += qw_popcount(listed);
        }
    }
    return count;
}

/* Sorts up to `n_each` bins a lane, by counting those that precede each. */
QW_INLINE void rank_categories(qw_category *order, int32_t count, int32_t n_each) {
    qw_category own[RANKED_AT_ONCE];
    int32_t ranks[RANKED_AT_ONCE] = {0};
#define EACH_RANKED QW_UNROLL for (int32_t k = 0; k < n_each; k++)
    qw_sync_warp();
    EACH_RANKED own[k] = order[QW_MIN(k * QW_WARP + qw_lane(), count - 1)];
    for (int32_t i = 0; i < count; i++)
        EACH_RANKED ranks[k] += qw_category_precedes(order[i], own[k]);
    qw_sync_warp();
    EACH_RANKED if (k * QW_WARP + qw_lane() < count) order[ranks[k]] = own[k];
}

/* One stage of the sort. The loads go before any store, so that they overlap. */
QW_INLINE void order_pairs(qw_category *order, int32_t count, int32_t gap, int32_t partner) {
    for (int32_t first = qw_lane(); 2 * first - (first & (gap - 1)) < count;
         first += PAIRS_AT_ONCE * QW_WARP) {
        qw_category lows[PAIRS_AT_ONCE];
        qw_category highs[PAIRS_AT_ONCE];
        QW_UNROLL
        for (int32_t k = 0, pair = first; k < PAIRS_AT_ONCE; k++, pair += QW_WARP) {
            const int32_t low = 2 * pair - (pair & (gap - 1));
            const qw_category none = {0, 0};
            lows[k] = (low ^ partner) < count ? order[low] : none;
            highs[k] = (low ^ partner) < count ? order[low ^ partner] : none;
        }
        QW_UNROLL
        for (int32_t k = 0, pair = first; k < PAIRS_AT_ONCE; k++, pair += QW_WARP) {
            const int32_t low = 2 * pair - (pair & (gap - 1));
            if (qw_category_precedes(highs[k], lows[k]))
                order[low] = highs[k], order[low ^ partner] = lows[k];
        }
    }
}

/* Many bins take a bitonic sort whose comparisons all point the same way, so any count will do. */
QW_INLINE void sort_categories(qw_category *order, int32_t count) {
    if (count > RANKED_AT_ONCE * QW_WARP) {
        for (int32_t size = 2; size < 2 * count; size *= 2)
            for (int32_t gap = size / 2; gap > 0; gap /= 2) {
                qw_sync_warp();
                order_pairs(order, count, gap, 2 * gap == size ? size - 1 : gap);
            }
    } else if (count > QW_WARP) {
        rank_categories(order, count, RANKED_AT_ONCE);
    } else if (count > 1) {
        rank_categories(order, count, 1);
    }
    qw_sync_warp();
}

/* Takes up to 32 steps of qw_walk_step() at once: the lane's adds `rows`, and leaves `*left`. Gives
 * a bit for each step that makes a candidate. */
QW_INLINE uint32_t walk_together(const qw_scan *scan, qw_category_walk *walk, qw_side rows,
                                 qw_side *left) {
    const qw_side added = {{qw_warp_scan64(rows.sum.g), qw_warp_scan64(rows.sum.h)},
                           qw_warp_scan64(rows.count)};
    const bool is_step = qw_lane() < walk->n_steps_left;
    *left = qw_side_add(walk->left, added);
    const uint32_t sufficing = qw_ballot(is_step && qw_side_suffices(scan, *left));
    const uint32_t ends = sufficing & qw_ballot(qw_ends_walk(scan, *left));
    uint32_t open = sufficing & ~ends & (ends - 1);
    uint32_t candidates = 0;
    int64_t n_grouped = walk->left.count - walk->n_ungrouped;
    if (open && walk->n_ungrouped >= 0 &&
        !qw_warp_any(is_step && !qw_makes_group(scan, rows.count))) {
        const int32_t last = qw_warp_max(open >> qw_lane() & 1 ? qw_lane() : 0);
        candidates = open;
        n_grouped = qw_shuffle(left->count, last);
        open = 0;
    }
    for (uint32_t next; (next = open & qw_ballot(qw_makes_group(scan, left->count - n_grouped)));) {
        candidates |= next & -next;
        open &= ~(next ^ (next - 1));
        n_grouped = qw_shuffle(left->count, qw_lowest_bit(next));
    }
    if (scan->rules->is_random) candidates &= qw_ballot(qw_lane() == walk->n_steps_to_only);
    walk->left = side_of_lane(*left, QW_WARP - 1);
    walk->n_ungrouped = walk->left.count - n_grouped;
    walk->n_steps_left = ends ? 0 : walk->n_steps_left - QW_WARP;
    walk->n_steps_to_only -= QW_WARP;
    return candidates;
}

/* Each lane works out the candidate of one step in 32. Until the end, a candidate's threshold is
 * its turn: the bins taken, and `count` more if they are from the back. */
QW_INLINE qw_split walk_order(const qw_scan *scan, int32_t index, const qw_category *order,
                              int32_t count) {
    const int32_t first_cell = scan->rules->features[index].first_cell;
    qw_split best = qw_no_split();
    QW_NO_UNROLL
    for (int32_t from_back = 0; from_back < 2; from_back++) {
        qw_category_walk walk = qw_walk_begin(scan, index, count);
        int64_t n_passed = 0;
        for (int32_t step = qw_lane(); walk.n_steps_left > 0; step += QW_WARP) {
            const int32_t at = QW_MIN(step, count - 1);
            const int32_t cell = first_cell + order[from_back ? count - 1 - at : at].bin;
            const int64_t n_true = qw_true_count(scan, cell);
            qw_side left;
            bool has_candidate =
                walk_together(scan, &walk, qw_cell_side(scan, cell), &left) >> qw_lane() & 1;
            if (scan->node->true_counts) {
                const int64_t n_rows = n_passed + qw_warp_scan64(n_true);
                n_passed = qw_shuffle(n_rows, QW_WARP - 1);
                has_candidate &= qw_has_rows(scan, n_rows);
            }
            if (!has_candidate) continue;
            const int32_t turn = from_back * count + step + 1;
            const qw_split found = qw_categorical_candidate(scan, index, turn, left);
            if (found.gain > best.gain) best = found;
        }
    }
    best.is_sorted = true;
    return best;
}

QW_INLINE qw_split try_each_bin(const qw_scan *scan, int32_t index) {
    qw_split best = qw_no_split();
    for (int32_t bin = 1 + qw_lane(); bin < scan->rules->features[index].n_bins; bin += QW_WARP) {
        const qw_split found = qw_onehot_candidate(scan, index, bin);
        if (found.gain > best.gain) best = found;
    }
    return best;
}

/* Gives every lane the feature's best split, or none, from `count` bins in order. */
QW_INLINE qw_split choose_categories(qw_scan scan, int32_t index, const qw_category *order,
                                     int32_t count) {
    const bool is_sorted = scan.rules->features[index].n_bins > scan.rules->max_onehot_bins;
    qw_split found =
        is_sorted ? walk_order(&scan, index, order, count) : try_each_bin(&scan, index);
    qw_split best = qw_no_split();
    found.rule.feature = index;
    qw_keep_sweep(&best, warp_best(found, found.rule.threshold), qw_categorical_shift(&scan));
    return best;
}

/* The bins that such a split sends left. */
QW_INLINE chosen_bins bins_of(const qw_split *split, qw_category *order, int32_t count) {
    const int32_t turn = split->rule.threshold;
    qw_sync_warp();
    if (!split->is_sorted && qw_lane() == 0) order->bin = turn;
    chosen_bins chosen = {order, split->is_sorted ? turn : 1};
    if (split->is_sorted && turn > count) {
        chosen.count = turn - count;
        chosen.bins = order + (count - chosen.count);
    }
    return chosen;
}

/* Sets `self->of_feature`. `order` has room for the feature's bins. */
QW_INLINE chosen_bins search_categories(searcher *self, int32_t index, qw_category *order) {
    /* Copies stay in registers; the originals would be loaded again after every shuffle or store.
     */
    qw_scan scan = self->scan;
    const qw_split_rules rules = *scan.rules;
    const qw_search node = *qw_global(scan.node);
    scan.rules = &rules;
    scan.node = &node;
    const qw_feature *feature = &scan.rules->features[index];
    const bool is_sorted = feature->n_bins > scan.rules->max_onehot_bins;
    int32_t count = is_sorted ? list_categories(&scan, feature, order) : 0;
    count = keep_ends(&order, count, scan.rules->max_categories, self->categories, NEAR_CATEGORIES);
    if (order == self->categories) /* which lets the compiler see that it is shared memory */
        sort_categories(self->categories, count);
    else
        sort_categories(order, count);
    const qw_split best = choose_categories(scan, index, order, count);
    if (qw_lane() == 0) self->of_feature = best;
    return bins_of(&best, order, count);
}

QW_INLINE void write_set(const qw_feature *feature, chosen_bins chosen, uint32_t *set) {
    for (int32_t word = qw_lane(); word < qw_set_words(feature); word += QW_WARP) set[word] = 0;
    qw_sync_warp();
    for (int32_t i = qw_lane(); i < chosen.count; i += QW_WARP)
        qw_atomic_or(&set[chosen.bins[i].bin / 32], 1U << chosen.bins[i].bin % 32);
}

#endif
