/* Percentiles found by selection, against those of a plain sort. */
#include <stdlib.h>

#include "check.h"
#include "losses.h"
#include "math/random.h"
#include "math/rows.h"

typedef struct entry {
    double value;
    double weight;
    int64_t row;
} entry;

static int by_value_then_row(const void *left, const void *right) {
    const entry *a = left;
    const entry *b = right;
    if (a->value != b->value) return a->value < b->value ? -1 : 1;
    return a->row < b->row ? -1 : 1;
}

static double unweighted(const entry *x, int64_t n, double level) {
    const double depth = (double)(n - 1) * (1 - level);
    const int64_t i = n - 1 - (int64_t)depth;
    return i ? x[i].value - (x[i].value - x[i - 1].value) * (depth - floor(depth)) : x[0].value;
}

static double weighted(const entry *x, int64_t n, double level) {
    double total = 0;
    for (int64_t i = 0; i < n; i++) total += x[i].weight;
    double before = 0;
    int64_t i = 0;
    while (i < n - 1 && before + x[i].weight <= level * total) before += x[i++].weight;
    if (i == 0 || i == n - 1) return x[i].value;
    if (x[i].weight < 1) return x[i - 1].value;
    return (level * total - before) / x[i].weight * (x[i].value - x[i - 1].value) + x[i - 1].value;
}

static void check_leaves(const loss_rows *rows, const char *params, float level) {
    const loss_results got = loss_everywhere(rows, params);
    entry *entries = KEPT(entry, rows->count);
    for (int32_t leaf = 0; leaf < rows->n_leaves; leaf++) {
        int64_t n = 0;
        for (int64_t i = 0; i < rows->count; i++)
            if (rows->leaves[i] == leaf)
                entries[n++] = (entry){rows->labels[i] - rows->scores[i],
                                       rows->weights ? rows->weights[i] : 1, i};
        qsort(entries, (size_t)n, sizeof *entries, by_value_then_row);
        const double expected =
            !n ? NOT_RENEWED : (rows->weights ? weighted : unweighted)(entries, n, level);
        CHECK_THAT(got.leaves[leaf] == expected, "%s, leaf %d of %lld rows: %.17g, not %.17g",
                   params, leaf, (long long)n, got.leaves[leaf], expected);
    }
}

/* Leaves of very different sizes, some empty, with a fifth of the rows out of the bag. */
static loss_rows rows_in_leaves(int64_t count, int32_t n_leaves, bool has_ties) {
    loss_rows rows = loss_rows_random(count, 4);
    rows.n_leaves = n_leaves;
    rows.leaves = KEPT(uint16_t, count);
    for (uint64_t i = 0; i < (uint64_t)count; i++) {
        rows.leaves[i] = (uint16_t)(n_leaves * powf(qw_random_uniform(5, i), 4));
        if (qw_random_below(6, i, 5) == 0) rows.leaves[i] |= QW_OUT_OF_BAG_16;
        if (has_ties) rows.scores[i] = rint(rows.scores[i]);
    }
    return rows;
}

static void check_levels(const loss_rows *rows) {
    check_leaves(rows, "objective=l1", 0.5F);
    check_leaves(rows, "objective=quantile alpha=0.9", 0.9F);
    check_leaves(rows, "objective=quantile alpha=0.01", 0.01F);
}

TEST(leaves_get_the_percentile_of_their_rows) {
    for (int has_ties = 0; has_ties < 2; has_ties++) {
        for (int32_t n_leaves = 5; n_leaves <= MAX_LEAVES; n_leaves *= 100) {
            loss_rows rows = rows_in_leaves(n_leaves == 5 ? 9001 : 3001, n_leaves, has_ties);
            check_levels(&rows);
            loss_rows_weigh(&rows);
            check_levels(&rows);
            for (uint64_t i = 0; i < (uint64_t)rows.count; i++)
                rows.weights[i] = (float)qw_random_below(7, i, 3);
            check_levels(&rows);
        }
    }
}

TEST(a_heavy_leaf_does_not_blur_a_light_one) {
    loss_rows rows = rows_in_leaves(2000, 5, false);
    loss_rows_weigh(&rows);
    for (int64_t i = 0; i < rows.count; i++) rows.weights[i] *= rows.leaves[i] == 0 ? 0x1p40F : 1;
    check_levels(&rows);
}

TEST(percentiles_of_labels) {
    loss_rows rows = loss_rows_random(4, 1);
    memcpy(rows.labels, (float[]){2, 3, 4, 5}, 4 * sizeof(float));
    CHECK(loss_everywhere(&rows, "objective=l1").initial_scores[0] == 3.5);
    CHECK(loss_everywhere(&rows, "objective=quantile alpha=0.75").initial_scores[0] == 4.25);
    CHECK(loss_everywhere(&rows, "objective=mape").initial_scores[0] == 2);
    rows.weights = (float[]){4, 3, 2, 1};
    CHECK(loss_everywhere(&rows, "objective=l1").initial_scores[0] == (float)(7.0 / 3));
    CHECK(loss_everywhere(&rows, "objective=quantile alpha=0.999").initial_scores[0] == 5);
    CHECK(loss_everywhere(&rows, "objective=quantile alpha=0.001").initial_scores[0] == 2);
    rows.weights = (float[]){-4, 0, 0, 1};
    CHECK(loss_everywhere(&rows, "objective=l1 allow_negative_weights=true").initial_scores[0] ==
          5);
}
