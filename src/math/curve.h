/* The areas under the ROC and precision-recall curves, each a sum over the positive rows.
 *
 * A rank sorts its own rows and sums their weights along that order, as integers. From such a
 * ladder a search tells how much weight lies below any score. Every rank climbs every rank's ladder
 * in turn, so none holds more than two, and the integers add up the same however rows are shared.
 */
#ifndef QW_MATH_CURVE_H
#define QW_MATH_CURVE_H

#include "math/bits.h"
#include "math/labels.h"

#define QW_POSITIVE_ROW 0x80000000U /* marks a row's number */

/* One block of 3 count + 2 words. The sums are of the rows before each key and then of all; those
 * of the positive rows carry on from the total of the negative. */
typedef struct qw_ladder {
    uint64_t *keys;
    int64_t *negatives;
    int64_t *positives;
    int64_t count;
} qw_ladder;

/* The weight around one score. */
typedef struct qw_standing {
    int64_t twice_beaten;      /* of the negative rows below it, and half that of the tied */
    int64_t positives_reached; /* at the score or above */
    int64_t negatives_reached;
} qw_standing;

/* Where the keys tied with some key begin and end in a ladder. */
typedef struct qw_tie {
    int32_t first;
    int32_t end;
} qw_tie;

/* Trees give many rows the same score. So that these do not all search far, every so many own rows
 * one searches first, and the others start from what it found. */
enum { QW_SCOUT_ROWS = 32 };

typedef struct qw_curve_args {
    qw_ladder own;
    uint32_t *rows;
    qw_ladder climbed; /* another rank's, and lastly the own */
    qw_tie *scouted;
    qw_standing *among_others; /* NULL with one rank */
    const float *weights;
    double positive_scale; /* from weights to integers */
    double negative_scale;
    double negative_unit; /* the first over the second */
    double tolerance;     /* scores closer than this are tied */
} qw_curve_args;

QW_INLINE int64_t qw_whole_weight(const float *weights, int64_t row, double scale) {
    return weights ? (int64_t)(weights[row] * scale) : 1;
}

QW_INLINE void qw_weigh_ladder(const qw_curve_args *args, int64_t at) {
    const uint32_t row = args->rows[at];
    const bool is_positive = row & QW_POSITIVE_ROW;
    const double scale = is_positive ? args->positive_scale : args->negative_scale;
    const int64_t weight = qw_whole_weight(args->weights, row & ~QW_POSITIVE_ROW, scale);
    args->own.negatives[at] = is_positive ? 0 : weight;
    args->own.positives[at] = is_positive ? weight : 0;
    if (at == 0) args->own.negatives[args->own.count] = args->own.positives[args->own.count] = 0;
}

QW_INLINE bool qw_is_below(uint64_t key, uint64_t other, double tolerance) {
    return key < other &&
           (tolerance == 0 || !(qw_key_value(other) - qw_key_value(key) < tolerance));
}

typedef struct qw_probe {
    uint64_t key;
    double tolerance;
    bool passes_ties;
} qw_probe;

QW_INLINE bool qw_probe_passes(qw_probe probe, uint64_t key) {
    return probe.passes_ties ? !qw_is_below(probe.key, key, probe.tolerance)
                             : qw_is_below(key, probe.key, probe.tolerance);
}

