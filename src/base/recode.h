/* Turning text into UTF-8, which the system does. */
#ifndef QW_BASE_RECODE_H
#define QW_BASE_RECODE_H

#include "base/span.h"
#include "base/text.h"

typedef enum qw_recode_result {
    QW_RECODED,
    QW_RECODED_BUT_END, /* the bytes end inside a character */
    QW_NOT_IN_ENCODING,
    QW_UNKNOWN_ENCODING, /* to this system's C library */
} qw_recode_result;

/* Adds the characters of `*bytes` to `text`, and moves the span's start past them. `encoding` is
 * UTF-16LE, UTF-16BE, UTF-32LE, UTF-32BE or WINDOWS-1252. */
qw_recode_result qw_recode(const char *encoding, qw_span *bytes, qw_text *text);

#endif
