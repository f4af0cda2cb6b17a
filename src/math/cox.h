/* Cox's partial likelihood, with Breslow's treatment of ties.
 *
 * A label above 0 is the time of an event, and any other is censored at its size. A row's hazard is
 * its weight times e^score. For each time t at which there are events, d(t) is their weight and
 * R(t) the hazard of all rows whose time is t or later. Up to a row's own time, let A be the sum of
 * d / R and B that of d / R^2. Its gradient is then hazard A less the weight of its event, and its
 * hessian hazard A - hazard^2 B.
 *
 * The hazards of each time are summed exactly, in as many limbs of math/exact.h as they reach, so
 * ranks just add their tables. The running sums after that are taken in a fixed order. */
#ifndef QW_MATH_COX_H
#define QW_MATH_COX_H

#include "math/bits.h"
#include "math/loss.h"

/* A score counts as at most this far below the greatest, which keeps B finite. */
#define QW_COX_SCORE_RANGE 250.0

enum {
    QW_COX_MAX_LIMBS = 32, /* hold that range times the range of float32 weights */
    QW_COX_CHUNK = 32,     /* the rows, or the terms of a running sum, that one item adds up */
};

typedef struct qw_cox_args {
    qw_loss_args rows;   /* without scores, the hazards are the events' weights */
    const double *times; /* of events, ascending */
    int64_t n_times;
    int32_t *n_reached; /* for each row: how many of those are not after its own time */
    uint32_t *order;    /* the rows, by that number */
    uint64_t *keys;     /* for sorting */
    double greatest;    /* score; hazards are relative to it */
    int64_t *limbs;     /* for each time, the hazard of the rows that reach it and no later one */
    int32_t first_limb;
    int32_t n_limbs;
    double *events;     /* d */
    double *risks;      /* R, from the last time to the first */
    double *cumulative; /* A and B for each time */
} qw_cox_args;

QW_INLINE double qw_event_weight(const qw_loss_args *rows, int64_t row) {
    return QW_TARGET(rows, row) > 0 ? qw_weight(rows->weights, row) : 0;
}

/* Counts the labels that are neither 0 nor 1. */
QW_INLINE void qw_count_times(const qw_loss_args *rows, int64_t row, int64_t *terms) {
    terms[0] = QW_TARGET(rows, row) != 0 && QW_TARGET(rows, row) != 1;
}

/* ---- Numbering the times -------------------------------------------------------------------- */

/* The bits of the time of an event, which sort as it does; 0 if there is none. */
QW_INLINE void qw_key_event(const qw_cox_args *args, int64_t row) {
    const bool is_event = qw_event_weight(&args->rows, row) > 0;
    args->keys[row] = is_event ? qw_double_bits(QW_TARGET(&args->rows, row)) : 0;
}

QW_INLINE void qw_count_times_reached(const qw_cox_args *args, int64_t row) {
    const double time = fabs(QW_TARGET(&args->rows, row));
    int64_t low = 0;
    for (int64_t high = qw_weight(args->rows.weights, row) > 0 ? args->n_times : 0; low < high;) {
        const int64_t middle = (low + high) / 2;
        if (args->times[middle] <= time)
            low = middle + 1;
        else
            high = middle;
    }
    args->n_reached[row] = (int32_t)low;
    args->keys[row] = (uint64_t)low;
    args->order[row] = (uint32_t)row;
}

/* ---- Sums for each time --------------------------------------------------------------------- */

QW_INLINE double qw_relative_score(double score, double greatest) {
    return score - greatest < -QW_COX_SCORE_RANGE ? -QW_COX_SCORE_RANGE : score - greatest;
}

QW_INLINE double qw_cox_hazard(const qw_cox_args *args, int64_t row) {
    if (!args->rows.scores) return qw_event_weight(&args->rows, row);
    return qw_weight(args->rows.weights, row) *
           qw_exp(qw_relative_score(args->rows.scores[row], args->greatest));
}

/* Of the rows at risk: the greatest score and the least, negated; and the same of their weights. */
QW_INLINE void qw_bound_hazards(const qw_cox_args *args, int64_t row, uint64_t *terms) {
    if (!args->n_reached[row]) return;
    const double score = args->rows.scores ? args->rows.scores[row] : 0;
    const double weight = qw_weight(args->rows.weights, row);
    terms[0] = qw_sort_key(score);
    terms[1] = qw_sort_key(-score);
    terms[2] = qw_sort_key(weight);
    terms[3] = qw_sort_key(-weight);
}

