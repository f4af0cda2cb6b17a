/* The objectives that take each row by itself: against hand-worked values, against the numerical
 * derivatives of their losses, and alike everywhere. */
#include "base/memory.h"
#include "check.h"
#include "losses.h"

#define LN_3 1.0986122886681098

static loss_rows rows_of(int64_t count, const float *labels, const float *weights) {
    loss_rows rows = loss_rows_random(count, 1);
    memcpy(rows.labels, labels, (size_t)count * sizeof *labels);
    if (weights) {
        loss_rows_weigh(&rows);
        memcpy(rows.weights, weights, (size_t)count * sizeof *weights);
    }
    return rows;
}

TEST(hand_worked_gradients) {
    static const struct {
        const char *params;
        float label;
        double score;
        double g; /* at a weight of 2 */
        double h;
    } cases[] = {
        {"objective=regression", 1, 4, 6, 2},
        {"objective=regression reg_sqrt=true", -9, 1, 8, 2},
        {"objective=l1", 1, -4, -2, 2},
        {"objective=l1", 1, 1, 0, 2},
        {"objective=huber alpha=2", 1, 2.5, 3, 2},
        {"objective=huber alpha=2", 1, -7, -4, 2},
        {"objective=fair fair_c=2", 1, 7, 3, 0.125},
        {"objective=quantile alpha=0.75", 1, 1, 0.5, 2},
        {"objective=quantile alpha=0.75", 1, 0, -1.5, 2},
        {"objective=mape", -8, 0, 0.25, 2},
        {"objective=mape", 0.5F, 0, -2, 2},
        {"objective=poisson poisson_max_delta_step=1.0986122886681098", 5, LN_3, -4, 18},
        {"objective=gamma", 6, LN_3, -2, 4},
        {"objective=tweedie", 6, 2 * LN_3, 2, 5},
        {"objective=binary", 1, LN_3, -0.5, 0.375},
        {"objective=binary sigmoid=2", -1, LN_3 / 2, 3, 1.5},
        {"objective=binary scale_pos_weight=4", 1, LN_3, -2, 1.5},
        {"objective=cross_entropy", 0.25F, LN_3, 1, 0.375},
        {"objective=cross_entropy", 0.25F, -800, -0.5, 0},
        {"objective=cross_entropy_lambda", 0.75F, 0, 0, 1.0 / 3},
        {"objective=cross_entropy_lambda", 0, 50, 2, 0},
    };
    for (size_t i = 0; i < QW_COUNT_OF(cases); i++) {
        loss_rows rows = rows_of(1, &cases[i].label, (float[]){2});
        rows.scores[0] = cases[i].score;
        const qw_gradient got = loss_everywhere(&rows, cases[i].params).gradients[0];
        CHECK_THAT(fabs(got.g - cases[i].g) < 1e-6 && fabs(got.h - cases[i].h) < 1e-6,
                   "%s: g = %g, h = %g", cases[i].params, got.g, got.h);
    }
}

TEST(hand_worked_softmax) {
    loss_rows rows = rows_of(1, (float[]){1}, (float[]){2});
    memcpy(rows.scores, (double[]){1000, 1000 + log(2), 1000 + log(5)}, 3 * sizeof(double));
    const qw_gradient *got = loss_everywhere(&rows, "objective=multiclass num_class=3").gradients;
    static const double expected[3][2] = {{0.25, 21.0 / 64}, {-1.5, 36.0 / 64}, {1.25, 45.0 / 64}};
    for (int j = 0; j < 3; j++) {
        CHECK_NEAR(got[j].g, expected[j][0], 1e-6);
        CHECK_NEAR(got[j].h, expected[j][1], 1e-6);
    }
}

static double fair_loss(double s, double y, double w) {
    return w * (fabs(s - y) - log1p(fabs(s - y)));
}

static double gamma_loss(double s, double y, double w) {
    return w * (y * exp(-s) + s);
}

static double tweedie_loss(double s, double y, double w) {
    return w * (y * exp(-0.2 * s) / 0.2 + exp(0.8 * s) / 0.8);
}

static double binary_loss(double s, double y, double w) {
    return w * log1p(exp(y > 0 ? -1.7 * s : 1.7 * s));
}

static double cross_entropy_loss(double s, double y, double w) {
    return w * (y * log1p(exp(-s)) + (1 - y) * log1p(exp(s)));
}

static double lambda_loss(double s, double y, double w) {
    const double rate = w * log1p(exp(s));
    return -y * log(-expm1(-rate)) + (1 - y) * rate;
}

