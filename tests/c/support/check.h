/* The harness of the C tests. Each test_NAME.c is a program linked against the library's
 * internals, made of TEST(name) { ... } blocks; check.c supplies main(). A failed check ends its
 * test. Arguments select the tests whose names contain one of them. */
#ifndef QW_TESTS_CHECK_H
#define QW_TESTS_CHECK_H

#include "base/error.h"

#define TEST(name)                                                   \
    static void test_##name(void);                                   \
    __attribute__((constructor)) static void register_##name(void) { \
        check_register(#name, test_##name);                          \
    }                                                                \
    static void test_##name(void)

/* For the calls given to CHECK_OK and CHECK_FAILS to report into: CHECK_OK(qw_call(..., ERR)). */
#define ERR (&check_error)
extern qw_error check_error;

#define CHECK(holds) ((holds) ? (void)0 : check_fail(__FILE__, __LINE__, "%s", #holds))

/* With a printf message, to say which case of a loop failed. */
#define CHECK_THAT(holds, ...) ((holds) ? (void)0 : check_fail(__FILE__, __LINE__, __VA_ARGS__))

#define CHECK_AT(text) ((check_place){__FILE__, __LINE__, text})
#define CHECK_INT(actual, expected) \
    check_int(CHECK_AT(#actual), (int64_t)(actual), (int64_t)(expected))
#define CHECK_NEAR(actual, expected, tolerance) \
    check_near(CHECK_AT(#actual), actual, expected, tolerance)
#define CHECK_TEXT(actual, expected) check_text(CHECK_AT(#actual), actual, expected)
#define CHECK_BYTES(actual, expected, size_bytes) \
    check_bytes(CHECK_AT(#actual), actual, expected, size_bytes)

#define CHECK_OK(call)         \
    ((call) == QW_OK ? (void)0 \
                     : check_fail(__FILE__, __LINE__, "%s: %s", #call, check_error.message))

/* The call must return `status` and leave a message that contains `fragment`. */
#define CHECK_FAILS(call, status, fragment) check_status(CHECK_AT(#call), call, status, fragment)

/* Ends the test unless GPU 0 can be used. Under `make test` the emulator provides it, and
 * QUICKWOOD_TEST_GPU is set, which makes a missing one a failure instead of a skip. */
void check_needs_gpu(void);

/* For a slow test that starts no thread: skips it under the thread sanitizer. */
void check_has_one_thread(void);

_Noreturn void check_skip(const char *reason);

typedef struct check_place {
    const char *file;
    int line;
    const char *text;
} check_place;

void check_register(const char *name, void (*test)(void));
_Noreturn void check_fail(const char *file, int line, const char *format, ...) QW_PRINTF(3);
void check_int(check_place at, int64_t actual, int64_t expected);
void check_near(check_place at, double actual, double expected, double tolerance);
void check_text(check_place at, const char *actual, const char *expected);
void check_bytes(check_place at, const void *actual, const void *expected, size_t size_bytes);
void check_status(check_place at, qw_status actual, qw_status expected, const char *fragment);

#endif
