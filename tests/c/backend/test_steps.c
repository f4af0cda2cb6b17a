/* Exact sums, tallies, sorts and prefix sums on each device. */
#include <float.h>
#include <stdlib.h>

#include "base/memory.h"
#include "check.h"
#include "cluster/reduce.h"
#include "math/random.h"
#include "sites.h"
#include "steps/loss.h"
#include "steps/metric.h"

#define FOR_EACH_BACKEND(backend)                             \
    for (site where = 0; where < (site)N_LONE_SITES; where++) \
        for (qw_backend *backend = site_backend(where); backend; backend = NULL)

static double sum_one_by_one(const double *terms, int64_t count) {
    qw_exact sum = {{0}};
    for (int64_t i = 0; i < count; i++) qw_exact_add(&sum, terms[i]);
    return qw_exact_value(&sum);
}

#define SUM_OF(...) \
    sum_one_by_one((double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double))

TEST(exact_sums_lose_nothing) {
    CHECK(SUM_OF(1e300, 1, -1e300) == 1);
    CHECK(SUM_OF(DBL_MAX, DBL_MAX, -DBL_MAX) == DBL_MAX);
    CHECK(SUM_OF(DBL_MAX, -DBL_TRUE_MIN, -DBL_MAX) == -DBL_TRUE_MIN);
    CHECK(SUM_OF(0.1, 0.2, -0.3) == 0x1p-55);
    CHECK(SUM_OF(3, -3) == 0);
}

TEST(exact_sums_round_to_nearest_even) {
    CHECK(SUM_OF(1, 0x1p-53) == 1);
    CHECK(SUM_OF(1, 0x1p-53, DBL_TRUE_MIN) == 1 + DBL_EPSILON);
    CHECK(SUM_OF(1 + DBL_EPSILON, 0x1p-53) == 1 + 2 * DBL_EPSILON);
    CHECK(SUM_OF(-1 - DBL_EPSILON, -0x1p-53, DBL_TRUE_MIN) == -1 - DBL_EPSILON);
    for (uint64_t i = 0; i < 20000; i++) {
        const double a = qw_bits_double(qw_random_bits(1, i));
        const double b = a * ldexp(qw_random_uniform(2, i) - 0.5, -qw_random_below(3, i, 70));
        if (isfinite(a)) CHECK_THAT(SUM_OF(a, b) == a + b, "%a + %a", a, b);
    }
}

TEST(exact_sums_keep_infinities) {
    CHECK(SUM_OF(1, INFINITY) == INFINITY && SUM_OF(-INFINITY, 1) == -INFINITY);
    CHECK(SUM_OF(DBL_MAX, DBL_MAX) == INFINITY);
    CHECK(isnan(SUM_OF(INFINITY, -INFINITY)) && isnan(SUM_OF(1, NAN)));
}

/* With labels of 0, the l1 metric sums weight x |prediction|: any terms, with weights of +-1. */
static double sum_by_step(qw_backend *backend, const double *terms, int64_t count) {
    float *signs = KEPT(float, count);
    for (int64_t i = 0; i < count; i++) signs[i] = terms[i] < 0 ? -1 : 1;
    qw_metric_args args = {0};
    CHECK_OK(QW_DEVICE_DUPLICATE(backend, &args.predictions, terms, count, ERR));
    CHECK_OK(QW_DEVICE_DUPLICATE(backend, &args.weights, signs, count, ERR));
    CHECK_OK(QW_DEVICE_DUPLICATE(backend, &args.labels, KEPT(float, count), count, ERR));
    double sum = 0;
    CHECK_OK(qw_reduce_sum(backend, NULL, QW_STEP(qw_l1_metric, &args, count), &sum, ERR));
    QW_DEVICE_FREE(backend, args.predictions);
    QW_DEVICE_FREE(backend, args.weights);
    QW_DEVICE_FREE(backend, args.labels);
    return sum;
}

