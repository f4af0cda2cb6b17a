/* The best set of a categorical feature's bins. */
#include "backend/cpu/grow.h"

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

/* Lists the bins that take part. Most of a small node's are left out by their hessians alone. */
static int32_t list_categories(const qw_scan *given, const qw_feature *feature,
                               qw_category *items) {
    /* Copies stay in registers; the originals would be loaded again after every store. */
    const qw_split_rules rules = *given->rules;
    const qw_search node = *given->node;
    qw_scan scan = *given;
    scan.rules = &rules;
    scan.node = &node;
    const double edge = (rules.cat_smooth - 0.5) / scan.count_factor * 0.999;
    const int64_t least_h = !rules.count_plane && scan.count_factor > 0 && edge > 0
                                ? (int64_t)QW_MIN(edge, 0x1p62)
                                : INT64_MIN;
    const int32_t first_cell = feature->first_cell;
    int64_t n_likely = 0;
#pragma GCC unroll 4
    for (int32_t bin = 1, n_bins = feature->n_bins; bin < n_bins; bin++) {
        items[n_likely].bin = bin;
        n_likely += node.cells[first_cell + bin].h >= least_h;
    }
    int32_t count = 0;
    for (int64_t i = 0; i < n_likely; i++) {
        const qw_side rows = qw_cell_side(&scan, first_cell + items[i].bin);
        const qw_category item = {qw_category_key(&scan, rows), items[i].bin};
        items[count] = item;
        count += item.key != 0;
    }
    return count;
}

static qw_split search_sorted(const qw_scan *scan, int32_t index, qw_cpu_scratch *scratch) {
    const qw_feature *feature = &scan->rules->features[index];
    const int32_t n_ordered = list_categories(scan, feature, scratch->categories);
    const qw_category_walk start = qw_walk_begin(scan, index, n_ordered);
    const qw_category *order = qw_cpu_order_categories(scratch->categories, n_ordered,
                                                       start.n_steps_left, scratch->has_avx2);

    qw_split best = qw_no_split();
    qw_stretch chosen = {0, 0};
    for (int32_t from_back = 0; from_back < 2; from_back++) {
        qw_category_walk walk = start;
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
