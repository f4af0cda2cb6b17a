/* The ranking objectives and metrics, against their definitions written out plainly. */
#include "base/memory.h"
#include "check.h"
#include "losses.h"
#include "math/ranking.h"

static const int32_t awkward_sizes[] = {0, 20, 0, 0, 1, 2, 31, 32, 33, 64, 65, 7, 513, 3, 130, 0};

static loss_rows awkward_queries(void) {
    loss_rows rows = loss_rows_random(901, 5);
    loss_rows_group(&rows, awkward_sizes, QW_COUNT_OF(awkward_sizes));
    for (int64_t i = 0; i < rows.count; i += 2) rows.scores[i] = rint(rows.scores[i] * 2) / 2;
    for (int64_t i = rows.query_starts[6]; i < rows.query_starts[7]; i++) rows.scores[i] = 0.5;
    for (int64_t i = rows.query_starts[11]; i < rows.query_starts[12]; i++) rows.labels[i] = 0;
    return rows;
}

static double gain(float label) {
    return exp2f(label) - 1;
}

static double discount(int32_t rank) {
    return 1 / log2(2 + rank);
}

static int32_t rank_of(const double *scores, int32_t count, int32_t row) {
    int32_t rank = 0;
    for (int32_t i = 0; i < count; i++)
        rank += scores[i] > scores[row] || (scores[i] == scores[row] && i < row);
    return rank;
}

static double ideal_dcg(const float *labels, int32_t count, int32_t cutoff) {
    double dcg = 0;
    int32_t rank = 0;
    for (int32_t grade = 4; grade >= 0; grade--)
        for (int32_t i = 0; i < count; i++)
            if (labels[i] == (float)grade && rank < cutoff)
                dcg += gain(labels[i]) * discount(rank++);
    return dcg;
}

typedef struct lambda_case {
    const char *params;
    int32_t truncation;
    double sigmoid;
    bool normalises;
} lambda_case;

/* With the smooth sigmoid, from which the staircase differs by about 1e-5. */
static void check_query(const loss_rows *rows, int32_t query, lambda_case of,
                        const qw_gradient *got) {
    const int32_t start = rows->query_starts[query];
    const int32_t count = rows->query_starts[query + 1] - start;
    const double *s = rows->scores + start;
    const float *y = rows->labels + start;
    int32_t *ranks = KEPT(int32_t, count);
    double *g = KEPT(double, count);
    double *h = KEPT(double, count);
    bool are_equal = true;
    for (int32_t i = 0; i < count; i++) {
        ranks[i] = rank_of(s, count, i);
        are_equal &= s[i] == s[0];
    }
    const double ideal = ideal_dcg(y, count, of.truncation);
    double total = 0;
    for (int32_t pair = 0; pair < count * count; pair++) {
        const int32_t hi = pair / count;
        const int32_t lo = pair % count;
        if (y[hi] <= y[lo] || QW_MIN(ranks[hi], ranks[lo]) >= of.truncation) continue;
        double delta =
            (gain(y[hi]) - gain(y[lo])) * fabs(discount(ranks[hi]) - discount(ranks[lo])) / ideal;
        if (of.normalises && !are_equal) delta /= 0.01 + fabs(s[hi] - s[lo]);
        const double p = 1 / (1 + exp(of.sigmoid * (s[hi] - s[lo])));
        g[hi] -= p * of.sigmoid * delta;
        g[lo] += p * of.sigmoid * delta;
        h[hi] += p * (1 - p) * of.sigmoid * of.sigmoid * delta;
        h[lo] += p * (1 - p) * of.sigmoid * of.sigmoid * delta;
        total += 2 * p * of.sigmoid * delta;
    }
    for (int32_t i = 0; i < count; i++) {
        const double factor = (of.normalises && total > 0 ? log2(1 + total) / total : 1) *
                              (rows->weights ? rows->weights[start + i] : 1);
        const double slack = 1e-4 * factor * (fabs(g[i]) + h[i]);
        CHECK_THAT(fabs(got[start + i].g - g[i] * factor) <= slack &&
                       fabs(got[start + i].h - h[i] * factor) <= slack,
                   "%s: query %d, row %d", of.params, query, i);
    }
}

TEST(lambdarank_follows_its_definition) {
    static const lambda_case cases[] = {
        {"objective=lambdarank", 30, 1, true},
        {"objective=lambdarank lambdarank_truncation_level=1 sigmoid=2", 1, 2, true},
        {"objective=lambdarank lambdarank_truncation_level=70 lambdarank_norm=false", 70, 1,
         false}};
    loss_rows rows = awkward_queries();
    for (size_t i = 0; i < QW_COUNT_OF(cases); i++) {
        const qw_gradient *got = loss_everywhere(&rows, cases[i].params).gradients;
        for (int32_t query = 0; query < rows.n_queries; query++)
            check_query(&rows, query, cases[i], got);
        loss_rows_weigh(&rows);
    }
}

