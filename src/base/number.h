/* Numbers to and from text: correctly rounded, fast, and the same in every locale. */
#ifndef QW_BASE_NUMBER_H
#define QW_BASE_NUMBER_H

#include "base/text.h"

/* These read the longest number at the start of [text, end) and return where it stops, or NULL if
 * there is none. They pass over no white space and need no NUL.
 *
 * A double is [sign] digits [. digits] [e [sign] digits], or inf, infinity or nan in any case. One
 * that is too large becomes an infinity; an integer that is too large is no number. */
const char *qw_scan_double(const char *text, const char *end, double *out);
const char *qw_scan_int64(const char *text, const char *end, int64_t *out);

/* The same with another decimal mark. */
const char *qw_scan_decimal(const char *text, const char *end, char mark, double *out);

#define QW_NUMBER_BYTES 32 /* room for any number and its NUL */

/* Spells a number as "%.*g" does in the C locale, for 1 to 17 digits, except that every NaN is
 * "nan". Returns the length. */
size_t qw_format_double(char *buffer, double value, int32_t n_digits);

/* The same with the first of 15, 16 and 17 digits that reads back exactly: 0.1 stays "0.1". */
size_t qw_format_short(char *buffer, double value);
size_t qw_format_int64(char *buffer, int64_t value);

void qw_text_g17(qw_text *text, double value); /* "%.17g" */
void qw_text_g6(qw_text *text, double value);  /* "%g" */
void qw_text_short(qw_text *text, double value);
void qw_text_int(qw_text *text, int64_t value);

/* For messages: qw_error_set(err, "got %s", qw_spell(value).text). */
typedef struct qw_spelling {
    char text[QW_NUMBER_BYTES];
} qw_spelling;

qw_spelling qw_spell(double value);

#endif
