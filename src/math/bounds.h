/* LightGBM's bin bounds for a numerical column, found from its sorted sample.
 *
 * LightGBM walks a list of distinct values and their counts. Here that list is never made: an entry
 * is a run of the sorted keys, and each cut is found by a search from where it is expected. The
 * cost follows the bins instead of the sample, so one GPU thread can serve a column. */
#ifndef QW_MATH_BOUNDS_H
#define QW_MATH_BOUNDS_H

#include "math/layout.h"
#include "math/values.h"

/* ---- Keys ----------------------------------------------------------------------------------- */

/* A key is 2^63 plus or minus the bits of the value's size. So the next double has the next key,
 * and the low bits that float32 or small integers leave at zero need no sorting. */
#define QW_KEY_ORIGIN 0x8000000000000000ULL

/* These sort behind every number. */
#define QW_KEY_ZERO 0xFFFE000000000000ULL
#define QW_KEY_NAN 0xFFFF000000000000ULL

QW_INLINE uint64_t qw_number_key(double value) {
    const uint64_t bits = qw_double_bits(value);
    const uint64_t sign = 0 - (bits >> 63);
    return QW_KEY_ORIGIN + (((bits & ~QW_KEY_ORIGIN) ^ sign) - sign);
}

QW_INLINE uint64_t qw_sample_key(double value) {
    if (value != value) return QW_KEY_NAN;
    return fabs(value) > QW_ZERO ? qw_number_key(value) : QW_KEY_ZERO;
}

QW_INLINE double qw_key_number(uint64_t key) {
    return qw_bits_double(key < QW_KEY_ORIGIN ? QW_KEY_ORIGIN | (QW_KEY_ORIGIN - key)
                                              : key - QW_KEY_ORIGIN);
}

/* The greatest of these over some keys is the complement of the lowest bit that any has set. */
QW_INLINE uint64_t qw_low_bit_term(uint64_t key) {
    return ~(key & (0 - key));
}

QW_INLINE double qw_next_above(double value) {
    return value == QW_INFINITY ? value : qw_key_number(qw_number_key(value) + 1);
}

/* The items `start` to `end - 1` of ascending keys. */
typedef struct qw_sorted_keys {
    const uint64_t *items;
    int32_t start;
    int32_t end;
} qw_sorted_keys;

QW_INLINE qw_sorted_keys qw_keys_part(qw_sorted_keys keys, int32_t start, int32_t end) {
    keys.start = start;
    keys.end = end;
    return keys;
}

