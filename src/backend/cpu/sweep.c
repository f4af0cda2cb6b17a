/* The best threshold of a numerical feature, by trying every one: the rules at their plainest. */
#include "backend/cpu/grow.h"

static qw_side rows_at(const qw_scan *scan, const qw_sweep *sweep, int32_t position) {
    const int32_t bin = qw_sweep_bin(sweep, position);
    if (bin == sweep->skipped_bin) return (qw_side){{0, 0}, 0};
    qw_side rows = qw_cell_side(scan, sweep->first_cell + bin);
    if (position == 0 && sweep->derives_first_count) {
        rows.count = scan->total.count;
        for (int32_t other = 1; other <= sweep->length; other++)
            rows.count -= qw_cell_side(scan, sweep->first_cell + other).count;
    }
    return rows;
}

/* Passes quickly over positions whose near side is too small, which in a small node are many.
 * Returns the first that it has not added to `*near`. */
static int32_t skip_start(const qw_scan *scan, const qw_sweep *sweep, qw_side *near) {
    if (scan->rules->is_quantized || scan->rules->count_plane || sweep->derives_first_count)
        return 0;
    const qw_sum *cells = scan->node->cells + sweep->first_cell;
    int32_t position = 0;
    for (; position < sweep->length; position++) {
        const int32_t bin = qw_sweep_bin(sweep, position);
        if (bin == sweep->skipped_bin) continue;
        const qw_side rows = {cells[bin], qw_estimate_count(scan, cells[bin].h)};
        const qw_side grown = qw_side_add(*near, rows);
        if (qw_side_suffices(scan, grown)) break;
        *near = grown;
    }
    return position;
}

/* Stops early at a candidate that gains more than `enough`. */
static qw_split run_sweep(const qw_scan *scan, const qw_sweep *sweep, double enough) {
    qw_split best = qw_no_split();
    qw_side near = {{0, 0}, 0};
    for (int32_t position = skip_start(scan, sweep, &near); position < sweep->length; position++) {
        const qw_side rows = rows_at(scan, sweep, position);
        near = qw_side_add(near, rows);
        if (!qw_counts_each_bin(scan->rules)) near.count = qw_estimate_count(scan, near.sum.h);
        if (!qw_side_suffices(scan, near)) continue;
        if (!qw_side_suffices(scan, qw_other_side(scan, near))) break;
        if (!qw_sweep_tries(sweep, position, rows)) continue;
        const qw_split candidate = qw_sweep_candidate(scan, sweep, position, near);
        if (candidate.gain > best.gain) best = candidate;
        if (candidate.gain > enough) break;
    }
    return best;
}

/* run_sweep() for the usual rules, with nothing in the loop that they do not need. A gap repeats
 * the gain before it, so it cannot win, and is cheaper to try than to predict. */
static inline __attribute__((always_inline)) qw_split run_free_sweep(const qw_scan *scan,
                                                                     qw_sweep sweep, double l1) {
    const qw_penalty penalty = {l1, scan->rules->penalty.l2, 0, 0};
    const qw_sum *cells = scan->node->cells + sweep.first_cell;
    qw_side near = {{0, 0}, 0};
    if (sweep.derives_first_count)
        near.count = rows_at(scan, &sweep, 0).count - qw_estimate_count(scan, cells[0].h);
    qw_side best_near = near;
    int32_t best_position = -1;
    double best_gain = -QW_INFINITY;
    for (int32_t position = 0; position < sweep.length; position++) {
        const int32_t bin = qw_sweep_bin(&sweep, position);
        if (bin == sweep.skipped_bin) continue;
        near = qw_side_add(near, (qw_side){cells[bin], qw_estimate_count(scan, cells[bin].h)});
        if (!qw_side_suffices(scan, near)) continue;
        const qw_side far = qw_other_side(scan, near);
        if (!qw_side_suffices(scan, far)) break;
        const double gain = qw_leaf_gain(qw_scan_sums(scan, near), 0, &penalty) +
                            qw_leaf_gain(qw_scan_sums(scan, far), 0, &penalty);
        if (!(gain > best_gain)) continue;
        const int32_t threshold = qw_sweep_threshold(&sweep, position);
        if (threshold < sweep.min_threshold || threshold > sweep.max_threshold) continue;
        best_gain = gain;
        best_near = near;
        best_position = position;
    }
    return best_position < 0 ? qw_no_split()
                             : qw_sweep_candidate(scan, &sweep, best_position, best_near);
}

static qw_split best_of_sweep(const qw_scan *scan, const qw_sweep *sweep, bool is_plain) {
    const qw_split_rules *rules = scan->rules;
    if (is_plain || !rules->has_free_outputs || rules->is_quantized || rules->count_plane ||
        rules->is_random)
        return run_sweep(scan, sweep, QW_INFINITY);
    return rules->penalty.l1 > 0 ? run_free_sweep(scan, *sweep, rules->penalty.l1)
                                 : run_free_sweep(scan, *sweep, 0);
}

qw_split qw_cpu_search_numbers(const qw_scan *scan, int32_t feature, bool is_plain) {
    qw_split best = qw_no_split();
    for (int32_t i = 0; i < qw_sweep_count(&scan->rules->features[feature]); i++) {
        qw_sweep sweep = qw_sweep_begin(scan->rules, scan->node, feature, i);
        qw_sweep_filter(scan, &sweep);
        qw_keep_sweep(&best, best_of_sweep(scan, &sweep, is_plain), scan->shift);
    }
    return best;
}

/* One side of any split lacks the most frequent bin. Its count is a sum of the other bins', or the
 * total less a sum that includes that bin's. */
bool qw_cpu_is_too_rare(const qw_scan *scan, const qw_feature *feature) {
    if (!qw_counts_each_bin(scan->rules)) return false;
    const int64_t n_frequent =
        qw_cell_side(scan, feature->first_cell + feature->frequent_bin).count;
    if (scan->total.count - n_frequent >= scan->least.count) return false;
    int64_t n_rows = 0;
    int64_t signs = 0;
    for (int32_t bin = 0; bin < feature->n_bins; bin++) {
        const int64_t count = qw_cell_side(scan, feature->first_cell + bin).count;
        n_rows += count;
        signs |= count;
    }
    return signs >= 0 && n_rows - n_frequent < scan->least.count;
}

bool qw_cpu_has_split(const qw_scan *scan, int32_t feature) {
    for (int32_t i = 0; i < qw_sweep_count(&scan->rules->features[feature]); i++) {
        const qw_sweep sweep = qw_sweep_begin(scan->rules, scan->node, feature, i);
        if (run_sweep(scan, &sweep, scan->shift).gain > scan->shift) return true;
    }
    return false;
}
