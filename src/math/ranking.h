/* The derivatives of the ranking objectives. */
#ifndef QW_MATH_RANKING_H
#define QW_MATH_RANKING_H

#include "math/loss.h"
#include "math/query.h"
#include "math/random.h"

/* ---- lambdarank ----------------------------------------------------------------------------- */

/* As in LightGBM the sigmoid is a staircase, of 2^20 steps over exponents from -25 to 25. A step's
 * power of e is the product of an entry for the upper ten bits of its number and one for the lower.
 */
enum {
    QW_STAIR_HALF_BITS = 10,
    QW_STAIR_ENTRIES = 1 << QW_STAIR_HALF_BITS,
    QW_STAIRS = QW_STAIR_ENTRIES * QW_STAIR_ENTRIES,
    QW_STAIR_REACH = 25
};

typedef struct qw_lambda_args {
    const int32_t *starts;
    const int32_t *longest_first; /* the order in which a GPU takes the queries, or NULL */
    const int32_t *query_of_row;
    const float *labels;
    const float *weights;
    const double *gains;
    const double *discounts;
    const double *inverse_ideals;
    const double *powers; /* the upper entries, then the lower */
    qw_order order;
    qw_gradient *out;

    /* Scratch, by place. */
    double *ranked_scores;
    double *ranked_gains;
    float *ranked_labels;
    float *g;
    float *h;
    double *sizes;   /* for a top row, the sum of the sizes of its pulls on those below */
    double *factors; /* by query */

    double sigmoid;
    double stair_shift; /* from a difference of scores to a step's number */
    double stair_scale;
    int32_t truncation;
    int32_t first_rank; /* of the top rows that one pass pairs: a multiple of 32 */
    int32_t end_rank;   /* likewise, or the last of all */
    bool normalises;
} qw_lambda_args;

typedef struct qw_lambda_query {
    int32_t start;
    int32_t count;
    int32_t n_paired; /* the rows that score above minus infinity */
    int32_t n_top;    /* every pair has one of these first rows */
    double inverse_ideal;
    double gap_base; /* a pair's weight is divided by this plus its gap in score, under the mask */
    uint64_t gap_mask;
} qw_lambda_query;

QW_INLINE qw_lambda_query qw_lambda_query_of(const qw_lambda_args *args, int64_t number) {
    const int32_t start = args->starts[number];
    const int32_t count = args->starts[number + 1] - start;
    const int64_t *keys = args->order.keys + start;
    int32_t n_paired = count;
    while (n_paired && keys[n_paired - 1] == qw_place_key(-QW_INFINITY)) n_paired--;
    const bool divides = args->normalises && n_paired && keys[0] != keys[n_paired - 1];
    const double inverse_ideal = args->inverse_ideals[number];
    const int32_t n_top =
        qw_double_bits(inverse_ideal) ? QW_MIN(args->truncation, n_paired - 1) : 0;
    const qw_lambda_query query = {start,
                                   count,
                                   n_paired,
                                   n_top,
                                   inverse_ideal,
                                   divides ? 0.01F : 1,
                                   divides ? ~(uint64_t)0 : 0};
    return query;
}

QW_INLINE void qw_lambda_begin(const qw_lambda_args *args, int32_t place) {
    const float label = qw_label(args->labels, args->order.rows[place]);
    args->ranked_scores[place] = qw_place_score(args->order.keys[place]);
    args->ranked_gains[place] = args->gains[(int32_t)label];
    args->ranked_labels[place] = label;
    args->g[place] = 0;
    args->h[place] = 0;
}

typedef struct qw_ranked {
    double score;
    double gain;
    double discount;
    float label;
} qw_ranked;

QW_INLINE qw_ranked qw_ranked_at(const qw_lambda_args *args, int64_t start, int64_t rank) {
    const qw_ranked ranked = {args->ranked_scores[start + rank], args->ranked_gains[start + rank],
                              args->discounts[rank], args->ranked_labels[start + rank]};
    return ranked;
}

/* The upper row of a pair gains `g` and the lower loses it; both gain `h`. Rows round those two to
 * float32 before they add them. */
typedef struct qw_pull {
    double size;
    double g;
    double h;
} qw_pull;

/* The pairs are most of what ranking costs on a card with slow doubles, where comparing, negating
 * or converting one takes as long as a product. So those are done on its bits. */

/* The whole part, held within the staircase; 0 for NaN. A double's upper word has its sign, its
 * exponent and 20 bits of fraction, which are just enough. */
QW_INLINE int32_t qw_stair_number(double stair) {
    const uint32_t word = (uint32_t)(qw_double_bits(stair) >> 32);
    const int32_t n_dropped = QW_MIN(QW_MAX(1023 + 20 - (int32_t)(word >> 20), 0), 31);
    const int32_t whole = (int32_t)((word & 0xFFFFF) | 0x100000) >> n_dropped;
    return word > 0x7FF00000 ? 0 : QW_MIN(whole, QW_STAIRS - 1);
}

