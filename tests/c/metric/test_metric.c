/* Metrics by hand and by counting pairs, and alike everywhere. tests/python/metric/test_metrics.py
 * compares them with LightGBM's. */
#include "base/memory.h"
#include "check.h"
#include "losses.h"
#include "metric/metric.h"

static double weight_of(const loss_rows *rows, int64_t row) {
    return rows->weights ? rows->weights[row] : 1;
}

/* The share of the pairs of a row of class `upper` and one of `lower` that `scores` puts right. */
static double auc_by_pairs(const loss_rows *rows, const double *scores, float upper, float lower) {
    long double right = 0;
    long double all = 0;
    for (int64_t i = 0; i < rows->count; i++) {
        for (int64_t j = 0; j < rows->count && rows->labels[i] == upper; j++) {
            if (rows->labels[j] != lower) continue;
            const double weight = weight_of(rows, i) * weight_of(rows, j);
            all += weight;
            right += weight * (scores[i] == scores[j] ? 0.5 : scores[i] > scores[j]);
        }
    }
    return (double)(right / all);
}

static double precision_by_rows(const loss_rows *rows) {
    double sum = 0;
    double positive = 0;
    for (int64_t i = 0; i < rows->count; i++) {
        if (rows->labels[i] == 0) continue;
        double reached[2] = {0, 0};
        for (int64_t j = 0; j < rows->count; j++)
            if (rows->scores[j] >= rows->scores[i])
                reached[rows->labels[j] > 0] += weight_of(rows, j);
        sum += weight_of(rows, i) * reached[1] / (reached[0] + reached[1]);
        positive += weight_of(rows, i);
    }
    return sum / positive;
}

static void check_curves(const loss_rows *rows) {
    const loss_results got = loss_everywhere(rows, "objective=binary metric=auc,average_precision");
    CHECK_NEAR(got.metrics[0], auc_by_pairs(rows, rows->scores, 1, 0), 1e-13);
    CHECK_NEAR(got.metrics[1], precision_by_rows(rows), 1e-13);
}

TEST(curves_with_ties_and_weights) {
    loss_rows rows = loss_rows_random(1500, 2);
    for (int64_t i = 0; i < rows.count; i++) rows.scores[i] += rows.labels[i];
    check_curves(&rows);
    for (int64_t i = 0; i < rows.count; i++) rows.scores[i] = rint(rows.scores[i] * 32) / 32;
    check_curves(&rows);
    for (int64_t i = 0; i < rows.count; i++) rows.scores[i] = rint(rows.scores[i] * 2);
    rows.scores[5] = rows.scores[900] = INFINITY;
    check_curves(&rows);
    loss_rows_weigh(&rows);
    check_curves(&rows);
    for (int64_t i = 0; i < rows.count; i++) rows.weights[i] *= rows.labels[i] > 0 ? 1e-25F : 1e9F;
    check_curves(&rows);
    memset(rows.scores, 0, 1500 * sizeof(double));
    check_curves(&rows);
}

TEST(curves_of_one_class_have_no_area) {
    loss_rows rows = loss_rows_random(3, 1);
    for (int label = 0; label < 2; label++) {
        rows.labels[0] = rows.labels[1] = rows.labels[2] = (float)label;
        const loss_results got =
            loss_everywhere(&rows, "objective=custom metric=auc,average_precision");
        CHECK(isnan(got.metrics[0]) && isnan(got.metrics[1]));
    }
}

static double auc_mu_by_pairs(const loss_rows *rows, const double costs[3][3]) {
    double *distances = KEPT(double, rows->count);
    double total = 0;
    for (int pair = 0; pair < 3; pair++) {
        const int i = pair / 2;
        const int j = pair ? 2 : 1;
        for (int64_t row = 0; row < rows->count; row++) {
            distances[row] = 0;
            for (int k = 0; k < 3; k++)
                distances[row] += (costs[j][k] - costs[i][k]) * rows->scores[k * rows->count + row];
        }
        total += auc_by_pairs(rows, distances, (float)i, (float)j);
    }
    return total / 3;
}

