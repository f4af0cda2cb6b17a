/* Our exponentials and logarithms against the system's, in long double. */
#include <float.h>

#include "check.h"
#include "math/exp.h"
#include "math/random.h"

enum { N_DRAWS = 100000 };

static double uniform(uint64_t counter) {
    return (double)(qw_random_bits(1, counter) >> 11) * 0x1p-53;
}

static double error_in_ulp(double value, long double exact) {
    const double nearest = fabs((double)exact);
    return (double)(fabsl(value - exact) / (nextafter(nearest, INFINITY) - nearest));
}

typedef struct function {
    double (*ours)(double);
    long double (*exact)(long double);
    double max_ulp;
} function;

/* Over [low, high], or over 2 to the power of that. */
static void check_range(function checked, double low, double high, bool is_power) {
    if (LDBL_MANT_DIG <= DBL_MANT_DIG) check_skip("long double is no wider than double");
    for (uint64_t i = 0; i < N_DRAWS; i++) {
        const double drawn = low + (high - low) * uniform(i);
        const double x = is_power ? exp2(drawn) : drawn;
        const double error = error_in_ulp(checked.ours(x), checked.exact(x));
        CHECK_THAT(error < checked.max_ulp, "%.17g: off by %.2f ulp", x, error);
    }
}

TEST(exp_is_accurate) {
    const function checked = {qw_exp, expl, 1.5};
    check_range(checked, -745, 709.7, false);
    check_range(checked, -2, 2, false);
    check_range(checked, -70, 0, true);
}

TEST(expm1_is_accurate) {
    const function checked = {qw_expm1, expm1l, 2.5};
    check_range(checked, -50, 700, false);
    check_range(checked, -1, 1, false);
    check_range(checked, -1000, 0, true);
}

TEST(logs_are_accurate) {
    const function both[] = {{qw_log_e, logl, 1.5}, {qw_log2, log2l, 2.5}};
    for (int i = 0; i < 2; i++) {
        check_range(both[i], -1074, 1023.9, true);
        check_range(both[i], 0.3, 3, false);
        check_range(both[i], 1 - 1e-9, 1 + 1e-9, false);
    }
}

TEST(log1p_is_accurate) {
    const function checked = {qw_log1p, log1pl, 1.5};
    check_range(checked, -0.9999, 3, false);
    check_range(checked, -100, 100, true);
    check_range(checked, -1e-15, 1e-15, false);
}

TEST(exact_values_are_exact) {
    CHECK(qw_exp(0) == 1 && qw_expm1(0) == 0 && qw_log_e(1) == 0 && qw_log1p(0) == 0);
    for (int power = -1074; power <= 1023; power++) CHECK(qw_log2(ldexp(1, power)) == power);
}

TEST(ends_of_the_range) {
    CHECK(qw_exp(709.79) == INFINITY && qw_exp(INFINITY) == INFINITY && qw_exp(709.78) < DBL_MAX);
    CHECK(qw_exp(-745.2) == 0 && qw_exp(-INFINITY) == 0 && qw_exp(-745) == DBL_TRUE_MIN);
    CHECK(qw_expm1(-INFINITY) == -1 && qw_expm1(INFINITY) == INFINITY);
    CHECK(qw_log_e(0) == -INFINITY && qw_log2(0) == -INFINITY && qw_log1p(-1) == -INFINITY);
    CHECK(qw_log_e(INFINITY) == INFINITY && qw_log1p(INFINITY) == INFINITY);
    CHECK(isnan(qw_log_e(-1)) && isnan(qw_log2(-1e-300)) && isnan(qw_log1p(-2)));
    CHECK(isnan(qw_exp(NAN)) && isnan(qw_expm1(NAN)) && isnan(qw_log_e(NAN)));
}
