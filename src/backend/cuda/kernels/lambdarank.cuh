/* qw_lambdarank() for a warp. Most cards are bound here by their doubles, so the pairs that have a
 * pull are listed first, and no lane then idles or works out a zero.
 * Mapping: warp = query. Up to 32 top rows meet the rows below them, a list of pairs at a time. A
 *          lane is by turns an upper row, a listed pair and a lower row.
 * Traffic: per row, 16 B in and 28 B of scratch.
 * Shared:  a list for each warp.
 * Order:   every row meets its partners in order of rank, as on the CPU. */
#ifndef QW_KERNELS_LAMBDARANK_CUH
#define QW_KERNELS_LAMBDARANK_CUH

#include "backend/cuda/kernels/device.cuh"

#include "backend/cuda/steps.h"
#include "math/ranking.h"

enum { LISTED_PAIRS = 256 };

/* A pair is listed as the lanes of its rows, and then replaced by its pull. */
typedef union QW_ALIGNED(16) listed_pair {
    struct {
        int32_t upper;
        int32_t lower;
    } lanes;
    struct {
        double size;
        qw_gradient pull;
    } done;
} listed_pair;

/* A row for each lane, field by field so that different rows lie in different banks. */
typedef struct lane_rows {
    double scores[QW_WARP];
    double gains[QW_WARP];
    double discounts[QW_WARP];
    float labels[QW_WARP];
} lane_rows;

typedef struct pair_list {
    listed_pair pairs[LISTED_PAIRS]; /* in order of the lower row, then of the upper */
    lane_rows uppers;
    lane_rows lowers;
    uint8_t pairs_of_upper[QW_WARP][QW_WARP]; /* a column for each lane */
} pair_list;

QW_INLINE void put_row(lane_rows *rows, qw_ranked row) {
    rows->scores[qw_lane()] = row.score;
    rows->gains[qw_lane()] = row.gain;
    rows->discounts[qw_lane()] = row.discount;
    rows->labels[qw_lane()] = row.label;
}

QW_INLINE qw_ranked row_of(const lane_rows *rows, int32_t lane) {
    const qw_ranked row = {rows->scores[lane], rows->gains[lane], rows->discounts[lane],
                           rows->labels[lane]};
    return row;
}

/* What a lane knows of a list. */
typedef struct listing {
    int32_t n_pairs;
    int32_t n_lowers_done; /* the list may end among the pairs of one more */
    int32_t n_of_upper;
    int32_t end_of_lower;
} listing;

/* Lists pairs with the `n_lowers` rows from rank `lower`. `*unmet` is the first rank that the
 * lane's upper row has yet to meet. */
QW_INLINE listing list_pairs(pair_list *list, int32_t lower, int32_t n_lowers, int32_t *unmet) {
    const int32_t lane = qw_lane();
    const float label = list->uppers.labels[lane];
    listing made = {0, 0, 0, LISTED_PAIRS};
    QW_NO_UNROLL
    for (int32_t i = 0; i < n_lowers && made.n_pairs < LISTED_PAIRS; i++) {
        const bool is_pair = (lower + i >= *unmet) & (label != list->lowers.labels[i]);
        const uint32_t lanes = qw_ballot(is_pair);
        const int32_t at = made.n_pairs + qw_popcount(lanes & qw_lanes_below());
        if (is_pair && at < LISTED_PAIRS) {
            list->pairs[at].lanes.upper = lane;
            list->pairs[at].lanes.lower = i;
            list->pairs_of_upper[made.n_of_upper++][lane] = (uint8_t)at;
            *unmet = lower + i + 1;
        }
        made.n_pairs += qw_popcount(lanes);
        made.n_lowers_done = i + 1;
        if (lane >= i) made.end_of_lower = made.n_pairs;
    }
    made.n_lowers_done -= made.n_pairs > LISTED_PAIRS;
    made.n_pairs = QW_MIN(made.n_pairs, LISTED_PAIRS);
    made.end_of_lower = QW_MIN(made.end_of_lower, LISTED_PAIRS);
    return made;
}

