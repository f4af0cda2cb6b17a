/* A warp's search of one categorical feature. Only the ends of the order matter, so it selects the
 * next bin each time instead of sorting them all. */
#ifndef QW_KERNELS_CATEGORIES_CUH
#define QW_KERNELS_CATEGORIES_CUH

#include "backend/cuda/kernels/sweep.cuh"

/* A bin's place, turned so that the walk in hand always goes from the greatest down. */
typedef struct place {
    uint64_t key;
    int32_t bin;
} place;

QW_INLINE place place_of(const uint64_t *keys, int32_t bin, bool from_back) {
    const place at = {from_back || keys[bin] == 0 ? keys[bin] : ~keys[bin], from_back ? bin : -bin};
    return at;
}

QW_INLINE bool is_below(place a, place b) {
    return qw_category_precedes(a.key, a.bin, b.key, b.bin);
}

/* Lane l reads only the keys that it wrote: those of bins l, l + 32, ... */
QW_INLINE place next_place(const uint64_t *keys, int32_t n_bins, bool from_back, place last) {
    place next = {0, 0};
    for (int32_t bin = qw_lane(); bin < n_bins; bin += QW_WARP) {
        const place at = place_of(keys, bin, from_back);
        if (is_below(at, last) && is_below(next, at)) next = at;
    }
    const uint64_t key = warp_greatest(next.key);
    const place chosen = {key, qw_warp_max(next.key == key ? next.bin : -n_bins)};
    return chosen;
}

QW_INLINE qw_split search_sorted(const qw_scan *scan, int32_t index, uint64_t *keys,
                                 bool *best_is_from_back) {
    const qw_feature *feature = &scan->rules->features[index];
    int32_t n_ordered = 0;
    for (int32_t bin = qw_lane(); bin < feature->n_bins; bin += QW_WARP) {
        keys[bin] = bin ? qw_category_key(scan, feature->first_cell + bin) : 0;
        n_ordered += keys[bin] != 0;
    }
    n_ordered = qw_warp_sum(n_ordered);

    qw_split best = qw_no_split();
    QW_NO_UNROLL
    for (int32_t from_back = 0; from_back < 2; from_back++) {
        place last = {~(uint64_t)0, 0};
        for (qw_walk walk = qw_walk_begin(scan, index, n_ordered); walk.n_steps_left > 0;) {
            last = next_place(keys, feature->n_bins, from_back, last);
            const int32_t bin = from_back ? last.bin : -last.bin;
            if (!qw_walk_step(scan, &walk, qw_cell_side(scan, feature->first_cell + bin))) continue;
            const qw_split found = qw_categorical_candidate(scan, index, bin, walk.left);
            if (!(found.gain > best.gain)) continue;
            best = found;
            *best_is_from_back = from_back;
        }
    }
    return best;
}

QW_INLINE qw_split search_singly(const qw_scan *scan, int32_t index) {
    qw_split best = qw_no_split();
    for (int32_t bin = 1 + qw_lane(); bin < scan->rules->features[index].n_bins; bin += QW_WARP) {
        const qw_split found = qw_onehot_candidate(scan, index, bin);
        if (found.gain > best.gain) best = found;
    }
    best.rule.feature = index;
    return warp_best(best, best.rule.threshold);
}

/* Sets `self->of_feature`, and returns whether its bins were chosen from the back of the order. */
QW_NO_INLINE bool search_categories(searcher *self, int32_t index) {
    const qw_scan *scan = &self->scan;
    bool is_from_back = false;
    const qw_split found = scan->rules->features[index].n_bins > scan->rules->max_onehot_bins
                               ? search_sorted(scan, index, qw_global(self->keys), &is_from_back)
                               : search_singly(scan, index);
    if (qw_lane() == 0) qw_keep_sweep(&self->of_feature, found, qw_categorical_shift(scan));
    return is_from_back;
}

/* The set of the split that search_categories() has just returned. */
QW_INLINE void write_set(const qw_feature *feature, const qw_split *split, const uint64_t *keys,
                         bool is_from_back, uint32_t *set) {
    const int32_t last_bin = split->rule.threshold;
    qw_sync_warp();
    for (int32_t word = 0; word < qw_set_words(feature); word++) {
        const int32_t bin = word * QW_WARP + qw_lane();
        bool is_chosen = bin == last_bin;
        if (split->is_sorted && bin < feature->n_bins)
            is_chosen |=
                is_below(place_of(keys, last_bin, is_from_back), place_of(keys, bin, is_from_back));
        const uint32_t bits = qw_ballot(is_chosen);
        if (qw_lane() == 0) set[word] = bits;
    }
}

#endif