/* Where `sigmoid` times the better-labelled row's lead falls on the staircase. */
QW_INLINE int32_t qw_pair_stair(const qw_lambda_args *args, qw_ranked upper, qw_ranked lower) {
    const double lead = qw_negate_if(upper.score - lower.score, upper.label < lower.label);
    return qw_stair_number((lead + args->stair_shift) * args->stair_scale);
}

QW_INLINE double qw_stair_power(const qw_lambda_args *args, int32_t step) {
    return args->powers[step >> QW_STAIR_HALF_BITS] *
           args->powers[QW_STAIR_ENTRIES + (step & (QW_STAIR_ENTRIES - 1))];
}

/* For rows whose labels differ; other pairs have no pull. `e` is the power of their stair. */
QW_INLINE qw_pull qw_pair_pull(const qw_lambda_query *query, double sigmoid, qw_ranked upper,
                               qw_ranked lower, double e) {
    /* One division serves both the sigmoid, 1 / (1 + e), and the gap. */
    const double divisor =
        query->gap_base +
        qw_bits_double(qw_double_bits(upper.score - lower.score) & query->gap_mask);
    const double inverse = 1 / ((1 + e) * divisor);
    const double change =
        (upper.gain - lower.gain) * (upper.discount - lower.discount) * query->inverse_ideal;
    const double push = sigmoid * change * inverse;
    const double size = qw_negate_if(push, upper.label < lower.label);
    const qw_pull pull = {size, qw_negate_if(push, true), size * sigmoid * (e * inverse * divisor)};
    return pull;
}

enum { QW_PULL_BATCH = 256 };

/* Pairs one top row with all below it, and returns the sum of the sizes. The pulls are computed a
 * batch at a time, apart from the row's own sums, which must be added one by one. */
QW_INLINE double qw_lambda_row(const qw_lambda_args *args, const qw_lambda_query *query,
                               int32_t rank) {
    const qw_ranked upper = qw_ranked_at(args, query->start, rank);
    float *g = args->g + query->start;
    float *h = args->h + query->start;
    double own_size = 0;
    qw_gradient own = {g[rank], h[rank]};
    for (int64_t first = rank + 1; first < query->n_paired; first += QW_PULL_BATCH) {
        const int64_t count = QW_MIN(query->n_paired - first, QW_PULL_BATCH);
        double sizes[QW_PULL_BATCH];
        float gs[QW_PULL_BATCH];
        float hs[QW_PULL_BATCH];
        int32_t stairs[QW_PULL_BATCH];
        double powers[QW_PULL_BATCH];
        for (int64_t i = 0; i < count; i++)
            stairs[i] = qw_pair_stair(args, upper, qw_ranked_at(args, query->start, first + i));
        for (int64_t i = 0; i < count; i++) powers[i] = qw_stair_power(args, stairs[i]);
        for (int64_t i = 0; i < count; i++) {
            const qw_ranked lower = qw_ranked_at(args, query->start, first + i);
            const qw_pull pull = qw_pair_pull(query, args->sigmoid, upper, lower, powers[i]);
            const bool differ = upper.label != lower.label;
            sizes[i] = differ ? pull.size : 0;
            gs[i] = differ ? (float)pull.g : 0;
            hs[i] = differ ? (float)pull.h : 0;
        }
        for (int64_t i = 0; i < count; i++) {
            own_size += sizes[i];
            own.g += gs[i];
            own.h += hs[i];
        }
        for (int64_t i = 0; i < count; i++) {
            g[first + i] -= gs[i];
            h[first + i] += hs[i];
        }
    }
    g[rank] = own.g;
    h[rank] = own.h;
    return own_size;
}

/* Each row adds its pairs in float32, in order of the other row's rank. */
QW_INLINE void qw_lambdarank(const qw_lambda_args *args, int64_t number) {
    const qw_lambda_query query = qw_lambda_query_of(args, number);
    for (int32_t i = 0; !args->first_rank && i < query.count; i++)
        qw_lambda_begin(args, query.start + i);
    for (int32_t rank = args->first_rank; rank < QW_MIN(args->end_rank, query.n_top); rank++)
        args->sizes[query.start + rank] = qw_lambda_row(args, &query, rank);
}

QW_INLINE void qw_lambda_factor(const qw_lambda_args *args, int64_t number) {
    const qw_lambda_query query = qw_lambda_query_of(args, number);
    double total = 0;
    for (int32_t rank = 0; rank < query.n_top; rank++) total += args->sizes[query.start + rank];
    args->factors[number] =
        args->normalises && total > 0 ? qw_log2(1 + 2 * total) / (2 * total) : 1;
}