/* How many keys the probe passes. It gallops from a guess, so a good one makes it two reads. */
QW_INLINE int64_t qw_ladder_climb(const qw_ladder *ladder, qw_probe probe, int64_t guess) {
    int64_t low = guess;
    int64_t high = guess;
    for (int64_t step = 1; high < ladder->count && qw_probe_passes(probe, ladder->keys[high]);
         step *= 4) {
        low = high + 1;
        high = QW_MIN(high + step, ladder->count);
    }
    for (int64_t step = 1; low > 0 && !qw_probe_passes(probe, ladder->keys[low - 1]); step *= 4) {
        high = low - 1;
        low = QW_MAX(low - step, 0);
    }
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (qw_probe_passes(probe, ladder->keys[middle]))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

QW_INLINE qw_tie qw_find_tie(const qw_curve_args *args, uint64_t key, qw_tie guess) {
    const qw_probe below = {key, args->tolerance, false};
    const qw_probe not_above = {key, args->tolerance, true};
    const qw_tie tie = {(int32_t)qw_ladder_climb(&args->climbed, below, guess.first),
                        (int32_t)qw_ladder_climb(&args->climbed, not_above, guess.end)};
    return tie;
}

/* The last scout is the last row. */
QW_INLINE int64_t qw_scout_row(const qw_curve_args *args, int64_t scout) {
    return QW_MIN(scout * QW_SCOUT_ROWS, args->own.count - 1);
}

QW_INLINE void qw_scout_ladder(const qw_curve_args *args, int64_t scout) {
    const int64_t at = qw_scout_row(args, scout);
    const int32_t alike = (int32_t)(at * args->climbed.count / args->own.count);
    const qw_tie guess = {alike, alike};
    args->scouted[scout] = qw_find_tie(args, args->own.keys[at], guess);
}

QW_INLINE qw_tie qw_tie_of(const qw_curve_args *args, int64_t at) {
    const uint64_t key = args->own.keys[at];
    const int64_t scout = at / QW_SCOUT_ROWS;
    if (key == args->own.keys[qw_scout_row(args, scout)]) return args->scouted[scout];
    if (key == args->own.keys[qw_scout_row(args, scout + 1)]) return args->scouted[scout + 1];
    const int32_t first =
        args->climbed.keys == args->own.keys ? (int32_t)at : args->scouted[scout].end;
    const qw_tie guess = {first, (int32_t)QW_MIN(first + 1L, args->climbed.count)};
    return qw_find_tie(args, key, guess);
}

/* Adds what the climbed ladder says about own row `at`. */
QW_INLINE qw_standing qw_standing_of(const qw_curve_args *args, int64_t at) {
    const qw_ladder *ladder = &args->climbed;
    const qw_tie tie = qw_tie_of(args, at);
    qw_standing standing = {0, 0, 0};
    if (args->among_others) standing = args->among_others[at];
    standing.twice_beaten += ladder->negatives[tie.first] + ladder->negatives[tie.end];
    standing.positives_reached += ladder->positives[ladder->count] - ladder->positives[tie.first];
    standing.negatives_reached += ladder->negatives[ladder->count] - ladder->negatives[tie.first];
    return standing;
}

QW_INLINE void qw_climb_other(const qw_curve_args *args, int64_t at) {
    if (args->rows[at] & QW_POSITIVE_ROW) args->among_others[at] = qw_standing_of(args, at);
}

/* Gives twice the weight of the pairs in the right order, and the weighted sum of precisions. */
QW_INLINE void qw_sum_curve(const qw_curve_args *args, int64_t at, double *terms) {
    const int64_t weight = args->own.positives[at + 1] - args->own.positives[at];
    if (!weight) return;
    const qw_standing standing = qw_standing_of(args, at);
    const double hits = (double)standing.positives_reached;
    const double reached = hits + (double)standing.negatives_reached * args->negative_unit;
    terms[0] = (double)weight * (double)standing.twice_beaten;
    terms[1] = (double)weight * (hits / reached);
}

/* ---- The rows of a curve -------------------------------------------------------------------- */

typedef struct qw_contest_args {
    const double *scores;
    const float *labels;
    const float *weights;
    const double *scales; /* of each class's weights */
    uint64_t *keys;
    uint32_t *rows;

    /* For auc_mu: the rows of two classes, the first of which is the positive one. */
    int64_t n_rows;
    int32_t n_classes;
    int32_t classes[2];
    const uint32_t *class_rows[2];
    int64_t n_positive;
    const double *costs; /* NULL for 1 everywhere off the diagonal */
} qw_contest_args;

QW_INLINE void qw_total_classes(const qw_contest_args *args, int64_t row, qw_tally tally) {
    const int32_t own_class = qw_label_class(qw_label(args->labels, row), args->n_classes);
    qw_tally_add(tally, own_class, qw_whole_weight(args->weights, row, args->scales[own_class]));
}

QW_INLINE void qw_binary_keys(const qw_contest_args *args, int64_t row) {
    args->keys[row] = qw_sort_key(args->scores[row]);
    args->rows[row] = (uint32_t)row | (qw_label(args->labels, row) > 0 ? QW_POSITIVE_ROW : 0);
}

QW_INLINE void qw_class_keys(const qw_contest_args *args, int64_t row) {
    args->keys[row] = (uint64_t)(int32_t)qw_label(args->labels, row);
    args->rows[row] = (uint32_t)row;
}

/* A row's distance from the boundary between the two classes. */
QW_INLINE double qw_class_distance(const qw_contest_args *args, const double *scores) {
    const int64_t i = args->classes[0];
    const int64_t j = args->classes[1];
    if (!args->costs) return 2 * (scores[i * args->n_rows] - scores[j * args->n_rows]);
    const double *of_i = args->costs + i * args->n_classes;
    const double *of_j = args->costs + j * args->n_classes;
    double product = 0;
    for (int64_t k = 0; k < args->n_classes; k++)
        product += (of_i[k] - of_j[k]) * scores[k * args->n_rows];
    return ((of_i[i] - of_j[i]) - (of_i[j] - of_j[j])) * product;
}

QW_INLINE void qw_class_pair_keys(const qw_contest_args *args, int64_t item) {
    const bool is_positive = item < args->n_positive;
    const uint32_t row =
        is_positive ? args->class_rows[0][item] : args->class_rows[1][item - args->n_positive];
    args->keys[item] = qw_sort_key(qw_class_distance(args, args->scores + row));
    args->rows[item] = row | (is_positive ? QW_POSITIVE_ROW : 0);
}

#endif
