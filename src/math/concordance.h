/* The concordance index: of the pairs of rows of which one is known to fail first, the share in
 * which that one has the greater risk.
 *
 * An entry stands for a row as the earlier of a pair, as the later, or as both. Its position is
 * that of its time, at which events come before censorings. The entries are put in order of risk,
 * and then divided by one bit of their positions after another, from the top, keeping that order.
 * Two entries part at the first bit in which they differ; just then the earlier has a 0 and the
 * later a 1, so a running sum of the weights of the 1s tells each 0 how much of less risk fails
 * after it. */
#ifndef QW_MATH_CONCORDANCE_H
#define QW_MATH_CONCORDANCE_H

#include "math/aft.h"

typedef struct QW_ALIGNED(8) qw_pair_entry {
    float weight;
    uint32_t code; /* the position, above the two flags */
} qw_pair_entry;

enum { QW_AS_EARLIER = 1, QW_AS_LATER = 2, QW_ENTRY_FLAG_BITS = 2 };

typedef struct qw_concordance_args {
    qw_loss_args rows;
    qw_run_map global_rows;
    bool has_bounds; /* then a row has an entry for each bound, and a greater score is less risk */
    double scale;    /* from weights to integers */

    /* Of all ranks. */
    int64_t n_entries;
    int64_t n_positions;
    const int64_t *ends; /* the entries up to and including each position */
    uint32_t *origins;   /* in order of position: each entry's number, in order of rows */
    uint64_t *risks;     /* for each row, as sort keys */
    uint64_t *keys;      /* of `entries` while they are in order of risk */
    uint32_t *places;    /* where those stood before the sort */
    const qw_pair_entry *entries;
    qw_pair_entry *moved; /* in their next order */
    int64_t *sums;        /* of later weights and then of counts, n_entries + 1 of each */
    int32_t bit;          /* of the positions; -1 to sum the weights of all entries */
} qw_concordance_args;

QW_INLINE int64_t qw_entry_position(qw_pair_entry entry) {
    return entry.code >> QW_ENTRY_FLAG_BITS;
}

/* ---- Setting up ----------------------------------------------------------------------------- */

QW_INLINE void qw_put_entry(const qw_concordance_args *args, int64_t row, int64_t entry,
                            double time, bool is_event, uint32_t flags) {
    args->keys[entry] = qw_double_bits(fabs(time)) << 1 | !is_event;
    args->moved[entry].weight = qw_weight(args->rows.weights, row);
    args->moved[entry].code = flags;
}

/* A row is known to outlast its lower bound, and not to outlast its upper. */
QW_INLINE void qw_list_entries(const qw_concordance_args *args, int64_t row) {
    const int64_t global_row = qw_global_index(args->global_rows, row);
    if (!args->has_bounds) {
        const double label = QW_TARGET(&args->rows, row);
        qw_put_entry(args, row, global_row, label, label > 0,
                     label > 0 ? QW_AS_EARLIER | QW_AS_LATER : QW_AS_LATER);
        return;
    }
    const qw_time_bounds bounds = qw_time_bounds_of(&args->rows, row);
    qw_put_entry(args, row, 2 * global_row, bounds.lower, bounds.lower == bounds.upper,
                 QW_AS_LATER);
    qw_put_entry(args, row, 2 * global_row + 1, bounds.upper, true, QW_AS_EARLIER);
}

QW_INLINE void qw_number_entry(const qw_concordance_args *args, int64_t at) {
    args->origins[at] = (uint32_t)at;
}

QW_INLINE void qw_position_entry(const qw_concordance_args *args, int64_t at) {
    int64_t low = 0;
    for (int64_t high = args->n_positions - 1; low < high;) {
        const int64_t middle = (low + high) / 2;
        if (args->ends[middle] <= at)
            low = middle + 1;
        else
            high = middle;
    }
    qw_pair_entry entry = args->entries[args->origins[at]];
    entry.code |= (uint32_t)low << QW_ENTRY_FLAG_BITS;
    args->moved[at] = entry;
}

/* ---- Ordering by risk ----------------------------------------------------------------------- */

QW_INLINE void qw_list_risk(const qw_concordance_args *args, int64_t row) {
    args->risks[qw_global_index(args->global_rows, row)] =
        qw_sort_key(args->has_bounds ? -args->rows.scores[row] : args->rows.scores[row]);
}

QW_INLINE void qw_key_entry(const qw_concordance_args *args, int64_t at) {
    args->keys[at] = args->risks[args->origins[at] >> (args->has_bounds ? 1 : 0)];
    args->places[at] = (uint32_t)at;
}

QW_INLINE void qw_fetch_entry(const qw_concordance_args *args, int64_t at) {
    args->moved[at] = args->entries[args->places[at]];
}

/* ---- Counting pairs ------------------------------------------------------------------------- */

/* Fills `sums` for a prefix sum. There is one more item than there are entries. */
QW_INLINE void qw_weigh_entry(const qw_concordance_args *args, int64_t at) {
    const qw_pair_entry none = {0, 0};
    const qw_pair_entry entry = at < args->n_entries ? args->entries[at] : none;
    const bool is_set = args->bit < 0 || qw_entry_position(entry) >> args->bit & 1;
    args->sums[at] = is_set && entry.code & QW_AS_LATER ? (int64_t)(entry.weight * args->scale) : 0;
    args->sums[args->n_entries + 1 + at] = is_set;
}

QW_INLINE double qw_pairs_with(const qw_concordance_args *args, qw_pair_entry entry, int64_t first,
                               int64_t end) {
    const double later = (double)(args->sums[end] - args->sums[first]);
    return entry.code & QW_AS_EARLIER ? entry.weight * later : 0;
}

/* The first entry after `at` that has a greater risk, or a position above this one. */
QW_INLINE int64_t qw_next_entry(const qw_concordance_args *args, int64_t at, int64_t position) {
    int64_t low = at + 1;
    if (low == args->n_entries || args->keys[low] != args->keys[at]) return low;
    for (int64_t high = args->n_entries; low < high;) {
        const int64_t middle = (low + high) / 2;
        if (args->keys[middle] == args->keys[at] &&
            qw_entry_position(args->entries[middle]) <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Entries of equal risk are in order of position. */
QW_INLINE void qw_sum_tied_pairs(const qw_concordance_args *args, int64_t at, double *terms) {
    const qw_pair_entry entry = args->entries[at];
    terms[0] = qw_pairs_with(args, entry, qw_next_entry(args, at, qw_entry_position(entry)),
                             qw_next_entry(args, at, args->n_positions));
}

QW_INLINE int64_t qw_entries_before(const qw_concordance_args *args, int64_t position) {
    return position ? args->ends[QW_MIN(position, args->n_positions) - 1] : 0;
}

/* Entries whose positions agree above `bit` lie together. Sums the pairs that part at it. */
QW_INLINE void qw_part_entries(const qw_concordance_args *args, int64_t at, double *terms) {
    const qw_pair_entry entry = args->entries[at];
    const int64_t leading = qw_entry_position(entry) >> args->bit;
    const int64_t first = qw_entries_before(args, (leading & ~(int64_t)1) << args->bit);
    const int64_t *counts = args->sums + args->n_entries + 1;
    const int64_t n_set = counts[at] - counts[first];
    if (leading & 1) {
        args->moved[qw_entries_before(args, leading << args->bit) + n_set] = entry;
        return;
    }
    args->moved[at - n_set] = entry;
    terms[0] = qw_pairs_with(args, entry, first, at);
}

#endif