QW_INLINE void work_out_pulls(pair_list *list, int32_t n_pairs, const qw_lambda_args *args,
                              const qw_lambda_query *query, double sigmoid) {
    QW_NO_UNROLL
    for (int32_t i = qw_lane(); i < n_pairs; i += QW_WARP) {
        const qw_ranked upper = row_of(&list->uppers, list->pairs[i].lanes.upper);
        const qw_ranked lower = row_of(&list->lowers, list->pairs[i].lanes.lower);
        const double e = qw_stair_power(args, qw_pair_stair(args, upper, lower));
        const qw_pull pull = qw_pair_pull(query, sigmoid, upper, lower, e);
        listed_pair pair;
        pair.done.size = pull.size;
        pair.done.pull.g = qw_narrow(pull.g);
        pair.done.pull.h = qw_narrow(pull.h);
        list->pairs[i] = pair;
    }
}

/* `g` and `h` start at lane 0's row. */
QW_INLINE void pull_lowers(const pair_list *list, listing made, float *g, float *h) {
    const int32_t lane = qw_lane();
    const int32_t end_before = qw_shuffle_up(made.end_of_lower, 1);
    const int32_t first = lane ? end_before : 0;
    if (first == made.end_of_lower) return;
    qw_gradient sum = {g[lane], h[lane]};
    for (int32_t i = first; i < made.end_of_lower; i++) {
        sum.g -= list->pairs[i].done.pull.g;
        sum.h += list->pairs[i].done.pull.h;
    }
    g[lane] = sum.g;
    h[lane] = sum.h;
}

QW_INLINE void pull_uppers(const pair_list *list, listing made, float *g, float *h, double *size) {
    const int32_t lane = qw_lane();
    if (!made.n_of_upper) return;
    qw_gradient sum = {g[lane], h[lane]};
    QW_NO_UNROLL
    for (int32_t i = 0; i < made.n_of_upper; i++) {
        const listed_pair pair = list->pairs[list->pairs_of_upper[i][lane]];
        *size += pair.done.size;
        sum.g += pair.done.pull.g;
        sum.h += pair.done.pull.h;
    }
    g[lane] = sum.g;
    h[lane] = sum.h;
}

/* Pairs up to 32 top rows from rank `upper` with all below them. */
QW_INLINE void pair_top_rows(pair_list *list, const qw_lambda_args *args,
                             const qw_lambda_query *query, int32_t upper) {
    const int32_t lane = qw_lane();
    const bool has_upper = lane < query->n_top - upper;
    float *g = args->g + query->start;
    float *h = args->h + query->start;
    int32_t unmet = has_upper ? upper + lane + 1 : query->n_paired;
    double size = 0;
    put_row(&list->uppers, qw_ranked_at(args, query->start, has_upper ? upper + lane : upper));
    for (int32_t lower = upper + 1; lower < query->n_paired;) {
        const int32_t n_lowers = QW_MIN(query->n_paired - lower, QW_WARP);
        if (lane < n_lowers) put_row(&list->lowers, qw_ranked_at(args, query->start, lower + lane));
        qw_sync_warp();
        const listing made = list_pairs(list, lower, n_lowers, &unmet);
        qw_sync_warp();
        if (qw_double_bits(args->sigmoid) == qw_double_bits(1)) /* spares two products a pair */
            work_out_pulls(list, made.n_pairs, args, query, 1);
        else
            work_out_pulls(list, made.n_pairs, args, query, args->sigmoid);
        qw_sync_warp();
        pull_lowers(list, made, g + lower, h + lower);
        qw_sync_warp();
        pull_uppers(list, made, g + upper, h + upper, &size);
        qw_sync_warp();
        lower += made.n_lowers_done;
    }
    if (has_upper) args->sizes[query->start + upper + lane] = size;
}

QW_INLINE void qw_lambdarank_warp(const qw_lambda_args *args, int64_t number) {
    QW_SHARED_ARRAY(pair_list, lists, QW_WARP_THREADS / QW_WARP);
    const qw_lambda_query query =
        qw_lambda_query_of(args, args->longest_first ? args->longest_first[number] : number);
    QW_NO_UNROLL
    for (int32_t i = qw_lane(); !args->first_rank && i < query.count; i += QW_WARP)
        qw_lambda_begin(args, query.start + i);
    qw_sync_warp();
    for (int32_t upper = args->first_rank; upper < QW_MIN(args->end_rank, query.n_top);
         upper += QW_WARP)
        pair_top_rows(&lists[qw_warp()], args, &query, upper);
}

#endif