/* Every term but the last has its opposite elsewhere, so the least bit lost would show. */
TEST(a_step_sums_exactly) {
    enum { HALF = 10007, COUNT = 2 * HALF + 1 };
    static const int32_t exponents[][2] = {{0, 1},      {-30, 40}, {-90, 120},
                                           {-1080, 60}, {960, 63}, {-1074, 2097}};
    double *terms = KEPT(double, COUNT);
    for (size_t range = 0; range < QW_COUNT_OF(exponents); range++) {
        for (uint64_t i = 0; i < HALF; i++) {
            const double fraction = (double)(int64_t)qw_random_bits(range, i) * 0x1p-63;
            terms[i] =
                ldexp(fraction, exponents[range][0] + qw_random_below(9, i, exponents[range][1]));
            terms[HALF + i * 31 % HALF] = -terms[i];
        }
        terms[COUNT - 1] = DBL_TRUE_MIN;
        FOR_EACH_BACKEND(backend) {
            CHECK_THAT(sum_by_step(backend, terms, COUNT) == DBL_TRUE_MIN &&
                           sum_by_step(backend, terms, HALF) == sum_one_by_one(terms, HALF),
                       "range %zu on %s", range, site_name(where));
        }
    }
}

TEST(a_step_sums_nothing_and_infinities) {
    FOR_EACH_BACKEND(backend) {
        CHECK(sum_by_step(backend, (double[]){1}, 0) == 0);
        CHECK(sum_by_step(backend, (double[]){1, -INFINITY, 2}, 3) == -INFINITY);
        CHECK(isnan(sum_by_step(backend, (double[]){1, NAN, 2}, 3)));
    }
}

/* 200 exact sums are more cells than shared memory holds. */
TEST(a_tally_reaches_near_and_far_cells) {
    enum { COUNT = 30000, N_SLOTS = 200 };
    float *labels = KEPT(float, COUNT);
    float *weights = KEPT(float, COUNT);
    qw_exact *expected = KEPT(qw_exact, N_SLOTS);
    for (uint64_t i = 0; i < COUNT; i++) {
        const int32_t slot = i % 2 ? 0 : qw_random_below(1, i, N_SLOTS);
        labels[i] = (float)slot;
        weights[i] = ldexpf(qw_random_uniform(2, i) - 0.3F, qw_random_below(3, i, 40));
        qw_exact_add(&expected[slot], weights[i]);
    }
    FOR_EACH_BACKEND(backend) {
        qw_label_args args = {.n_classes = N_SLOTS};
        double sums[N_SLOTS];
        CHECK_OK(QW_DEVICE_DUPLICATE(backend, &args.labels, labels, COUNT, ERR));
        CHECK_OK(QW_DEVICE_DUPLICATE(backend, &args.weights, weights, COUNT, ERR));
        CHECK_OK(qw_reduce_sum_slots(backend, NULL, QW_STEP(qw_weigh_classes, &args, COUNT), sums,
                                     N_SLOTS, ERR));
        QW_DEVICE_FREE(backend, args.labels);
        QW_DEVICE_FREE(backend, args.weights);
        for (int i = 0; i < N_SLOTS; i++)
            CHECK_THAT(sums[i] == qw_exact_value(&expected[i]), "slot %d on %s", i,
                       site_name(where));
    }
}

typedef struct sort_case {
    int64_t n_items;
    int32_t n_segments;
    int32_t first_bit;
    int32_t end_bit;
    uint64_t varying; /* the bits in which keys differ */
} sort_case;

/* The values number the items, so they show that the result is a permutation, and a stable one. */
static void check_sorted(sort_case shape, const uint64_t *given, const uint64_t *keys,
                         const uint32_t *values) {
    const uint64_t mask = UINT64_MAX >> (64 - shape.end_bit) & UINT64_MAX << shape.first_bit;
    for (int64_t i = 0; i < shape.n_items * shape.n_segments; i++) {
        CHECK(values[i] / shape.n_items == i / shape.n_items && keys[i] == given[values[i]]);
        if (i % shape.n_items == 0) continue;
        const uint64_t before = keys[i - 1] & mask;
        CHECK_THAT(before < (keys[i] & mask) ||
                       (before == (keys[i] & mask) && values[i - 1] < values[i]),
                   "item %lld of %lld", (long long)i, (long long)shape.n_items);
    }
}

