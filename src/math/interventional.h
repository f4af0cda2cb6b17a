/* Interventional SHAP values, on both devices: a row against each row of a background, averaged.
 *
 * For a leaf, a row comes down to a mask, with a bit for each column on the path whose splits stop
 * it. If the masks of the row and of a background row share a bit, no mix of the two reaches the
 * leaf. Otherwise the p columns that stop the background row, and the q that stop the row, decide:
 *
 *     each of the p gains  v / (p C(p + q, p)),    each of the q loses  v / (q C(p + q, p)).
 *
 * Background rows with one mask are one pattern, so a leaf costs a row at most 2^depth of those,
 * however large the background is. The traversal is that of math/shap.h. A column's credit gathers
 * at its position on the path, until the traversal leaves the edge that brought it there. */
#ifndef QW_MATH_INTERVENTIONAL_H
#define QW_MATH_INTERVENTIONAL_H

#include "math/bits.h"
#include "math/shap.h"

enum {
    QW_MASK_BITS = 64,
    QW_MAX_LESSER = 64, /* of p and q; beyond it, 1 / C(p + q, p) is under 1e-38 */
};

typedef struct qw_pattern {
    int32_t n_rows;
    int32_t n_bits;
} qw_pattern;

typedef struct qw_pattern_run {
    int32_t first;
    int32_t count;
} qw_pattern_run;

/* Some rows of a background, in some of the trees. The pointers are into one back end's memory. */
typedef struct qw_patterns {
    int32_t first_tree;
    int32_t end_tree;
    int64_t first_stop;
    const qw_pattern_run *runs; /* for each stop of those trees; only the leaves' are set */
    const qw_pattern *items;
    const uint64_t *masks;  /* of the items, `n_mask_words` each */
    const double *expected; /* for each class: their part of the background's mean score */
    double row_share;       /* of one row in the whole background */
    int64_t n_runs;
    int64_t n_items;
} qw_patterns;

/* The first of those trees that is of class `k`; the others follow a round apart. */
QW_INLINE int64_t qw_first_tree_of(const qw_patterns *patterns, int32_t k, int32_t n_classes) {
    return patterns->first_tree + (k + n_classes - patterns->first_tree % n_classes) % n_classes;
}

/* The mask's word for the stop's column, from that of the level above. */
QW_SPECIALISED uint64_t qw_mask_below(const qw_stop *stop, uint64_t above, const uint32_t *sets,
                                      qw_row_keys keys, int32_t mode) {
    const uint64_t is_stopped = qw_goes_right(stop->parent, sets, keys, mode) != stop->is_right;
    return above | is_stopped << stop->position % QW_MASK_BITS;
}

/* Whether the column has no more splits to come on the path, after this stop. */
QW_INLINE bool qw_stop_ends_column(const qw_stop *stop) {
    return stop->kind != QW_STOP_ENTER && stop->earlier == 0 && stop->is_right;
}

QW_INLINE double qw_over_binomial(const qw_shap_paths *paths, int32_t p, int32_t q) {
    const int32_t lesser = QW_MIN(p, q);
    if (lesser > QW_MAX_LESSER) return 0;
    return paths->over_binomials[(int64_t)lesser * (paths->most_columns + 1) + QW_MAX(p, q)];
}

/* A row at a leaf. The words of its mask lie `stride` apart, and so do its credits. */
typedef struct qw_leaf_row {
    const uint64_t *mask;
    double *credits; /* for each position */
    int64_t stride;
} qw_leaf_row;

QW_SPECIALISED void qw_credit_bits(const qw_leaf_row *row, int32_t word, uint64_t bits,
                                   double credit) {
    for (; bits; bits &= bits - 1)
        row->credits[(word * QW_MASK_BITS + qw_lowest_set64(bits)) * row->stride] += credit;
}

/* A bit for each of up to 32 patterns that share none with the row. */
QW_SPECIALISED uint32_t qw_patterns_apart(const qw_leaf_row *row, const uint64_t *masks,
                                          int32_t count, int32_t n_words) {
    uint32_t apart = 0;
    for (int32_t i = 0; i < count; i++) {
        uint64_t shared = 0;
        for (int32_t word = 0; word < n_words; word++)
            shared |= masks[i * n_words + word] & row->mask[word * row->stride];
        apart |= (uint32_t)(shared == 0) << i;
    }
    return apart;
}

/* Adds what the leaf at stop number `index` gives the row. `n_words` is the paths' `n_mask_words`.
 */
QW_SPECIALISED void qw_credit_leaf(const qw_shap_paths *paths, const qw_patterns *patterns,
                                   int64_t index, const qw_leaf_row *row, int32_t n_words) {
    const qw_pattern_run run = patterns->runs[index - patterns->first_stop];
    const double value = paths->stops[index].value * patterns->row_share;
    int32_t q = 0;
    for (int32_t word = 0; word < n_words; word++) q += qw_count_set(row->mask[word * row->stride]);
    double total = 0;
    for (int32_t done = 0; done < run.count; done += 32) {
        const int64_t first = (int64_t)run.first + done;
        const uint64_t *masks = patterns->masks + first * n_words;
        uint32_t apart = qw_patterns_apart(row, masks, QW_MIN(run.count - done, 32), n_words);
        for (; apart; apart &= apart - 1) {
            const int32_t i = qw_lowest_set(apart);
            const qw_pattern pattern = patterns->items[first + i];
            const int32_t p = pattern.n_bits;
            const double share = value * pattern.n_rows * qw_over_binomial(paths, p, q);
            const double gain = share * qw_over_binomial(paths, 1, QW_MAX(p - 1, 0)); /* over p */
            total += share;
            for (int32_t word = 0; word < n_words; word++)
                qw_credit_bits(row, word, masks[i * n_words + word], gain);
        }
    }
    const double loss = total * qw_over_binomial(paths, 1, QW_MAX(q - 1, 0));
    for (int32_t word = 0; word < n_words; word++)
        qw_credit_bits(row, word, row->mask[word * row->stride], -loss);
}

#endif