TEST(a_row_at_minus_infinity_joins_no_pair) {
    loss_rows rows = loss_rows_random(3, 1);
    loss_rows_group(&rows, (int32_t[]){3}, 1);
    rows.labels[1] = 1;
    memcpy(rows.scores, (double[]){-INFINITY, 0, 0}, 3 * sizeof(double));
    const qw_gradient *got =
        loss_everywhere(&rows, "objective=lambdarank lambdarank_norm=false").gradients;
    CHECK(got[0].g == 0 && got[0].h == 0 && got[1].g == -got[2].g);
    CHECK_NEAR(got[2].g, 0.5 * (1 - 1 / log2(3)), 1e-7);
}

/* A GPU lists the pairs whose labels differ. Its lists are full, nearly empty, or cut mid-row. */
TEST(devices_agree_however_many_labels_differ) {
    static const int32_t sizes[] = {9, 10, 34, 300, 547};
    loss_rows rows = loss_rows_random(900, 1);
    loss_rows_group(&rows, sizes, QW_COUNT_OF(sizes));
    for (int32_t period = 1; period < 300; period *= 4) {
        for (int32_t i = 0; i < rows.count; i++)
            rows.labels[i] = (float)(i % period ? 0 : 1 + i / period % 30);
        const char *params = "objective=lambdarank lambdarank_truncation_level=45";
        CHECK(loss_everywhere(&rows, params).gradients[768].h > 0);
    }
}

TEST(pulls_may_be_too_small_for_a_normal_float) {
    loss_rows rows = awkward_queries();
    const qw_gradient *got =
        loss_everywhere(&rows, "objective=lambdarank sigmoid=1e-20 lambdarank_norm=false")
            .gradients;
    CHECK(fpclassify(got[0].h) == FP_SUBNORMAL);
}

TEST(a_double_is_narrowed_on_its_bits_as_a_cast_would) {
    static const uint64_t tails[] = {0, 1, 0x0FFFFFFF, 0x10000000, 0x10000001, 0x1FFFFFFF};
    static const uint64_t heads[] = {0, 1, 2, 0x555555, 0x7FFFFE, 0x7FFFFF};
    for (uint64_t top = 0; top < 4096; top++) {
        const int32_t exponent = (int32_t)(top % 2048) - 1023;
        for (size_t i = 0; i < QW_COUNT_OF(heads) * QW_COUNT_OF(tails); i++) {
            const double value = qw_bits_double(top << 52 | heads[i / QW_COUNT_OF(tails)] << 29 |
                                                tails[i % QW_COUNT_OF(tails)]);
            CHECK(qw_has_float_exponent(value) == (exponent >= -126 && exponent <= 127));
            if (qw_has_float_exponent(value))
                CHECK_THAT(qw_narrowed_bits(value) == qw_float_bits((float)value), "%a", value);
        }
    }
}

TEST(a_stair_is_the_whole_part_within_the_staircase) {
    for (int32_t step = 1; step < QW_STAIRS; step++)
        CHECK(qw_stair_number(step) == step && qw_stair_number(nextafter(step, 0)) == step - 1);
    static const double below[] = {0, -0.0, 1e-320, -1, -QW_STAIRS, -INFINITY, NAN, -NAN};
    static const double above[] = {QW_STAIRS - 0.5, QW_STAIRS, 3e9, 1e300, INFINITY};
    for (size_t i = 0; i < QW_COUNT_OF(below); i++) CHECK(qw_stair_number(below[i]) == 0);
    for (size_t i = 0; i < QW_COUNT_OF(above); i++)
        CHECK(qw_stair_number(above[i]) == QW_STAIRS - 1);
}

TEST(a_query_may_be_of_any_length) {
    loss_rows rows = loss_rows_random(100003, 1);
    loss_rows_group(&rows, (int32_t[]){3, 100000}, 2);
    const int32_t hit = 77777;
    rows.labels[hit] = 1;
    const loss_results got = loss_everywhere(
        &rows, "objective=lambdarank lambdarank_truncation_level=2 metric=map,ndcg eval_at=100000");
    const int32_t rank = rank_of(rows.scores + 3, 100000, hit - 3);
    CHECK_NEAR(got.metrics[0], (1 + 1.0 / (rank + 1)) / 2, 1e-15);
    CHECK_NEAR(got.metrics[1], (1 + discount(rank)) / 2, 1e-15);
    CHECK(got.gradients[hit].g < 0);
}