static void check_sort(qw_backend *backend, sort_case shape) {
    const int64_t count = shape.n_items * shape.n_segments;
    uint64_t *given = KEPT(uint64_t, count);
    uint64_t *keys = KEPT(uint64_t, 2 * count);
    uint32_t *values = KEPT(uint32_t, count);
    for (int64_t i = 0; i < count; i++) {
        const uint64_t bits = qw_random_bits(4, (uint64_t)i);
        given[i] = ~((i % 3 ? bits >> 20 : bits) & shape.varying);
        values[i] = (uint32_t)i;
    }
    for (int64_t has_values = 0; has_values < 2; has_values++) {
        qw_sort sort = {NULL,         NULL, shape.n_items, shape.n_segments, shape.first_bit,
                        shape.end_bit};
        CHECK_OK(QW_DEVICE_DUPLICATE(backend, &sort.keys, given, count, ERR));
        if (has_values) CHECK_OK(QW_DEVICE_DUPLICATE(backend, &sort.values, values, count, ERR));
        CHECK_OK(qw_steps_sort(backend, &sort, ERR));
        CHECK_OK(QW_DOWNLOAD(backend, keys + has_values * count, sort.keys, count, ERR));
        if (has_values) CHECK_OK(QW_DOWNLOAD(backend, values, sort.values, count, ERR));
        QW_DEVICE_FREE(backend, sort.keys);
        QW_DEVICE_FREE(backend, sort.values);
    }
    CHECK_BYTES(keys, keys + count, (size_t)count * sizeof *keys);
    check_sorted(shape, given, keys, values);
}

TEST(sorts_are_stable) {
    static const sort_case cases[] = {{0, 1, 0, 64, UINT64_MAX},
                                      {1, 3, 0, 64, UINT64_MAX},
                                      {33, 5, 0, 64, UINT64_MAX},
                                      {3072, 1, 0, 64, 0x8100000000000081},
                                      {3073, 2, 8, 32, UINT64_MAX},
                                      {7000, 1, 0, 64, UINT64_MAX},
                                      {4000, 1, 0, 8, 0},
                                      {7000, 40, 56, 64, UINT64_MAX},
                                      {120001, 1, 32, 48, 0xF0F0F0F0F0F0}};
    FOR_EACH_BACKEND(backend) {
        for (size_t i = 0; i < QW_COUNT_OF(cases); i++) check_sort(backend, cases[i]);
    }
    check_sort(site_backend(SITE_THREADS), (sort_case){300001, 1, 0, 64, UINT64_MAX});
    check_sort(site_backend(SITE_THREADS), (sort_case){200001, 1, 0, 64, 1ULL << 63});
}

TEST(prefix_sums) {
    static const int64_t counts[] = {0, 1, 255, 2048, 2049, 200003};
    enum { MOST = 200003 };
    int64_t *given = KEPT(int64_t, MOST);
    int64_t *sums = KEPT(int64_t, MOST);
    for (uint64_t i = 0; i < MOST; i++) given[i] = (int64_t)qw_random_bits(5, i) / (1 << 20);
    FOR_EACH_BACKEND(backend) {
        for (size_t i = 0; i < QW_COUNT_OF(counts); i++) {
            int64_t *values = NULL;
            CHECK_OK(QW_DEVICE_DUPLICATE(backend, &values, given, counts[i], ERR));
            CHECK_OK(qw_steps_scan(backend, values, counts[i], ERR));
            CHECK_OK(QW_DOWNLOAD(backend, sums, values, counts[i], ERR));
            QW_DEVICE_FREE(backend, values);
            for (int64_t at = 0, total = 0; at < counts[i]; total += given[at++])
                CHECK_INT(sums[at], total);
        }
    }
}