/* The rows of a chunk mostly share their times, so few additions reach the table. */
QW_INLINE void qw_sum_hazards(const qw_cox_args *args, int64_t chunk) {
    const int64_t end = QW_MIN((chunk + 1) * QW_COX_CHUNK, args->rows.n_rows);
    int64_t held[QW_COX_MAX_LIMBS] = {0};
    for (int64_t at = chunk * QW_COX_CHUNK; at < end; at++) {
        const int64_t row = args->order[at];
        const int64_t n_reached = args->n_reached[row];
        if (!n_reached) continue;
        const double hazard = qw_cox_hazard(args, row);
        const qw_exact_term term = qw_exact_split(hazard);
        for (int32_t i = 0; i < 3 && hazard > 0; i++)
            held[term.first - args->first_limb + i] += term.digits[i];
        if (at + 1 < end && args->n_reached[args->order[at + 1]] == n_reached) continue;
        for (int32_t i = 0; i < args->n_limbs; i++) {
            if (held[i]) qw_step_add(args->limbs + (n_reached - 1) * args->n_limbs + i, held[i]);
            held[i] = 0;
        }
    }
}

QW_INLINE void qw_read_hazards(const qw_cox_args *args, int64_t time) {
    double sum = 0;
    for (int32_t i = 0; i < args->n_limbs; i++)
        sum += (double)args->limbs[time * args->n_limbs + i] *
               qw_power_of_two((args->first_limb + i) * QW_EXACT_DIGIT_BITS - 1074);
    if (args->rows.scores)
        args->risks[args->n_times - 1 - time] = sum;
    else
        args->events[time] = sum;
}

QW_INLINE void qw_hazard_steps(const qw_cox_args *args, int64_t time) {
    const double risk = args->risks[args->n_times - 1 - time];
    args->cumulative[2 * time] = args->events[time] / risk;
    args->cumulative[2 * time + 1] = args->events[time] / risk / risk;
}

/* ---- Running sums, of `width` interleaved series -------------------------------------------- */

typedef struct qw_running_args {
    double *values;
    double *totals; /* one for each chunk of each series */
    int64_t length;
    int32_t width;
} qw_running_args;

QW_INLINE void qw_run_chunk(const qw_running_args *args, int64_t item) {
    const int64_t chunk = item / args->width;
    const int64_t end = QW_MIN((chunk + 1) * QW_COX_CHUNK, args->length);
    double *series = args->values + item % args->width;
    double sum = 0;
    for (int64_t at = chunk * QW_COX_CHUNK; at < end; at++)
        series[at * args->width] = sum += series[at * args->width];
    args->totals[item] = sum;
}

/* The totals are running sums themselves by now. */
QW_INLINE void qw_add_earlier_chunks(const qw_running_args *args, int64_t item) {
    const int64_t chunk = item / args->width / QW_COX_CHUNK;
    if (chunk) args->values[item] += args->totals[(chunk - 1) * args->width + item % args->width];
}

/* ---- Rows ----------------------------------------------------------------------------------- */

QW_INLINE void qw_cox_gradient(const qw_cox_args *args, int64_t row) {
    const int64_t time = args->n_reached[row] - 1;
    double g = 0;
    double h = 0;
    if (time >= 0) {
        const double hazard = qw_cox_hazard(args, row);
        const double expected = hazard * args->cumulative[2 * time];
        g = expected - qw_event_weight(&args->rows, row);
        h = expected - hazard * (hazard * args->cumulative[2 * time + 1]);
    }
    qw_loss_store(&args->rows.out[row], (float)g, (float)QW_MAX(h, 0));
}

/* The loss, and the weight of the events. */
QW_INLINE void qw_cox_metric(const qw_cox_args *args, int64_t row, double *terms) {
    const double weight = qw_event_weight(&args->rows, row);
    if (!(weight > 0)) return;
    terms[0] = weight * (qw_log_e(args->risks[args->n_times - args->n_reached[row]]) -
                         qw_relative_score(args->rows.scores[row], args->greatest));
    terms[1] = weight;
}

#endif
