/* The best set of a categorical feature's bins. */
#include "backend/cpu/grow.h"

/* Takes no branch on the keys, which could not be predicted. */
static void merge(const qw_category *a, const qw_category *middle, const qw_category *end,
                  qw_category *out) {
    const qw_category *b = middle;
    while (a < middle && b < end) {
        const ptrdiff_t takes_b = b->key < a->key;
        *out++ = a[(b - a) & -takes_b];
        a += 1 - takes_b;
        b += takes_b;
    }
    while (a < middle) *out++ = *a++;
    while (b < end) *out++ = *b++;
}

/* A stable sort by key, so bins that come in ascending order leave as qw_category_precedes() has
 * them. `items` has room for as many again, and the result is in one half or the other. */
static const qw_category *sort_categories(qw_category *items, int64_t count) {
    qw_category *spare = items + count;
    for (int64_t run = 1; run < count; run *= 2) {
        for (int64_t first = 0; first < count; first += 2 * run)
            merge(items + first, items + QW_MIN(first + run, count),
                  items + QW_MIN(first + 2 * run, count), spare + first);
        qw_category *merged = spare;
        spare = items;
        items = merged;
    }
    return items;
}

static void add_to_set(uint32_t *set, int32_t bin) {
    set[bin / 32] |= 1U << bin % 32;
}

static qw_split search_singly(const qw_scan *scan, int32_t index, uint32_t *set) {
    qw_split best = qw_no_split();
    for (int32_t bin = 1; bin < scan->rules->features[index].n_bins; bin++) {
        const qw_split candidate = qw_onehot_candidate(scan, index, bin);
        if (candidate.gain > best.gain) best = candidate;
    }
    add_to_set(set, best.rule.threshold);
    return best;
}

static qw_split search_sorted(const qw_scan *scan, int32_t index, qw_cpu_scratch *scratch) {
    const qw_feature *feature = &scan->rules->features[index];
    qw_category *items = scratch->categories;
    int32_t n_ordered = 0;
    for (int32_t bin = 1; bin < feature->n_bins; bin++) {
        items[n_ordered] = (qw_category){
            qw_category_key(scan, qw_cell_side(scan, feature->first_cell + bin)), bin};
        n_ordered += items[n_ordered].key != 0;
    }
    const qw_category *order = sort_categories(items, n_ordered);

    qw_split best = qw_no_split();
    qw_stretch chosen = {0, 0};
    for (int32_t from_back = 0; from_back < 2; from_back++) {
        qw_category_walk walk = qw_walk_begin(scan, index, n_ordered);
        int64_t n_rows = 0;
        for (int32_t n_taken = 1; walk.n_steps_left > 0; n_taken++) {
            const int32_t bin = order[from_back ? n_ordered - n_taken : n_taken - 1].bin;
            n_rows += qw_true_count(scan, feature->first_cell + bin);
            if (!qw_walk_step(scan, &walk, qw_cell_side(scan, feature->first_cell + bin))) continue;
            if (!qw_passes_filter(scan, n_rows)) continue;
            const qw_split candidate = qw_categorical_candidate(scan, index, bin, walk.left);
            if (!(candidate.gain > best.gain)) continue;
            best = candidate;
            chosen = (qw_stretch){from_back ? n_ordered - n_taken : 0, n_taken};
        }
    }
    for (int32_t i = 0; i < chosen.count; i++)
        add_to_set(scratch->set, order[chosen.first + i].bin);
    return best;
}

qw_split qw_cpu_search_categories(const qw_scan *scan, int32_t index, qw_cpu_scratch *scratch) {
    const qw_feature *feature = &scan->rules->features[index];
    memset(scratch->set, 0, (size_t)qw_set_words(feature) * sizeof *scratch->set);
    qw_split best = qw_no_split();
    qw_keep_sweep(&best,
                  feature->n_bins > scan->rules->max_onehot_bins
                      ? search_sorted(scan, index, scratch)
                      : search_singly(scan, index, scratch->set),
                  qw_categorical_shift(scan));
    return best;
}
