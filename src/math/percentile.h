/* Finds a percentile of the residuals in every leaf at once, without sorting.
 *
 * Order each leaf's rows by residual, then by global row. The pivot is the first row at which the
 * running weight exceeds a target. Its key is found a few bits a pass, from the top: rows that
 * still match add their weight to the bucket of their next digit, and each leaf picks a bucket.
 * A last pass finds the pivot's neighbours. Weights are integers, so ranks just add their tables.
 */
#ifndef QW_MATH_PERCENTILE_H
#define QW_MATH_PERCENTILE_H

#include "math/bits.h"
#include "math/labels.h"

typedef struct qw_pivot {
    uint64_t key;   /* as far as it is known */
    uint64_t floor; /* the next lower key is not below this */
    double scale;   /* from weights to integers */
    int64_t total;
    int64_t target;
    int64_t below; /* the weights of the rows below the key, and of those that match it */
    int64_t tied;
} qw_pivot;

/* What one rank knows about a pivot's neighbours. 0 means none, throughout. */
typedef struct qw_neighbours {
    uint64_t lower_key;
    uint64_t first_tied; /* the complement of a row: local, and global once it is reported */
    uint64_t last_tied;  /* a local row plus 1 */
    uint64_t has_later;  /* a row after the first tied one; sought only if all those weigh 0 */
    uint64_t first_weight;
} qw_neighbours;

enum { QW_BUNDLE_ROWS = 32 };

typedef struct qw_percentile_args {
    const float *labels;
    const double *precise_labels;
    const float *weights;
    const uint8_t *is_known; /* or NULL */
    const double *scores;
    double constant_score;
    qw_row_leaves row_leaves; /* not read if there are no groups: then all rows are in leaf 0 */
    qw_run_map global_rows;
    int64_t n_rows;
    float level;
    double rough_scale; /* makes the greatest weight about 2^26 */

    /* An item is a bundle of rows that lie 2^lane_bits apart, with a bit for each that matches. */
    uint32_t *matching;
    int32_t lane_bits;

    int32_t known_bits;
    int32_t digit_bits;
    int64_t *buckets;
    qw_pivot *pivots;
    qw_neighbours *neighbours;
} qw_percentile_args;

/* -1 for a row that is out of the bag, or whose label is unknown. */
QW_INLINE int32_t qw_percentile_leaf(const qw_percentile_args *args, int64_t row) {
    if (args->is_known && !args->is_known[row]) return -1;
    if (!args->row_leaves.groups.numbers) return 0;
    return qw_row_in_bag(args->row_leaves.groups, row) ? qw_row_leaf(args->row_leaves, row) : -1;
}

QW_INLINE uint64_t qw_residual_key(const qw_percentile_args *args, int64_t row) {
    return qw_sort_key(QW_TARGET(args, row) -
                       (args->scores ? args->scores[row] : args->constant_score));
}

/* A negative weight counts as none. */
QW_INLINE float qw_percentile_weight(const qw_percentile_args *args, int64_t row) {
    return QW_MAX(args->weights[row], 0);
}

QW_INLINE void qw_greatest_weight(const qw_percentile_args *args, int64_t row, uint64_t *terms) {
    terms[0] = qw_double_bits(qw_percentile_weight(args, row));
}

/* A bound on each leaf's weight gives it a scale of its own, so heavy leaves do not blur light
 * ones. */
QW_INLINE void qw_bound_weights(const qw_percentile_args *args, int64_t row, qw_tally tally) {
    const int32_t leaf = qw_percentile_leaf(args, row);
    const int32_t units = (int32_t)(qw_percentile_weight(args, row) * args->rough_scale);
    if (leaf >= 0) qw_tally_add(tally, leaf, units + 1);
}

QW_INLINE void qw_scale_weights(const qw_percentile_args *args, int64_t leaf) {
    const double bound = (double)(args->buckets[leaf] + 1);
    args->pivots[leaf].scale = args->rough_scale * qw_scale_under(bound, 62);
    args->buckets[leaf] = 0;
}