TEST(position_offsets_take_newton_steps) {
    const char *params =
        "objective=lambdarank learning_rate=0.3 lambdarank_position_bias_regularization=0.01";
    loss_rows rows = awkward_queries();
    loss_rows plain = awkward_queries();
    rows.n_positions = 50;
    rows.positions = KEPT(int32_t, rows.count);
    for (int64_t i = 0; i < rows.count; i++) rows.positions[i] = (int32_t)(i % 50);
    const loss_results first = loss_everywhere(&rows, params);
    rows.rounds = (int64_t[]){0, 1, 1};
    rows.n_rounds = 2;
    const loss_results second = loss_everywhere(&rows, params);

    for (int64_t i = 0; i < rows.count; i++) plain.scores[i] += first.offsets[i % 50];
    CHECK_BYTES(second.gradients, loss_everywhere(&plain, params).gradients,
                901 * sizeof(qw_gradient));
    for (int32_t position = 0; position < 50; position++) {
        double g = 0;
        double h = 0;
        for (int64_t i = position; i < rows.count; i += 50) {
            g += second.gradients[i].g + 0.01 * first.offsets[position];
            h += second.gradients[i].h + 0.01;
        }
        CHECK(first.offsets[position] != 0);
        CHECK_NEAR(second.offsets[position], first.offsets[position] - 0.3 * g / (h + 0.001), 1e-6);
    }

    rows.n_rounds = 3;
    CHECK_BYTES(loss_everywhere(&rows, params).offsets, second.offsets, sizeof second.offsets);
}

static double sum_of(const double *values, int32_t count) {
    double sum = 0;
    for (int32_t i = 0; i < count; i++) sum += values[i];
    return sum;
}

static void check_xendcg(const loss_rows *rows, int32_t query, qw_lcg draws,
                         const qw_gradient *got) {
    const int32_t start = rows->query_starts[query];
    const int32_t n = rows->query_starts[query + 1] - start;
    double *p = KEPT(double, 4 * n);
    double *phi = p + n;
    double *a = phi + n;
    double *b = a + n;
    for (int32_t i = 0; i < rows->rounds[0] * n; i++) qw_lcg_next(&draws);
    for (int32_t i = 0; i < n; i++) {
        p[i] = exp(rows->scores[start + i]);
        phi[i] = gain(rows->labels[start + i]) + 1 - qw_lcg_uniform(&draws);
    }
    const double total = sum_of(p, n);
    for (int32_t i = 0; i < n; i++) p[i] /= total;
    for (int32_t i = 0; i < n; i++) a[i] = (p[i] - phi[i] / sum_of(phi, n)) / (1 - p[i]);
    for (int32_t i = 0; i < n; i++) b[i] = p[i] * (sum_of(a, n) - a[i]) / (1 - p[i]);
    for (int32_t i = 0; i < n; i++) {
        const double g = (a[i] + b[i]) * (1 - p[i]) + p[i] * (sum_of(b, n) - b[i]);
        CHECK_NEAR(got[start + i].g, n > 1 ? g * rows->weights[start + i] : 0, 1e-6);
        CHECK_NEAR(got[start + i].h, p[i] * (1 - p[i]) * rows->weights[start + i], 1e-6);
    }
}

TEST(xendcg_follows_its_definition) {
    loss_rows rows = awkward_queries();
    loss_rows_weigh(&rows);
    rows.rounds = (int64_t[]){3};
    const qw_gradient *got = loss_everywhere(&rows, "objective=xendcg objective_seed=11").gradients;
    for (int32_t query = 0; query < rows.n_queries; query++)
        check_xendcg(&rows, query, (qw_lcg){11 + (uint32_t)query}, got);
}

TEST(hand_worked_ndcg_and_map) {
    loss_rows rows = loss_rows_random(6, 1);
    loss_rows_group(&rows, (int32_t[]){4, 2}, 2);
    memcpy(rows.labels, (float[]){0, 2, 0, 1, 0, 0}, 6 * sizeof(float));
    memcpy(rows.scores, (double[]){5, 5, 1, 3, 0, 0}, 6 * sizeof(double));
    const char *params = "objective=custom metric=ndcg,map eval_at=1,2,9";
    const double ideal = 3 + discount(1);
    const double first[] = {
        0, 3 * discount(1) / ideal, (3 * discount(1) + 0.5) / ideal, 0, 0.25, 7.0 / 12};
    const loss_results plain = loss_everywhere(&rows, params);
    rows.weights = (float[]){1, 1, 3, 3, 6, 6};
    const loss_results weighted = loss_everywhere(&rows, params);
    for (int i = 0; i < 6; i++) {
        CHECK_NEAR(plain.metrics[i], (first[i] + 1) / 2, 1e-15);
        CHECK_NEAR(weighted.metrics[i], (2 * first[i] + 6) / 8, 1e-15);
    }
}

TEST(grades_must_index_the_gains) {
    loss_rows rows = awkward_queries();
    loss_fails_everywhere(&rows, "objective=lambdarank label_gain=0,1,3", "whole number in [0, 3)");
    rows.labels[400] = 1.5F;
    loss_fails_everywhere(&rows, "objective=lambdarank", "row 400 has 1.5");
    loss_fails_everywhere(&rows, "objective=xendcg", "for metric ndcg, but row 400 has 1.5");
    rows.labels[500] = 2000;
    loss_fails_everywhere(&rows, "objective=xendcg metric=map", "row 500 has 2000");
}
