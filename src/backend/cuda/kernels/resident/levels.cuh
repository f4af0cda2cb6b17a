/* The search of a categorical feature. The whole block puts its bins in order, since there may be
 * thousands, and a warp then chooses from the ends of that order. */
#ifndef QW_KERNELS_RESIDENT_LEVELS_CUH
#define QW_KERNELS_RESIDENT_LEVELS_CUH

#include "backend/cuda/kernels/categories.cuh"
#include "backend/cuda/kernels/resident/offer.cuh"

enum { BINS_AT_ONCE = 4 };

#define EACH_BIN_FROM(first) \
    QW_UNROLL for (int32_t k = 0, bin = first; k < BINS_AT_ONCE; k++, bin += QW_RESIDENT_THREADS)

/* A warp orders these by itself. */
QW_INLINE bool is_short(qw_word_feature feature) {
    return feature.n_bins <= 2 * QW_WARP;
}

QW_INLINE qw_category *order_of(const qw_resident_args *args, item at, int32_t is_heavy) {
    return (qw_category *)(scratch_of(args) + at.first_word) +
           is_heavy * features_of(args)[at.place].n_bins;
}

/* ---- Leaving out the middle ----------------------------------------------------------------- */

/* A set takes at most 32 bins from an end of the order, as a rule. Each lane sees the greatest key
 * of its own bins, so 32 keys reach the least of those, and no key below it can be taken from that
 * end. That leaves about 130 bins at each end to sort. Keys are cut to their high words, and
 * inverted for the low end. */
typedef struct reach {
    uint32_t low;
    uint32_t high;
} reach;

QW_INLINE bool has_middle(const qw_resident_args *args, qw_word_feature feature) {
    return feature.n_bins > QW_MAX_CODES && args->rules.max_categories <= QW_WARP;
}

/* The lane's, at the end of the item's words. */
QW_INLINE reach *reach_of(const qw_resident_args *args, item at, int32_t is_heavy) {
    const int32_t n_words = qw_item_words(features_of(args)[at.place], args->counts_rows);
    return (reach *)(scratch_of(args) + at.first_word + n_words - QW_REACH_WORDS) +
           (is_heavy * QW_WARP + qw_lane());
}

QW_INLINE reach reach_of_key(uint64_t key) {
    const reach own = {key ? ~(uint32_t)(key >> 32) : 0, (uint32_t)(key >> 32)};
    return own;
}

/* ---- Ordering ------------------------------------------------------------------------------- */

QW_INLINE tally load_cell(const qw_resident_args *args, const qw_sum *cell) {
    const tally rows = {*cell, args->counts_rows ? (int32_t)cell[args->count_plane].h : 0};
    return rows;
}

QW_INLINE uint64_t key_of(const qw_resident_args *args, const qw_resident_search *own, int32_t bin,
                          tally rows) {
    if (bin == 0 || own->n_sweeps == 0) return 0;
    const qw_side side = {
        rows.sum, args->rules.count_plane ? rows.count : qw_estimate_count(&own->scan, rows.sum.h)};
    OPEN_SCAN(own);
    return qw_category_key(&scan, side);
}

/* Keeps both children's cells, in the order of the bins, as math/scan.h reads them. */
QW_INLINE void complete_categories(const qw_resident_args *args, const qw_resident_search *own,
                                   item at) {
    const qw_word_feature feature = features_of(args)[at.place];
    const int32_t n_slots = qw_bin_slots(feature.n_bins);
    const int32_t spread = feature.n_bins <= QW_FEW_BINS ? QW_FEW_BINS_SHIFT : 0;
    const tally zero = {{0, 0}, 0};
    if (qw_warp() * QW_WARP >= feature.n_bins) return;
    qw_sum *cells[2] = {qw_global(kept_cells(args, own[0].node, feature)),
                        qw_global(kept_cells(args, own[has_siblings()].node, feature))};
    reach reaches[2] = {{0, 0}, {0, 0}};
    tally crowd = zero;
    if (feature.crowded_bin >= 0 && qw_warp() == feature.crowded_bin / QW_WARP % N_WARPS)
        crowd = sum_slots(args, at, n_slots);
    for (int32_t first = (int32_t)threadIdx.x; first < feature.n_bins;
         first += BINS_AT_ONCE * QW_RESIDENT_THREADS) {
        tally parent[BINS_AT_ONCE];
        EACH_BIN_FROM(first)
        parent[k] = has_siblings() && bin < feature.n_bins ? load_cell(args, cells[1] + bin) : zero;
        EACH_BIN_FROM(first) {
            if (bin >= feature.n_bins) break;
            tally rows = bin == feature.crowded_bin ? crowd : zero;
            for (int32_t slot = bin << spread; slot < (bin + 1) << spread; slot++)
                rows = tally_add(rows, read_slot(args, scratch_of(args) + at.first_word + slot,
                                                 n_slots + QW_CROWD_SLOTS));
            QW_UNROLL
            for (int32_t is_heavy = 0; is_heavy < 2; is_heavy++) {
                if (is_heavy > has_siblings()) break;
                if (is_heavy) rows = tally_subtract(parent[k], rows);
                cells[is_heavy][bin] = rows.sum;
                if (args->counts_rows) cells[is_heavy][args->count_plane + bin].h = rows.count;
                if (!has_middle(args, feature)) continue;
                const reach found = reach_of_key(key_of(args, &own[is_heavy], bin, rows));
                reaches[is_heavy].low = QW_MAX(reaches[is_heavy].low, found.low);
                reaches[is_heavy].high = QW_MAX(reaches[is_heavy].high, found.high);
            }
        }
    }
    QW_UNROLL
    for (int32_t is_heavy = 0; is_heavy < 2; is_heavy++) {
        if (!reaches[is_heavy].high) continue;
        qw_atomic_max(&reach_of(args, at, is_heavy)->low, reaches[is_heavy].low);
        qw_atomic_max(&reach_of(args, at, is_heavy)->high, reaches[is_heavy].high);
    }
}