QW_INLINE void qw_lambda_finish(const qw_lambda_args *args, int64_t place) {
    const int32_t row = args->order.rows[place];
    const double factor = args->factors[args->query_of_row[place]];
    const float weight = qw_weight(args->weights, row);
    qw_loss_store(&args->out[row], (float)(args->g[place] * factor) * weight,
                  (float)(args->h[place] * factor) * weight);
}

/* ---- Position bias -------------------------------------------------------------------------- */

typedef struct qw_position_args {
    const int32_t *positions;
    const qw_gradient *gradients;
    int64_t *n_rows; /* for each position, on all ranks */
    qw_exact *sums;  /* of g and of h for each position */
    const float *offsets;
    float *next_offsets;
    double learning_rate;
    double regularization;
} qw_position_args;

QW_INLINE void qw_count_positions(const qw_position_args *args, int64_t row, qw_tally tally) {
    qw_tally_count(tally, args->positions[row]);
}

QW_INLINE void qw_sum_positions(const qw_position_args *args, int64_t row, qw_tally tally) {
    const int64_t position = args->positions[row];
    const qw_gradient gradient = args->gradients[row];
    qw_tally_add_exact(tally, 2 * position, gradient.g);
    qw_tally_add_exact(tally, 2 * position + 1, gradient.h);
}

/* A Newton step. */
QW_INLINE void qw_move_offsets(const qw_position_args *args, int64_t position) {
    const double offset = args->offsets[position];
    const double n_rows = (double)args->n_rows[position];
    const double g =
        qw_exact_value(&args->sums[2 * position]) + offset * args->regularization * n_rows;
    const double h = qw_exact_value(&args->sums[2 * position + 1]) + args->regularization * n_rows;
    args->next_offsets[position] = (float)(offset - args->learning_rate * g / (fabs(h) + 0.001));
}

/* ---- rank_xendcg ---------------------------------------------------------------------------- */

typedef struct qw_xendcg_args {
    const int32_t *starts;
    const double *scores;
    const float *labels;
    const float *weights;
    qw_gradient *out;
    qw_run_map global_queries;
    uint32_t seed;
    uint32_t round;
} qw_xendcg_args;

QW_INLINE double qw_noisy_gain(float label, qw_lcg *draws) {
    return qw_power_of_two((int32_t)label) - qw_lcg_uniform(draws);
}

/* The gradient is three terms of a series, each of which needs the query's sum over the one before.
 * This gives a row's first `n_terms` and returns the last one's part in the next sum. */
QW_INLINE double qw_xendcg_terms(double p, double wanted, const double *sums, int32_t n_terms,
                                 float *g) {
    const double rest = QW_MAX(1 - p, 1e-16); /* changes only a 0 */
    double term = p - wanted;
    *g = (float)term;
    for (int32_t i = 1; i < n_terms; i++) {
        term = p * (sums[i - 1] - term / rest);
        *g += (float)term;
    }
    return term / rest;
}

/* Every query has its own stream of draws, of which each round takes one for each row. */
QW_INLINE void qw_xendcg(const qw_xendcg_args *args, int64_t query) {
    const int32_t start = args->starts[query];
    const int32_t end = args->starts[query + 1];
    if (end - start == 1) qw_loss_store(&args->out[start], 0, 0);
    if (end - start <= 1) return;
    qw_lcg stream = {args->seed + (uint32_t)qw_global_index(args->global_queries, query)};
    qw_lcg_skip(&stream, args->round * (uint32_t)(end - start));

    qw_parked *shares = (qw_parked *)args->out;
    const double greatest = qw_greatest(args->scores + start, end - start, 1);
    double total = 0;
    for (int32_t row = start; row < end; row++) {
        shares[row] = qw_exp(args->scores[row] - greatest);
        total += shares[row];
    }
    qw_lcg draws = stream;
    double total_gain = 0;
    for (int32_t row = start; row < end; row++) {
        total_gain += qw_noisy_gain(qw_label(args->labels, row), &draws);
        shares[row] /= total;
    }
    const double inverse_gain = 1 / QW_MAX(total_gain, QW_EPSILON);

    double sums[3] = {0, 0, 0};
    for (int32_t n_terms = 1; n_terms <= 3; n_terms++) {
        draws = stream;
        for (int32_t row = start; row < end; row++) {
            const double p = shares[row];
            const double wanted = qw_noisy_gain(qw_label(args->labels, row), &draws) * inverse_gain;
            float g = 0;
            sums[n_terms - 1] += qw_xendcg_terms(p, wanted, sums, n_terms, &g);
            if (n_terms < 3) continue;
            const float weight = qw_weight(args->weights, row);
            qw_loss_store(&args->out[row], g * weight, (float)(p * (1 - p)) * weight);
        }
    }
}

#endif