static void check_derivatives(const loss_rows *rows, const char *params,
                              double (*loss)(double, double, double)) {
    const double step = 1e-4;
    const qw_gradient *got = loss_everywhere(rows, params).gradients;
    for (int64_t i = 0; i < rows->count; i++) {
        double at[3];
        for (int k = 0; k < 3; k++)
            at[k] = loss(rows->scores[i] + (k - 1) * step, rows->labels[i],
                         rows->weights ? rows->weights[i] : 1);
        const double g = (at[2] - at[0]) / (2 * step);
        const double h = (at[2] - 2 * at[1] + at[0]) / (step * step);
        CHECK_THAT(fabs(got[i].g - g) < 1e-6 * (1 + fabs(g)) && fabs(got[i].h - h) < 1e-4 * (1 + h),
                   "%s, row %lld: (%g, %g), not (%g, %g)", params, (long long)i, got[i].g, got[i].h,
                   g, h);
    }
}

TEST(gradients_are_the_derivatives_of_the_losses) {
    loss_rows rows = loss_rows_random(1003, 5);
    for (int64_t i = 0; i < rows.count; i++) rows.labels[i] /= 4;
    for (int pass = 0; pass < 2; pass++) {
        check_derivatives(&rows, "objective=fair", fair_loss);
        check_derivatives(&rows, "objective=gamma metric=none", gamma_loss);
        check_derivatives(&rows, "objective=tweedie tweedie_variance_power=1.2", tweedie_loss);
        loss_rows classes = loss_rows_random(rows.count, 2);
        classes.weights = rows.weights;
        check_derivatives(&classes, "objective=binary sigmoid=1.7", binary_loss);
        check_derivatives(&rows, "objective=cross_entropy", cross_entropy_loss);
        check_derivatives(&rows, "objective=cross_entropy_lambda", lambda_loss);
        loss_rows_weigh(&rows);
    }
}

TEST(the_rest_are_alike_everywhere) {
    static const char *const cases[] = {"objective=regression reg_sqrt=true",
                                        "objective=huber",
                                        "objective=poisson",
                                        "objective=l1",
                                        "objective=quantile",
                                        "objective=mape reg_sqrt=true",
                                        "objective=multiclass num_class=5",
                                        "objective=ova num_class=5 is_unbalance=true"};
    loss_rows rows = loss_rows_random(9001, 5);
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < QW_COUNT_OF(cases); i++)
            CHECK(loss_everywhere(&rows, cases[i]).gradients[rows.count - 1].h > 0);
        loss_rows_weigh(&rows);
    }
}

TEST(each_class_is_a_binary_problem) {
    loss_rows rows = rows_of(6, (float[]){0, 0, 1, 1, 1, 3}, NULL);
    const loss_results all =
        loss_everywhere(&rows, "objective=ova num_class=4 sigmoid=2 is_unbalance=true metric=none");
    CHECK(all.trains_class[0] && all.trains_class[1] && !all.trains_class[2]);
    loss_rows first = rows_of(6, (float[]){1, 1, 0, 0, 0, 0}, NULL);
    const loss_results one =
        loss_everywhere(&first, "objective=binary sigmoid=2 is_unbalance=true");
    CHECK_BYTES(all.gradients, one.gradients, 6 * sizeof(qw_gradient));
    CHECK(all.initial_scores[0] == one.initial_scores[0] && all.initial_scores[1] == 0);
}

TEST(the_rarer_class_is_weighted_up) {
    loss_rows rows = rows_of(4, (float[]){1, 1, 1, 0}, (float[]){1, 1, 1, 5});
    memset(rows.scores, 0, 4 * sizeof(double));
    const qw_gradient *got = loss_everywhere(&rows, "objective=binary is_unbalance=true").gradients;
    CHECK(got[0].g == -0.5 && got[3].g == 0.5 * 3 * 5);
}

TEST(initial_scores) {
    const loss_rows rows = rows_of(4, (float[]){0, 0.25F, 1, 1}, (float[]){2, 4, 1, 1});
    const struct {
        const char *params;
        double expected;
    } cases[] = {{"objective=regression", 0.375},
                 {"objective=fair reg_sqrt=true", 0.5},
                 {"objective=poisson", log(0.375)},
                 {"objective=cross_entropy sigmoid=2", log(0.6)},
                 {"objective=cross_entropy_lambda", log(expm1(0.375))},
                 {"objective=custom", 0}};
    for (size_t i = 0; i < QW_COUNT_OF(cases); i++)
        CHECK_NEAR(loss_everywhere(&rows, cases[i].params).initial_scores[0], cases[i].expected,
                   1e-15);
    rows.labels[1] = 1;
    CHECK_NEAR(loss_everywhere(&rows, "objective=binary sigmoid=2").initial_scores[0], LN_3 / 2,
               1e-15);
    CHECK_NEAR(loss_everywhere(&rows, "objective=multiclass num_class=2").initial_scores[0],
               log(0.25), 1e-15);
}

