/* A string that grows. Running out of memory is remembered and reported once, by qw_text_check()
 * or qw_text_take(), so that writers need not test every step. All zeros is an empty text. */
#ifndef QW_BASE_TEXT_H
#define QW_BASE_TEXT_H

#include "base/error.h"

typedef struct qw_text {
    char *data; /* ends in a NUL; NULL until something is added */
    size_t size_bytes;
    size_t capacity;
    bool failed;
} qw_text;

void qw_text_append(qw_text *text, const char *bytes, size_t size_bytes);
void qw_text_add(qw_text *text, const char *string);

/* Not for floating-point numbers, whose spelling follows the locale: see base/number.h. */
void qw_text_format(qw_text *text, const char *format, ...) QW_PRINTF(2);

qw_status qw_text_check(const qw_text *text, qw_error *err);

/* Hands the string over, and leaves the text empty whether or not that succeeds. */
qw_status qw_text_take(qw_text *text, char **out, qw_error *err);
void qw_text_free(qw_text *text);

#endif
