/* Steps that order the rows within each query, and measure an order.
 *
 * A place is an index like a row's: query q's best row is at place starts[q]. Ordering is a stable
 * merge sort in which each row finds its own place, so a query may be of any length. */
#ifndef QW_MATH_QUERY_H
#define QW_MATH_QUERY_H

#include "math/bits.h"
#include "math/exp.h"
#include "math/labels.h"

/* Keys ascend as scores descend. They are signed because AVX2 compares only those. */
QW_INLINE int64_t qw_place_key(double score) {
    return (int64_t)(qw_sort_key(score == score ? -score : QW_INFINITY) ^ (uint64_t)1 << 63);
}

QW_INLINE double qw_place_score(int64_t key) {
    return -qw_key_value((uint64_t)key ^ (uint64_t)1 << 63);
}

typedef struct qw_order {
    int64_t *keys;
    int32_t *rows;
} qw_order;

enum { QW_FIRST_RUN = 64, QW_RUNS_MERGED = 8 };

typedef struct qw_order_args {
    const int32_t *starts;
    int32_t n_queries;
    int32_t *query_of_row;
    double *discounts;

    const double *scores; /* NULL to order by the labels' gains */
    const float *labels;
    const double *gains;
    const int32_t *positions;
    const float *offsets; /* NULL, or added to the scores by position */

    qw_order from;
    qw_order to;
    int64_t run; /* runs of this many places, a power of two, are in order already */
} qw_order_args;

QW_INLINE void qw_query_length(const qw_order_args *args, int64_t query, uint64_t *terms) {
    terms[0] = (uint64_t)(args->starts[query + 1] - args->starts[query]);
}

QW_INLINE void qw_find_query(const qw_order_args *args, int64_t row) {
    int32_t low = 0;
    for (int32_t high = args->n_queries - 1; low < high;) {
        const int32_t middle = low + (high - low + 1) / 2;
        if (args->starts[middle] <= row)
            low = middle;
        else
            high = middle - 1;
    }
    args->query_of_row[row] = low;
}

QW_INLINE void qw_fill_discounts(const qw_order_args *args, int64_t rank) {
    args->discounts[rank] = 1 / qw_log2(2 + (double)rank);
}

QW_INLINE void qw_make_place_keys(const qw_order_args *args, int64_t row) {
    double score =
        args->scores ? args->scores[row] : args->gains[(int32_t)qw_label(args->labels, row)];
    if (args->offsets) score += args->offsets[args->positions[row]];
    args->to.keys[row] = qw_place_key(score);
}

/* An earlier row also goes first when its key is equal. No key is so large that adding 1 wraps. */
QW_INLINE void qw_order_runs(const qw_order_args *args, int64_t row) {
    const int32_t query = args->query_of_row[row];
    const int64_t own = (row - args->starts[query]) & (QW_FIRST_RUN - 1);
    const int64_t first = row - own;
    const int32_t count = (int32_t)QW_MIN(args->starts[query + 1] - first, QW_FIRST_RUN);
    const int64_t *keys = args->from.keys + first;
    const int64_t key = keys[own];
    int64_t place = first;
    for (int64_t i = 0; i < count; i++) place += keys[i] < key + (i < own);
    args->to.keys[place] = key;
    args->to.rows[place] = (int32_t)row;
}

/* `keys` ascend, and there is at least one. A mask stands in for a branch that would be a toss-up.
 */
QW_INLINE int32_t qw_count_below(const int64_t *keys, int32_t count, int64_t limit) {
    int32_t low = 0;
    for (; count > 1; count -= count / 2) low += count / 2 & -(keys[low + count / 2 - 1] < limit);
    return low + (keys[low] < limit);
}

QW_INLINE void qw_merge_runs(const qw_order_args *args, int64_t at) {
    const int32_t query = args->query_of_row[at];
    const int64_t run = args->run;
    const int64_t first = at - ((at - args->starts[query]) & (run * QW_RUNS_MERGED - 1));
    const int64_t end = QW_MIN(args->starts[query + 1], first + run * QW_RUNS_MERGED);
    const int64_t key = args->from.keys[at];
    int64_t place = first;
    for (int64_t start = first; start < end; start += run) {
        if (at >= start && at < start + run)
            place += at - start;
        else
            place += qw_count_below(args->from.keys + start, (int32_t)QW_MIN(end - start, run),
                                    key + (start < at));
    }
    args->to.keys[place] = key;
    args->to.rows[place] = args->from.rows[at];
}

