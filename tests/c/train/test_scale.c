/* Choosing scales, and the solver of linear leaves: cases worked by hand. */
#include "check.h"

#include "steps/sample.h"
#include "train/scale.h"
#include "train/solve.h"

typedef struct group {
    float value;
    int64_t count;
} group;

/* The power of two that is chosen for these values, which must keep their sum in range. */
static int power_for(int32_t bits, const group *groups, size_t n_groups) {
    int64_t counts[QW_EXPONENT_COUNTERS] = {0};
    int64_t n_rows = 0;
    for (size_t i = 0; i < n_groups; i++) {
        counts[qw_exponent_counter(groups[i].value)] += groups[i].count;
        n_rows += groups[i].count;
    }
    const qw_scale scale = qw_scale_choose((qw_exponents){counts, 1, QW_NOT_FINITE}, bits, n_rows);
    CHECK((double)scale.factors[0] * scale.factors[1] * scale.unit == 1);
    double sum = 0;
    for (size_t i = 0; i < n_groups; i++)
        sum += fabs((double)qw_scale_apply(&scale, groups[i].value)) * (double)groups[i].count;
    CHECK(sum < 0x1p62);
    return -ilogb(scale.unit);
}

#define POWER(bits, ...) \
    power_for(bits, (group[]){__VA_ARGS__}, sizeof((group[]){__VA_ARGS__}) / sizeof(group))

TEST(cells_follow_the_exponent) {
    CHECK_INT(qw_exponent_counter(0.0F), 0);
    CHECK_INT(qw_exponent_counter(-0.0F), 0);
    for (int exponent = -149; exponent <= 127; exponent++) {
        CHECK_INT(qw_exponent_counter(-ldexpf(1, exponent)), exponent + 1 + QW_EXPONENT_BIAS);
        CHECK_INT(qw_exponent_counter(nextafterf(ldexpf(1, exponent), 0)),
                  exponent + QW_EXPONENT_BIAS);
    }
    CHECK_INT(qw_exponent_counter(INFINITY), QW_EXPONENT_COUNTERS - 1);
    CHECK_INT(qw_exponent_counter(NAN), QW_EXPONENT_COUNTERS - 1);
}

TEST(the_largest_values_get_the_bits_asked_for) {
    CHECK_INT(POWER(24, {0.75F, 1000}), 24);
    CHECK_INT(POWER(24, {1, 1000}, {0, 5000}), 23);
    CHECK_INT(POWER(40, {-5, 1000}), 37);
    CHECK_INT(POWER(24, {0x1p-149F, 1000}), 172);
    CHECK_INT(POWER(16, {0x1p127F, 1000}), -112);
}

TEST(a_few_outliers_do_not_set_the_scale) {
    CHECK_INT(POWER(24, {0.75F, 1000}, {1000, 64}), 24);
    CHECK_INT(POWER(24, {0.75F, 1000}, {1000, 65}), 14);
    CHECK_INT(POWER(24, {0.75F, 1023000}, {1000, 1000}), 24);
    CHECK_INT(POWER(24, {0.75F, 1022999}, {1000, 1001}), 14);
}

TEST(the_median_gets_eight_bits) {
    CHECK_INT(POWER(16, {0.75F, 501}, {1e6F, 500}), 8);
    CHECK_INT(POWER(16, {0.75F, 500}, {1e6F, 501}), -4);
}

TEST(sums_stay_in_range) {
    CHECK_INT(POWER(48, {0.75F, 1 << 20}), 41);
    CHECK_INT(POWER(24, {0.75F, 1000}, {0x1p60F, 1}), 0);
    CHECK_INT(POWER(24, {0.75F, 64}), 55);
    CHECK_INT(POWER(24, {0x1p-149F, 1}), 209);
    CHECK_INT(POWER(24, {0, 1000}), 0);
}

TEST(solving_pivots) {
    double system[] = {0, 2, 1, 7, 1e-20, 1, 0, 2, 4, 0, 1, 7};
    int32_t order[3];
    double x[3];
    qw_solve(system, 3, order, x);
    for (int i = 0; i < 3; i++) CHECK_NEAR(x[i], i + 1, 1e-15);
}

TEST(unknowns_that_are_not_determined_are_zero) {
    double twins[] = {9, 3, 18, 3, 1, 6};
    double nothing[] = {0, 0, 1, 0, 0, 1};
    int32_t order[2];
    double x[2];
    qw_solve(twins, 2, order, x);
    CHECK(x[0] == 2 && x[1] == 0);
    qw_solve(nothing, 2, order, x);
    CHECK(x[0] == 0 && x[1] == 0);
}