TEST(auc_mu) {
    loss_rows rows = loss_rows_random(600, 3);
    loss_rows_weigh(&rows);
    for (int64_t i = 0; i < 3 * rows.count; i++)
        rows.scores[i] =
            rint(rows.scores[i] * 2) + (rows.labels[i % 600] == floorf((float)i / 600));
#define AUC_MU "objective=multiclass metric=auc_mu num_class="
    CHECK_NEAR(loss_everywhere(&rows, AUC_MU "3").metrics[0],
               auc_mu_by_pairs(&rows, (const double[3][3]){{0, 1, 1}, {1, 0, 1}, {1, 1, 0}}),
               1e-13);
    CHECK_NEAR(loss_everywhere(&rows, AUC_MU "3 auc_mu_weights=9,1,2,3,9,4,5,6,9").metrics[0],
               auc_mu_by_pairs(&rows, (const double[3][3]){{0, 1, 2}, {3, 0, 4}, {5, 6, 0}}),
               1e-13);
    CHECK(isnan(loss_everywhere(&rows, AUC_MU "4").metrics[0]));
}

TEST(hand_worked_means) {
    loss_rows rows = loss_rows_random(2, 1);
    memcpy(rows.labels, (float[]){1, 4}, 2 * sizeof(float));
    memcpy(rows.scores, (double[]){2, 1}, 2 * sizeof(double));
    rows.weights = (float[]){3, 1};
    const loss_results got = loss_everywhere(
        &rows, "objective=custom alpha=2 tweedie_variance_power=1 "
               "metric=l2,rmse,l1,quantile,huber,fair,poisson,tweedie,mape,gamma,r2");
    const double poisson = (3 * (2 - log(2)) + 1) / 4;
    const double expected[] = {3,
                               sqrt(3),
                               1.5,
                               0.75,
                               1.375,
                               (6 - 5 * log(2)) / 4,
                               poisson,
                               poisson,
                               15.0 / 16,
                               (5.5 + 3 * log(2)) / 4,
                               1 - 12 / 6.75};
    for (size_t i = 0; i < QW_COUNT_OF(expected); i++)
        CHECK_NEAR(got.metrics[i], expected[i], 1e-15);
}

TEST(means_are_alike_everywhere) {
    static const char *const cases[] = {
        "objective=poisson metric=l2,l1,quantile,huber,fair,mape,r2",
        "objective=poisson metric=poisson,gamma_deviance,gamma,tweedie",
        "objective=xentropy metric=xentropy,kldiv", "objective=custom metric=xentlambda,l2"};
    static const char *const class_cases[] = {
        "objective=xentropy metric=binary_logloss,binary_error,auc",
        "objective=multiclass num_class=4 multi_error_top_k=2 metric=multi_logloss,multi_error",
        "objective=ova num_class=4 metric=multi_logloss,multi_error"};
    loss_rows classes = loss_rows_random(9001, 2);
    loss_rows rows = loss_rows_random(9001, 4);
    for (int64_t i = 0; i < rows.count; i++) rows.labels[i] = (rows.labels[i] + 1) / 4;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < QW_COUNT_OF(cases); i++)
            CHECK(loss_everywhere(&rows, cases[i]).metrics[1] >= 0);
        for (size_t i = 0; i < QW_COUNT_OF(class_cases); i++)
            CHECK(loss_everywhere(&classes, class_cases[i]).metrics[1] >= 0);
        loss_rows_weigh(&rows);
        loss_rows_weigh(&classes);
    }
}

TEST(names_and_directions) {
    static const qw_metric_label expected[] = {{"r2", true},     {"map@2", true},
                                               {"map@10", true}, {"multi_error@3", false},
                                               {"auc", true},    {"l1", false}};
    qw_params *params = NULL;
    CHECK_OK(qw_params_parse("metric=r2,map,multi_error,auc,mae eval_at=10,2 multi_error_top_k=3",
                             &params, ERR));
    CHECK_INT(qw_metrics_count(params), QW_COUNT_OF(expected));
    for (int32_t i = 0; i < qw_metrics_count(params); i++) {
        const qw_metric_label label = qw_metrics_label(params, i);
        CHECK_TEXT(label.name, expected[i].name);
        CHECK(label.higher_is_better == expected[i].higher_is_better);
    }
    qw_params_free(params);
}

TEST(bad_input) {
    loss_rows rows = loss_rows_random(40, 1);
    rows.labels[0] = rows.labels[1] = 1;
    rows.labels[30] = 3;
    loss_fails_everywhere(&rows, "metric=gamma", "above 0 for metric gamma, but row 2 has 0");
    loss_fails_everywhere(&rows, "metric=kldiv", "row 30 has 3");
    loss_fails_everywhere(&rows, "metric=map", "needs query information");
    loss_fails_everywhere(&rows, "objective=custom num_class=3 metric=multi_logloss",
                          "for metric multi_logloss, but row 30");
    loss_fails_everywhere(&rows, "metric=auc", "for metric auc, but row 30");
}
