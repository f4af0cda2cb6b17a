/* The best threshold of a numerical feature. */
#include "backend/cpu/grow.h"

enum { MAX_SHORT_LENGTH = 12 };

QW_SPECIALISED qw_side rows_at(const qw_scan *scan, const qw_sweep *sweep, int32_t position) {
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

/* The rules at their plainest. Ends early at a candidate that gains more than `enough`. */
static qw_split run_sweep(const qw_scan *scan, const qw_sweep *sweep, double enough) {
    qw_split best = qw_no_split();
    qw_side near = {{0, 0}, 0};
    for (int32_t position = 0; position < sweep->length; position++) {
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

static double screen_sweep(const qw_cpu_screen *screen, const qw_sweep *sweep) {
    const qw_scan *scan = screen->scan;
    const int64_t first_count =
        sweep->derives_first_count
            ? rows_at(scan, sweep, 0).count - qw_cell_side(scan, sweep->first_cell).count
            : 0;
    return qw_cpu_screen_sweep(screen, sweep, first_count);
}

/* The same bound, for a screen that has counts, without listing the stops: that would cost a short
 * sweep more than its candidates do. Which sides suffice cannot be predicted, so it is a mask. */
static double bound_short_sweep(const qw_cpu_screen *screen, const qw_sweep *sweep) {
    const qw_scan *scan = screen->scan;
    qw_side near = {{0, 0}, 0};
    int64_t signs = 0;
    uint64_t top = 0; /* no bound is negative, so their bits have their order */
    for (int32_t position = 0; position < sweep->length; position++) {
        const qw_side rows = rows_at(scan, sweep, position);
        near = qw_side_add(near, rows);
        const qw_side far = qw_other_side(scan, near);
        const uint64_t suffices =
            (uint64_t)qw_side_suffices(scan, near) & qw_side_suffices(scan, far);
        const uint64_t bound =
            qw_double_bits(qw_screen_candidate(screen, near.sum, far.sum)) & -suffices;
        top = QW_MAX(top, bound);
        signs |= rows.sum.h;
    }
    return signs < 0 ? QW_INFINITY : qw_bits_double(top) * screen->to_gain;
}

/* The best candidate from a stop up to the next. */
static qw_split try_stop(const qw_scan *scan, const qw_sweep *sweep, const qw_cpu_screen *screen,
                         int32_t stop) {
    const qw_stops *stops = screen->stops;
    const qw_side near = qw_stop_near(screen, stop);
    const int32_t first = stops->positions[stop];
    const int32_t end = sweep->repeats_over_gaps ? first + 1 : stops->positions[stop + 1];
    qw_split best = qw_no_split();
    for (int32_t position = first; position < end; position++) {
        if (!qw_sweep_tries(sweep, position, near)) continue;
        const qw_split candidate = qw_sweep_candidate(scan, sweep, position, near);
        if (candidate.gain > best.gain) best = candidate;
    }
    return best;
}

/* Those from which a threshold in the sweep's range is reached. */
static qw_stretch stops_in_range(const qw_sweep *sweep, const qw_stops *stops) {
    const int32_t start = qw_sweep_threshold(sweep, 0);
    const int32_t to_min = (sweep->min_threshold - start) * sweep->step;
    const int32_t to_max = (sweep->max_threshold - start) * sweep->step;
    int32_t first = stops->first;
    int32_t end = stops->end;
    while (first < end && stops->positions[first + 1] <= QW_MIN(to_min, to_max)) first++;
    while (first < end && stops->positions[end - 1] > QW_MAX(to_min, to_max)) end--;
    return (qw_stretch){first, end - first};
}

/* What run_sweep() finds, if that beats the shift. The likeliest stop is tried first, to rule out
 * most of the others. */
static qw_split run_screened(const qw_scan *scan, const qw_sweep *sweep,
                             const qw_cpu_screen *screen) {
    const double top = screen_sweep(screen, sweep);
    if (top == QW_INFINITY || !(scan->shift >= 0)) return run_sweep(scan, sweep, QW_INFINITY);
    qw_split best = qw_no_split();
    if (top <= scan->shift) return best;
    const qw_stretch stops = stops_in_range(sweep, screen->stops);
    if (stops.count == 0) return best;
    int32_t likeliest = stops.first;
    double greatest = 0;
    for (int32_t stop = stops.first; stop < stops.first + stops.count && greatest < top; stop++) {
        const double bound = qw_stop_bound(screen, stop);
        if (bound > greatest) likeliest = stop;
        greatest = QW_MAX(greatest, bound);
    }
    int32_t best_stop = likeliest;
    best = try_stop(scan, sweep, screen, likeliest);
    double least = QW_MAX(best.gain, scan->shift);
    for (int32_t stop = stops.first; stop < stops.first + stops.count; stop++) {
        if (qw_stop_bound(screen, stop) < least || stop == likeliest) continue;
        const qw_split found = try_stop(scan, sweep, screen, stop);
        if (!(found.gain > best.gain || (found.gain == best.gain && stop < best_stop))) continue;
        best = found;
        best_stop = stop;
        least = QW_MAX(least, best.gain);
    }
    return best;
}

static void filter_sweep(const qw_scan *scan, qw_sweep *sweep) {
    int32_t first = sweep->length;
    int32_t last = -1;
    int64_t n_near = 0;
    for (int32_t position = 0; position < sweep->length; position++) {
        n_near += qw_sweep_true_count(scan, sweep, position);
        if (!qw_has_rows(scan, n_near)) continue;
        first = QW_MIN(first, position);
        last = position;
    }
    qw_sweep_narrow(sweep, first, last);
}

qw_split qw_cpu_search_numbers(const qw_scan *scan, int32_t feature, const qw_cpu_screen *screen) {
    qw_split best = qw_no_split();
    for (int32_t i = 0; i < qw_sweep_count(&scan->rules->features[feature]); i++) {
        qw_sweep sweep = qw_sweep_begin(scan->rules, scan->node, feature, i);
        if (scan->node->true_counts) filter_sweep(scan, &sweep);
        qw_keep_sweep(&best,
                      screen && screen->has_counts ? run_screened(scan, &sweep, screen)
                                                   : run_sweep(scan, &sweep, QW_INFINITY),
                      scan->shift);
    }
    return best;
}

qw_feature_bound qw_cpu_bound_numbers(const qw_cpu_screen *screen, int32_t feature) {
    const qw_scan *scan = screen->scan;
    double top = 0;
    bool is_sure = false;
    for (int32_t i = 0; i < qw_sweep_count(&scan->rules->features[feature]); i++) {
        const qw_sweep sweep = qw_sweep_begin(scan->rules, scan->node, feature, i);
        const double bound = sweep.length <= MAX_SHORT_LENGTH && screen->has_counts
                                 ? bound_short_sweep(screen, &sweep)
                                 : screen_sweep(screen, &sweep);
        is_sure |= sweep.repeats_over_gaps & (bound > screen->sure_bound) & (bound < QW_INFINITY);
        top = QW_MAX(top, bound);
    }
    return (qw_feature_bound){top > scan->shift ? top - scan->shift : -QW_INFINITY, is_sure};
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
