/* LightGBM's bin bounds for a numerical column of which the user requires some. */
#ifndef QW_MATH_FORCED_H
#define QW_MATH_FORCED_H

#include "math/bounds.h"

typedef struct qw_forced_bounds {
    double *values; /* in the order of the file */
    int32_t count;
} qw_forced_bounds;

/* By insertion, since they are few or nearly in order. */
QW_INLINE void qw_sort_bounds(double *bounds, int32_t count) {
    for (int32_t i = 1; i < count; i++) {
        const double bound = bounds[i];
        int32_t at = i;
        for (; at > 0 && bounds[at - 1] > bound; at--) bounds[at] = bounds[at - 1];
        bounds[at] = bound;
    }
}

/* Those around zero, the infinite one, and as many of the user's as fit. */
QW_INLINE int32_t qw_write_fixed_bounds(const qw_sorted *sorted, int32_t max_bins,
                                        qw_forced_bounds forced, double *bounds) {
    const bool has_negatives = sorted->n_negative > 0;
    int32_t count = 0;
    if (max_bins >= 2 && has_negatives) bounds[count++] = -QW_ZERO;
    if (max_bins == 2 ? !has_negatives : max_bins > 2 && sorted->n_negative < sorted->keys.end)
        bounds[count++] = QW_ZERO;
    bounds[count++] = QW_INFINITY;
    for (int32_t i = 0; i < forced.count && count < max_bins; i++)
        if (fabs(forced.values[i]) > QW_ZERO) bounds[count++] = forced.values[i];
    qw_sort_bounds(bounds, count);
    return count;
}

/* The other bins are shared among the ranges between the fixed bounds, by their counts. Zero is
 * alone in its range whenever there are any to share, so its count never matters. */
QW_INLINE int32_t qw_find_forced_bounds(const qw_sorted *sorted, const qw_bound_rule *rule,
                                        qw_forced_bounds forced, double *bounds) {
    const int32_t max_bins = rule->max_bin - (sorted->n_missing > 0);
    const int32_t n_fixed = qw_write_fixed_bounds(sorted, max_bins, forced, bounds);
    const double n_free = max_bins - n_fixed;
    int32_t count = n_fixed;
    for (int32_t i = 0, start = 0, end = 0; i < n_fixed; i++, start = end) {
        end = qw_entries_up_to(sorted->keys, qw_number_key(bounds[i]) - 1, start);
        if (end == start) continue;
        const double share = (end - start) * n_free / (rule->n_sample - sorted->n_missing);
        const int32_t rounded = (int32_t)share + (share - floor(share) >= 0.5);
        const int32_t left = max_bins - count;
        const int32_t n_cuts = i == n_fixed - 1 ? left : QW_MIN(rounded, left);
        count += qw_cut_keys(qw_keys_part(sorted->keys, start, end), n_cuts + 1,
                             rule->min_data_in_bin, bounds + count);
    }
    qw_sort_bounds(bounds, count);
    return count;
}

/* Finds and counts a numerical column's bins. `bounds` has room for qw_bound_capacity() and the
 * forced ones, of which there may be none. */
QW_INLINE qw_bin_summary qw_find_bins(const qw_sorted *sorted, const qw_bound_rule *rule,
                                      qw_forced_bounds forced, double *bounds) {
    const int32_t n_bounds = forced.count ? qw_find_forced_bounds(sorted, rule, forced, bounds)
                                          : qw_find_bounds(sorted, rule, bounds);
    return qw_summarise_bounds(sorted, rule, bounds, n_bounds);
}

#endif