/* The first item above `key`, or the end. The search widens from `guess`. */
QW_INLINE int32_t qw_keys_above(qw_sorted_keys keys, uint64_t key, int64_t guess) {
    int64_t low = QW_MIN(QW_MAX(guess, (int64_t)keys.start), (int64_t)keys.end);
    int64_t high = low;
    for (int64_t step = 1; high < keys.end && keys.items[high] <= key; step *= 2) {
        low = high + 1;
        high = QW_MIN(high + step, (int64_t)keys.end);
    }
    for (int64_t step = 1; low > keys.start && keys.items[low - 1] > key; step *= 2) {
        high = low - 1;
        low = QW_MAX(low - step, (int64_t)keys.start);
    }
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (keys.items[middle] <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return (int32_t)low;
}

/* An entry takes in every value that is at most one double above the one before it. These find
 * the limits of the entry that holds an item. */
QW_INLINE int32_t qw_entry_end(qw_sorted_keys keys, int32_t at) {
    do at = qw_keys_above(keys, keys.items[at] + 1, at + 1) - 1;
    while (at + 1 < keys.end && keys.items[at + 1] <= keys.items[at] + 1);
    return at + 1;
}

QW_INLINE int32_t qw_entry_start(qw_sorted_keys keys, int32_t at) {
    while (at > keys.start && keys.items[at - 1] + 1 >= keys.items[at])
        at = qw_keys_above(keys, keys.items[at] - 2, at);
    return at;
}

/* An entry's value is the largest that it holds. */
QW_INLINE double qw_entry_value(qw_sorted_keys keys, int32_t at) {
    return qw_key_number(keys.items[qw_entry_end(keys, at) - 1]);
}

/* Where the entries end whose keys are at most `key`. */
QW_INLINE int32_t qw_entries_up_to(qw_sorted_keys keys, uint64_t key, int64_t guess) {
    const int32_t at = qw_keys_above(keys, key, guess);
    return at < keys.end ? qw_entry_start(keys, at) : at;
}

/* ---- A column's sample ---------------------------------------------------------------------- */

typedef struct qw_bound_rule {
    int32_t n_sample;
    int32_t max_bin;
    int32_t min_data_in_bin;
    uint8_t missing; /* the qw_missing of a column that holds a NaN */
} qw_bound_rule;

typedef struct qw_sorted {
    qw_sorted_keys keys; /* from 0, of the values that are neither zero nor NaN */
    int32_t n_negative;
    int32_t n_zeros;
    int32_t n_missing; /* NaNs, unless they count as zeros */
} qw_sorted;

/* `items` may leave out the zeros. */
QW_INLINE qw_sorted qw_sorted_of(const uint64_t *items, int32_t count, const qw_bound_rule *rule) {
    qw_sorted sorted = {{items, 0, count}, 0, 0, 0};
    if (rule->missing == QW_MISSING_NAN)
        sorted.n_missing = count - qw_keys_above(sorted.keys, QW_KEY_ZERO, count);
    sorted.keys.end = qw_keys_above(sorted.keys, QW_KEY_ZERO - 1, count);
    sorted.n_negative = qw_keys_above(sorted.keys, QW_KEY_ORIGIN, 0);
    sorted.n_zeros = rule->n_sample - sorted.n_missing - sorted.keys.end;
    return sorted;
}

/* Whether 0 is in the list of distinct values, which it can be with a count of 0. */
QW_INLINE bool qw_lists_zero(const qw_sorted *sorted) {
    return sorted->n_zeros > 0 || sorted->keys.end == 0 ||
           (sorted->n_negative > 0 && sorted->n_negative < sorted->keys.end);
}

/* The most bounds that a column gets, with that of its NaN bin. */
QW_INLINE int64_t qw_bound_capacity(const qw_bound_rule *rule, int64_t n_keys) {
    return QW_MIN((int64_t)rule->max_bin, n_keys + 4);
}

/* ---- Cutting -------------------------------------------------------------------------------- */

typedef struct qw_cutter {
    qw_sorted_keys keys;
    double *bounds;
    int32_t count;
} qw_cutter;

/* Cuts in front of item `at`, unless that gives the last bound again. */
QW_INLINE bool qw_cut(qw_cutter *cutter, int32_t at) {
    const double below = qw_key_number(cutter->keys.items[at - 1]);
    const double middle = (below + qw_entry_value(cutter->keys, at)) / 2;
    const double bound = qw_next_above(middle);
    if (cutter->count && bound <= qw_next_above(cutter->bounds[cutter->count - 1])) return false;
    cutter->bounds[cutter->count++] = bound;
    return true;
}

QW_INLINE bool qw_has_more_entries(qw_sorted_keys keys, int32_t count) {
    int32_t at = keys.start;
    for (; count > 0 && at < keys.end; count--) at = qw_entry_end(keys, at);
    return at < keys.end;
}

/* The first entry of at least `size` items from item `from` on, or nothing, at the end. Such an
 * entry cannot lie between two probes that are `size` apart. */
QW_INLINE qw_sorted_keys qw_next_big_entry(qw_sorted_keys keys, int32_t from, int32_t size) {
    while (keys.end - from >= size) {
        const int32_t probe = from + size - 1;
        const qw_sorted_keys entry =
            qw_keys_part(keys, qw_entry_start(keys, probe), qw_entry_end(keys, probe));
        if (entry.end - entry.start >= size) return entry;
        from = entry.end;
    }
    return qw_keys_part(keys, keys.end, keys.end);
}

/* Where the bin that starts at `at` ends, if bins should hold `mean` items. A big entry is the last
 * of its bin, and has that to itself unless few items precede it. */
QW_INLINE int32_t qw_bin_end(qw_sorted_keys keys, int32_t at, qw_sorted_keys big, double mean) {
    const int32_t room = big.start - at;
    if (room > 0 && room >= mean)
        return qw_entry_end(keys, at + QW_MAX((int32_t)-floor(-mean), 1) - 1);
    return room > 0 && room >= mean / 2 ? big.start : big.end;
}

QW_INLINE void qw_cut_evenly(qw_cutter *cutter, int32_t max_bins) {
    const qw_sorted_keys keys = cutter->keys;
    const int32_t big_size = (int32_t)qw_divide_up(keys.end - keys.start, max_bins);
    int32_t small_bins = max_bins;
    int32_t small_items = keys.end - keys.start;
    const qw_sorted_keys first_big = qw_next_big_entry(keys, keys.start, big_size);
    for (qw_sorted_keys big = first_big; big.start < keys.end;
         big = qw_next_big_entry(keys, big.end, big_size)) {
        small_bins--;
        small_items -= big.end - big.start;
    }
    double mean = small_bins > 0 ? (double)small_items / small_bins : QW_INFINITY;
    qw_sorted_keys big = first_big;
    for (int32_t at = keys.start, n_cuts = 0; n_cuts < max_bins - 1; n_cuts++) {
        const int32_t end = qw_bin_end(keys, at, big, mean);
        if (end == keys.end) break;
        qw_cut(cutter, end);
        small_items -= QW_MIN(end, big.start) - at;
        if (end == big.end)
            big = qw_next_big_entry(keys, end, big_size);
        else
            mean = --small_bins > 0 ? (double)small_items / small_bins : QW_INFINITY;
        at = end;
    }
}

/* Writes the bounds between up to `max_bins` bins of keys of one sign, and returns how many. */
// NOLINTNEXTLINE(readability-non-const-parameter)
QW_INLINE int32_t qw_cut_keys(qw_sorted_keys keys, int32_t max_bins, int32_t min_items,
                              double *bounds) {
    qw_cutter cutter = {keys, bounds, 0};
    if (qw_has_more_entries(keys, max_bins)) {
        qw_cut_evenly(&cutter, QW_MAX(QW_MIN(max_bins, (keys.end - keys.start) / min_items), 1));
        return cutter.count;
    }
    for (int32_t at = keys.start, start = at; at < keys.end;) {
        at = qw_entry_end(keys, at);
        if (at < keys.end && at - start >= min_items && qw_cut(&cutter, at)) start = at;
    }
    return cutter.count;
}

/* Writes the upper bounds of all bins but the NaN bin, and returns how many. Zero has a bin. */
QW_INLINE int32_t qw_find_bounds(const qw_sorted *sorted, const qw_bound_rule *rule,
                                 double *bounds) {
    const qw_sorted_keys keys = sorted->keys;
    const int32_t max_bins = rule->max_bin - (sorted->n_missing > 0);
    int32_t count = 0;
    if (sorted->n_negative > 0 && max_bins > 1) {
        const int32_t share = (int32_t)((double)sorted->n_negative / keys.end * (max_bins - 1));
        count = qw_cut_keys(qw_keys_part(keys, 0, sorted->n_negative), QW_MAX(share, 1),
                            rule->min_data_in_bin, bounds);
        bounds[count++] = -QW_ZERO;
    }
    const int32_t left = max_bins - 1 - count;
    if (sorted->n_negative < keys.end && left > 0) {
        bounds[count++] = QW_ZERO;
        count += qw_cut_keys(qw_keys_part(keys, sorted->n_negative, keys.end), left,
                             rule->min_data_in_bin, bounds + count);
    }
    bounds[count++] = QW_INFINITY;
    return count;
}

/* ---- What the bins hold --------------------------------------------------------------------- */

typedef struct qw_bin_summary {
    double least;
    double greatest;
    int32_t n_bins;
    int32_t n_counted;
    int32_t zero_bin;
    int32_t top_bin; /* the first with the most sampled rows */
    int32_t top_count;
    int32_t best_side; /* the most sampled rows that a split can have on both sides */
    uint8_t missing;
} qw_bin_summary;

QW_INLINE qw_bin_summary qw_summary_begin(const qw_sorted *sorted) {
    const qw_sorted_keys keys = sorted->keys;
    const bool has_zero = qw_lists_zero(sorted);
    qw_bin_summary summary = {0, 0, 0, 0, 0, 0, 0, 0, QW_MISSING_NONE};
    if (sorted->n_negative > 0 || !has_zero) summary.least = qw_entry_value(keys, 0);
    if (sorted->n_negative < keys.end || !has_zero)
        summary.greatest = qw_key_number(keys.items[keys.end - 1]);
    return summary;
}

QW_INLINE void qw_summary_add_bin(qw_bin_summary *summary, const qw_bound_rule *rule,
                                  int32_t count) {
    const int32_t smaller_side = QW_MIN(summary->n_counted, rule->n_sample - summary->n_counted);
    summary->best_side = QW_MAX(summary->best_side, smaller_side);
    if (count > summary->top_count) {
        summary->top_bin = summary->n_bins;
        summary->top_count = count;
    }
    summary->n_counted += count;
    summary->n_bins++;
}

/* Counts the sample into the bins, after adding the NaN bin to `bounds` if there is to be one. */
QW_INLINE qw_bin_summary qw_summarise_bounds(const qw_sorted *sorted, const qw_bound_rule *rule,
                                             double *bounds, int32_t n_bounds) {
    qw_bin_summary summary = qw_summary_begin(sorted);
    while (bounds[summary.zero_bin] < 0) summary.zero_bin++;
    for (int32_t bin = 0, start = 0, count = 0; bin < n_bounds; bin++) {
        count = qw_entries_up_to(sorted->keys, qw_number_key(bounds[bin]), (int64_t)start + count) -
                start;
        start += count;
        qw_summary_add_bin(&summary, rule, count + (bin == summary.zero_bin ? sorted->n_zeros : 0));
    }
    if (sorted->n_missing > 0) {
        bounds[n_bounds] = QW_NAN;
        qw_summary_add_bin(&summary, rule, sorted->n_missing);
        summary.missing = QW_MISSING_NAN;
    } else if (rule->missing == QW_MISSING_ZERO && n_bounds != 2) {
        summary.missing = QW_MISSING_ZERO;
    }
    return summary;
}

#endif