/* From here on each child has half of the block. */
enum { HALF_BLOCK = QW_RESIDENT_THREADS / 2 };

QW_INLINE int32_t own_half(void) {
    return (int32_t)threadIdx.x / HALF_BLOCK;
}

/* Lists the bins that a set may take. */
QW_INLINE void list_bins(const qw_resident_args *args, qw_resident_search *searches, item at) {
    const qw_word_feature feature = features_of(args)[at.place];
    if (feature.n_bins <= args->rules.max_onehot_bins || own_half() > has_siblings()) return;
    qw_resident_search *own = &searches[own_half()];
    const qw_sum *cells = qw_global(kept_cells(args, own->node, feature));
    const tally zero = {{0, 0}, 0};
    const reach of_lane = *reach_of(args, at, own_half());
    const reach least = {qw_warp_min(of_lane.low), qw_warp_min(of_lane.high)};
    for (int32_t first = (int32_t)threadIdx.x % HALF_BLOCK; first < feature.n_bins;
         first += BINS_AT_ONCE * HALF_BLOCK) {
        tally rows[BINS_AT_ONCE];
        QW_UNROLL
        for (int32_t k = 0, bin = first; k < BINS_AT_ONCE; k++, bin += HALF_BLOCK)
            rows[k] = bin < feature.n_bins ? load_cell(args, cells + bin) : zero;
        QW_UNROLL
        for (int32_t k = 0, bin = first; k < BINS_AT_ONCE; k++, bin += HALF_BLOCK) {
            const qw_category category = {
                bin < feature.n_bins ? key_of(args, own, bin, rows[k]) : 0, bin};
            const reach found = reach_of_key(category.key);
            if (category.key && (found.low >= least.low || found.high >= least.high))
                order_of(args, at, own_half())[qw_atomic_add(&own->n_ordered, 1)] = category;
        }
    }
}

/* As sort_categories(). A stage whose pairs lie close needs only each warp's own of the last. */
QW_INLINE void sort_bins(const qw_resident_args *args, const qw_resident_search *searches,
                         item at) {
    const int32_t most = QW_MAX(searches[0].n_ordered, searches[has_siblings()].n_ordered);
    const int32_t count = own_half() > has_siblings() ? 0 : searches[own_half()].n_ordered;
    qw_category *order = order_of(args, at, own_half());
    for (int32_t size = 2; size < 2 * most; size *= 2)
        for (int32_t gap = size / 2; gap > 0; gap /= 2) {
            if (size > 2 * QW_WARP && gap >= QW_WARP)
                qw_sync_block();
            else
                qw_sync_warp();
            const int32_t partner = 2 * gap == size ? size - 1 : gap;
            for (int32_t pair = (int32_t)threadIdx.x % HALF_BLOCK;; pair += HALF_BLOCK) {
                const int32_t low = 2 * pair - (pair & (gap - 1));
                if (low >= count) break;
                if ((low ^ partner) >= count) continue;
                const qw_category first = order[low];
                const qw_category second = order[low ^ partner];
                if (qw_category_precedes(second, first))
                    order[low] = second, order[low ^ partner] = first;
            }
        }
}

/* For the whole block. `chosen` has a bit for the first search of each categorical item. */
QW_INLINE void order_categories(const qw_resident_args *args, qw_resident_search *searches,
                                uint32_t chosen) {
#define EACH_CHOSEN(step)                                                               \
    QW_NO_UNROLL for (uint32_t left = chosen; left; left &= left - 1)                   \
        step(args, &searches[qw_lowest_bit(left)], searches[qw_lowest_bit(left)].item); \
    qw_sync_block()
    EACH_CHOSEN(complete_categories);
    EACH_CHOSEN(list_bins);
    chosen = qw_ballot(chosen >> qw_lane() & 1 &&
                       !is_short(features_of(args)[searches[qw_lane()].item.place]));
    if (!chosen) return;
    EACH_CHOSEN(sort_bins);
}

/* ---- Choosing ------------------------------------------------------------------------------- */

QW_INLINE void search_order(const qw_resident_args *args, qw_resident_search *own,
                            int32_t is_heavy) {
    const qw_word_feature feature = features_of(args)[own->item.place];
    const qw_feature *whole = &args->rules.features[feature.feature];
    qw_category *order = order_of(args, own->item, is_heavy);
    qw_split found = qw_no_split();
    bool is_live = false;
    if (is_short(feature)) sort_categories(order, own->n_ordered);
    /* A second turn, without the true counts, tells whether the feature is alive all the same. */
    QW_NO_UNROLL
    for (int32_t turn = 0; turn <= (args->rules.min_true_count > 0) && !is_live; turn++) {
        OPEN_SCAN(own);
        node.cells = qw_global(kept_cells(args, own->node, feature)) - whole->first_cell;
        if (args->rules.min_true_count && turn == 0)
            node.true_counts = node.cells + args->count_plane;
        const qw_split best = choose_categories(scan, feature.feature, order, own->n_ordered);
        if (turn == 0) found = best;
        is_live = best.rule.feature >= 0;
    }
    if (qw_lane() == 0) own->is_live = is_live;
    if (found.rule.feature < 0) return;
    write_set(whole, bins_of(&found, order, own->n_ordered),
              set_of(args, offer_index(args, own->node, own->item.place)));
    const qw_resident_candidate candidate = {found.left.sum, (int32_t)found.left.count,
                                             found.rule.threshold};
    if (qw_lane() == 0) own->candidates[0] = candidate;
}

#endif
