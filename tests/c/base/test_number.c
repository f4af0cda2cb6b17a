/* Numbers in text, against libc in the C locale. */
#include <float.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/number.h"
#include "check.h"
#include "math/random.h"

static void check_reads_as_libc(const char *text) {
    const char *end = text + strlen(text);
    char *expected_end;
    const double expected = strtod(text, &expected_end);
    double value;
    CHECK_THAT(qw_scan_double(text, end, &value) == expected_end, "%s stops elsewhere", text);
    CHECK_THAT(qw_double_bits(value) == qw_double_bits(expected), "%s gives %a", text, value);
}

static void check_writes_as_libc(double value, int n_digits) {
    char expected[64];
    char actual[QW_NUMBER_BYTES];
    const int length = snprintf(expected, sizeof expected, "%.*g", n_digits, value);
    const size_t actual_length = qw_format_double(actual, value, n_digits);
    CHECK_TEXT(actual, expected);
    CHECK_INT(actual_length, length);
}

static double any_double(uint64_t draw) {
    const double value = qw_bits_double(qw_random_bits(1, draw));
    return isnan(value) ? 1 : value;
}

TEST(reads_the_hard_cases) {
    static const char *const cases[] = {
        "0",
        "-0",
        "+1",
        ".5",
        "5.",
        "1e",
        "1e+",
        "1e-x",
        "1.2.3",
        "-inf",
        "Infinity",
        "infinite",
        "0e999999999999999999999",
        "1e999999999999999999999",
        "1e-999999999999999999999",
        "9007199254740993",
        "9007199254740993.0000000000000000000001",
        "9007199254740995",
        "1e23",
        "8.5e22",
        "2.2250738585072011e-308",
        "2.2250738585072014e-308",
        "4.9e-324",
        "2.4703282292062327e-324",
        "2.4703282292062328e-324",
        "1.7976931348623158e308",
        "1.7976931348623159e308",
        "18446744073709551616",
        "0.000000000000000000000000012345678",
        "1.00000000000000011102230246251565404236316680908203125",
        "1.00000000000000011102230246251565404236316680908203126",
    };
    for (size_t i = 0; i < QW_COUNT_OF(cases); i++) check_reads_as_libc(cases[i]);
}

TEST(a_digit_far_out_breaks_a_tie) {
    char text[2000];
    (void)snprintf(text, sizeof text, "9007199254740993.%01500d", 1);
    check_reads_as_libc(text);
}

TEST(refuses_what_is_no_number) {
    static const char *const cases[] = {"", "-", ".", "-.e1", "e5", " 1", "in", "+-1"};
    for (size_t i = 0; i < QW_COUNT_OF(cases); i++) {
        double value;
        CHECK_THAT(!qw_scan_double(cases[i], strchr(cases[i], 0), &value), "%s", cases[i]);
    }
}

TEST(stops_at_the_end_it_is_given) {
    const char *text = "1,234567890123";
    double value;
    CHECK(qw_scan_decimal(text, text + 11, ',', &value) == text + 11);
    CHECK(value == 1.234567890);
}

TEST(random_numbers_both_ways) {
    char text[400];
    for (uint64_t i = 0; i < 60000; i++) {
        const int n_digits = 1 + (int)(i % 17);
        const double moderate = ldexp(qw_random_uniform(2, i) - 0.5, (int)(i % 61) - 30);
        check_writes_as_libc(any_double(i), n_digits);
        check_writes_as_libc(any_double(i), 17);
        check_writes_as_libc(moderate, n_digits);
        (void)snprintf(text, sizeof text, "%.*e", (int)(i % 25), any_double(i));
        check_reads_as_libc(text);
        (void)snprintf(text, sizeof text, "%.*f,1234567", (int)(i % 22), moderate);
        check_reads_as_libc(text);
    }
}

TEST(writes_ties_and_limits) {
    static const double cases[] = {
        0,    -0.0, 0.5,  2.5,  0.125,  999999.5, 9.9999995e-5, 1e-5,    0.0001,      1e15,
        1e16, 1e17, 1e22, 1e23, 100000, INFINITY, DBL_MAX,      DBL_MIN, DBL_TRUE_MIN};
    for (size_t i = 0; i < QW_COUNT_OF(cases); i++) {
        for (int n_digits = 1; n_digits <= 17; n_digits++) check_writes_as_libc(cases[i], n_digits);
    }
    CHECK_TEXT(qw_spell(0.1).text, "0.1");
    CHECK_TEXT(qw_spell(0.1 + 0.2).text, "0.30000000000000004");
    CHECK_TEXT(qw_spell(-NAN).text, "nan");
}

TEST(integers_to_their_limits) {
    static const int64_t cases[] = {0, -7, 10, 1234567, INT64_MAX, INT64_MIN};
    static const char *const too_large[] = {"9223372036854775808", "-9223372036854775809",
                                            "18446744073709551617"};
    char text[QW_NUMBER_BYTES];
    int64_t value;
    for (size_t i = 0; i < QW_COUNT_OF(cases); i++) {
        const size_t length = qw_format_int64(text, cases[i]);
        CHECK_INT(strtoll(text, NULL, 10), cases[i]);
        CHECK(qw_scan_int64(text, text + length, &value) == text + length && value == cases[i]);
    }
    for (size_t i = 0; i < QW_COUNT_OF(too_large); i++) {
        CHECK(!qw_scan_int64(too_large[i], strchr(too_large[i], 0), &value));
    }
}