TEST(initial_scores_stay_finite) {
    const loss_rows zeros = rows_of(2, (float[]){0, 0}, NULL);
    CHECK_NEAR(loss_everywhere(&zeros, "objective=xentlambda").initial_scores[0], -34.54, 0.01);
    const loss_results binary = loss_everywhere(&zeros, "objective=binary");
    CHECK_NEAR(binary.initial_scores[0], -34.54, 0.01);
    CHECK(!binary.trains_class[0]);
    const loss_rows weightless = rows_of(2, (float[]){0, 1}, (float[]){-1, 1});
#define SIGNED " metric=none allow_negative_weights=true"
    CHECK(loss_everywhere(&weightless, "objective=l2" SIGNED).initial_scores[0] == 0);
    CHECK(loss_everywhere(&weightless, "objective=binary" SIGNED).initial_scores[0] == 0);
}

TEST(hessians_are_constant_only_without_weights) {
    loss_rows rows = loss_rows_random(10, 3);
    CHECK(loss_everywhere(&rows, "objective=mape").has_constant_hessian);
    CHECK(loss_everywhere(&rows, "objective=huber").has_constant_hessian);
    CHECK(!loss_everywhere(&rows, "objective=fair").has_constant_hessian);
    loss_rows_weigh(&rows);
    CHECK(!loss_everywhere(&rows, "objective=mape").has_constant_hessian);
}

TEST(bad_labels_name_the_first_row_and_its_value) {
    loss_rows rows = loss_rows_random(700, 2);
    rows.labels[650] = -7;
    rows.labels[333] = -1.1F;
    loss_fails_everywhere(&rows, "objective=tweedie",
                          "Label must not be negative for objective tweedie, but row 333 has -1.1");
    loss_fails_everywhere(&rows, "objective=multiclass num_class=2",
                          "Label must be in [0, 2) and a whole number for objective multiclass, "
                          "but row 333 has -1.1");
    rows.labels[120] = 2;
    loss_fails_everywhere(&rows, "objective=multiclass num_class=2", "row 120 has 2");
    loss_fails_everywhere(&rows, "objective=cross_entropy",
                          "[0, 1] for objective cross_entropy, but row 120");
}

TEST(binary_labels_are_one_of_two_pairs) {
    loss_rows rows = loss_rows_random(700, 2);
    rows.labels[650] = -1;
    loss_fails_everywhere(&rows, "objective=binary", "row 650 has -1");
    for (int64_t i = 0; i < rows.count; i++) rows.labels[i] = rows.labels[i] > 0 ? 1 : -1;
    CHECK(loss_everywhere(&rows, "objective=binary").trains_class[0]);
    rows.labels[333] = 0;
    loss_fails_everywhere(&rows, "objective=binary", "row 333 has 0");
    rows.labels[120] = NAN;
    loss_fails_everywhere(&rows, "objective=binary", "row 120 has NaN");
}

TEST(other_bad_input) {
    loss_rows rows = rows_of(3, (float[]){0, 0, 0}, (float[]){1, 0, -2});
    loss_fails_everywhere(&rows, "objective=poisson", "sum of labels is zero");
    loss_fails_everywhere(&rows, "objective=xentropy", "Weight must not be negative");
    loss_fails_everywhere(&rows, "objective=xentlambda",
                          "above 0 for objective cross_entropy_lambda, but row 1 has 0");
    loss_fails_everywhere(&rows, "objective=l2",
                          "negative for objective regression, but row 2 has -2");
    loss_fails_everywhere(&rows, "objective=quantile alpha=1.5" SIGNED, "alpha");
    loss_fails_everywhere(&rows, "objective=lambdarank", "needs query information");
    rows.weights[0] = rows.weights[2] = 0;
    loss_fails_everywhere(&rows, "objective=xentropy", "all are 0");
    rows.labels = NULL;
    loss_fails_everywhere(&rows, "objective=l2", "needs labels");
}