/* ---- NDCG and MAP --------------------------------------------------------------------------- */

typedef struct qw_cutoff_args {
    const int32_t *starts;
    const int32_t *rows; /* in order */
    const float *labels;
    const float *weights;
    const double *gains;
    const double *discounts;
    const int32_t *cutoffs; /* ascending */
    int32_t n_cutoffs;
    double *inverse_ideals; /* for each query and cut-off; 0 where the ideal DCG is not above 0 */
    float *query_weights;
    int32_t *n_hits;
} qw_cutoff_args;

/* A walk down one query's order. */
typedef struct qw_query_walk {
    const int32_t *rows;
    int32_t count;
    int32_t rank;
    int32_t n_hits;
    double sum;
} qw_query_walk;

QW_INLINE qw_query_walk qw_walk_start(const qw_cutoff_args *args, int64_t query) {
    const int32_t start = args->starts[query];
    const qw_query_walk walk = {args->rows + start, args->starts[query + 1] - start, 0, 0, 0};
    return walk;
}

QW_INLINE double qw_walk_dcg(const qw_cutoff_args *args, qw_query_walk *walk, int32_t cutoff) {
    for (; walk->rank < QW_MIN(cutoff, walk->count); walk->rank++)
        walk->sum += args->gains[(int32_t)qw_label(args->labels, walk->rows[walk->rank])] *
                     args->discounts[walk->rank];
    return walk->sum;
}

QW_INLINE bool qw_is_hit(float label) {
    return label > 0.5F;
}

/* The rows must be in order of gain. */
QW_INLINE void qw_invert_ideals(const qw_cutoff_args *args, int64_t query) {
    qw_query_walk walk = qw_walk_start(args, query);
    for (int32_t i = 0; i < args->n_cutoffs; i++) {
        const double ideal = qw_walk_dcg(args, &walk, args->cutoffs[i]);
        args->inverse_ideals[query * args->n_cutoffs + i] = ideal > 0 ? 1 / ideal : 0;
    }
}

/* A query's weight is the mean of its rows', in float32. */
QW_INLINE void qw_survey_query(const qw_cutoff_args *args, int64_t query, double *terms) {
    const int32_t start = args->starts[query];
    const int32_t end = args->starts[query + 1];
    float total = 0;
    int32_t n_hits = 0;
    for (int32_t row = start; row < end; row++) {
        total += qw_weight(args->weights, row);
        n_hits += qw_is_hit(qw_label(args->labels, row));
    }
    const float weight = args->weights ? total / (float)QW_MAX(end - start, 1) : 1;
    args->query_weights[query] = weight;
    args->n_hits[query] = n_hits;
    terms[0] = weight;
}

/* A query with nothing to gain counts as perfect. Rounding could lift a perfect one above 1. */
QW_INLINE void qw_sum_ndcg(const qw_cutoff_args *args, int64_t query, qw_tally tally) {
    const double *inverse_ideals = args->inverse_ideals + query * args->n_cutoffs;
    qw_query_walk walk = qw_walk_start(args, query);
    for (int32_t i = 0; i < args->n_cutoffs; i++) {
        const double ndcg = qw_walk_dcg(args, &walk, args->cutoffs[i]) * inverse_ideals[i];
        qw_tally_add_exact(
            tally, i, (inverse_ideals[0] > 0 ? QW_MIN(ndcg, 1) : 1) * args->query_weights[query]);
    }
}

QW_INLINE void qw_sum_map(const qw_cutoff_args *args, int64_t query, qw_tally tally) {
    qw_query_walk walk = qw_walk_start(args, query);
    for (int32_t i = 0; i < args->n_cutoffs; i++) {
        for (; walk.rank < QW_MIN(args->cutoffs[i], walk.count); walk.rank++)
            if (qw_is_hit(qw_label(args->labels, walk.rows[walk.rank])))
                walk.sum += ++walk.n_hits / (walk.rank + 1.0);
        const int32_t n_possible = QW_MIN(args->n_hits[query], walk.rank);
        const double precision = n_possible ? walk.sum / n_possible : 1;
        qw_tally_add_exact(tally, i, precision * args->query_weights[query]);
    }
}

#endif
