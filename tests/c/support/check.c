#include "check.h"

#include <inttypes.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TESTS = 512 };
typedef enum outcome { PASSED, FAILED, SKIPPED } outcome;

qw_error check_error;

static struct {
    const char *name;
    void (*run)(void);
} tests[MAX_TESTS];
static int n_tests;
static jmp_buf end_of_test;

void check_register(const char *name, void (*test)(void)) {
    if (n_tests == MAX_TESTS) abort();
    tests[n_tests].name = name;
    tests[n_tests++].run = test;
}

void check_fail(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    printf("%s:%d: ", file, line);
    vprintf(format, arguments);
    printf("\n");
    va_end(arguments);
    longjmp(end_of_test, FAILED);
}

void check_skip(const char *reason) {
    printf("%s\n", reason);
    longjmp(end_of_test, SKIPPED);
}

void check_has_one_thread(void) {
#ifdef __SANITIZE_THREAD__
    check_skip("has nothing for the thread sanitizer");
#endif
}

void check_int(check_place at, int64_t actual, int64_t expected) {
    if (actual != expected)
        check_fail(at.file, at.line, "%s is %" PRId64 ", not %" PRId64, at.text, actual, expected);
}

void check_near(check_place at, double actual, double expected, double tolerance) {
    if (actual != expected && !(fabs(actual - expected) <= tolerance))
        check_fail(at.file, at.line, "%s is %.17g, not %.17g", at.text, actual, expected);
}

void check_text(check_place at, const char *actual, const char *expected) {
    if (!actual || strcmp(actual, expected) != 0)
        check_fail(at.file, at.line, "%s is \"%s\", not \"%s\"", at.text,
                   actual ? actual : "(null)", expected);
}

void check_bytes(check_place at, const void *actual, const void *expected, size_t size_bytes) {
    const uint8_t *ours = actual;
    const uint8_t *wanted = expected;
    for (size_t i = 0; i < size_bytes; i++)
        if (ours[i] != wanted[i])
            check_fail(at.file, at.line, "byte %zu of %s is %d, not %d", i, at.text, ours[i],
                       wanted[i]);
}

void check_status(check_place at, qw_status actual, qw_status expected, const char *fragment) {
    if (actual != expected || !strstr(check_error.message, fragment))
        check_fail(at.file, at.line, "%s gave status %d and \"%s\", not %d and \"%s\"", at.text,
                   actual, check_error.message, expected, fragment);
    check_error.message[0] = '\0';
}

static bool is_selected(const char *name, int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        if (strstr(name, argv[i])) return true;
    return argc == 1;
}

static outcome run(void (*test)(void)) {
    check_error.message[0] = '\0';
    switch (setjmp(end_of_test)) {
    case PASSED: test(); return PASSED;
    case SKIPPED: return SKIPPED;
    default: return FAILED;
    }
}

int main(int argc, char **argv) {
    static const char *const words[] = {"ok", "FAILED", "skipped"};
    int counts[3] = {0};
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    for (int i = 0; i < n_tests; i++) {
        if (!is_selected(tests[i].name, argc, argv)) continue;
        const outcome result = run(tests[i].run);
        counts[result]++;
        printf("%-7s %s\n", words[result], tests[i].name);
    }
    printf("%d passed, %d failed, %d skipped\n", counts[PASSED], counts[FAILED], counts[SKIPPED]);
    return counts[FAILED] > 0 || counts[PASSED] + counts[SKIPPED] == 0;
}