QW_INLINE void qw_fill_buckets(const qw_percentile_args *args, int64_t bundle, qw_tally tally) {
    uint32_t matching = args->known_bits ? args->matching[bundle] : 0xFFFFFFFFU;
    if (!matching) return;
    const int64_t lane = bundle & ((1 << args->lane_bits) - 1);
    const int64_t first = (bundle - lane) * QW_BUNDLE_ROWS + lane;
    const uint64_t known = ~(~(uint64_t)0 >> args->known_bits);
    for (uint32_t left = matching; left; left &= left - 1) {
        const int32_t bit = qw_lowest_set(left);
        const int64_t row = first + (bit << args->lane_bits);
        const bool is_row = row < args->n_rows;
        const uint64_t key = is_row ? qw_residual_key(args, row) : 0;
        const int64_t leaf = is_row ? qw_percentile_leaf(args, row) : -1;
        if (leaf < 0 || (key & known) != args->pivots[leaf].key) {
            matching ^= 1U << bit;
            continue;
        }
        const uint64_t digit = key << args->known_bits >> (64 - args->digit_bits);
        const int64_t counter = (leaf << args->digit_bits) + (int64_t)digit;
        if (args->weights)
            qw_tally_add(tally, counter,
                         (int64_t)(qw_percentile_weight(args, row) * args->pivots[leaf].scale));
        else
            qw_tally_count(tally, counter);
    }
    args->matching[bundle] = matching;
}

/* How far down from the greatest of `count` rows of equal weight the percentile lies. */
QW_INLINE double qw_percentile_depth(int64_t count, float level) {
    return (double)(count - 1) * (1 - (double)level);
}

/* Also empties the buckets. In a leaf that weighs nothing the key ends up above every row's. */
QW_INLINE void qw_pick_bucket(const qw_percentile_args *args, int64_t leaf) {
    const int32_t n_buckets = 1 << args->digit_bits;
    int64_t *buckets = args->buckets + leaf * n_buckets;
    qw_pivot pivot = args->pivots[leaf];
    if (!args->known_bits) {
        for (int32_t i = 0; i < n_buckets; i++) pivot.total += buckets[i];
        pivot.target = args->weights ? (int64_t)((double)pivot.total * args->level)
                                     : pivot.total - 1 -
                                           (int64_t)qw_percentile_depth(pivot.total, args->level);
    }
    const int32_t shift = 64 - args->known_bits - args->digit_bits;
    const uint64_t known = pivot.key;
    int64_t before = pivot.below;
    for (int32_t digit = 0; digit < n_buckets; digit++) {
        /* The last bucket with no more than the target before it wins. The loop does not stop
         * there, so that a GPU can read ahead. */
        const int64_t weight = buckets[digit];
        if (before <= pivot.target) {
            if (before > pivot.below) pivot.floor = pivot.key;
            pivot.key = known | (uint64_t)digit << shift;
            pivot.below = before;
            pivot.tied = weight;
        }
        before += weight;
    }
    args->pivots[leaf] = pivot;
    for (int32_t i = 0; i < n_buckets; i++) buckets[i] = 0;
}

QW_INLINE void qw_find_neighbours(const qw_percentile_args *args, int64_t row) {
    const uint64_t key = qw_residual_key(args, row);
    const int32_t leaf = qw_percentile_leaf(args, row);
    if (leaf < 0) return;
    const qw_pivot *pivot = &args->pivots[leaf];
    qw_neighbours *found = &args->neighbours[leaf];
    if (key - pivot->floor < pivot->key - pivot->floor) qw_step_raise(&found->lower_key, key);
    if (!args->weights) return;
    if (key == pivot->key) qw_step_raise(&found->first_tied, ~(uint64_t)row);
    if (pivot->below + pivot->tied < pivot->total) return;
    if (key == pivot->key) qw_step_raise(&found->last_tied, (uint64_t)row + 1);
    if (key > pivot->key) qw_step_raise(&found->has_later, 1);
}

QW_INLINE void qw_report_neighbours(const qw_percentile_args *args, int64_t leaf) {
    qw_neighbours *found = &args->neighbours[leaf];
    if (!found->first_tied) return;
    const int64_t row = (int64_t)~found->first_tied;
    found->has_later |= found->last_tied > (uint64_t)row + 1;
    found->first_tied = ~(uint64_t)qw_global_index(args->global_rows, row);
    found->first_weight = qw_double_bits(qw_percentile_weight(args, row));
}

#endif
