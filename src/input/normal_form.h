/* The normal form of a name or a level: no blanks around it, LF for each line end, a space for each
 * NUL, and Latin letters joined with their accents. It is read byte by byte, so that comparing two
 * texts needs no memory and cannot fail. */
#ifndef QW_INPUT_NORMAL_FORM_H
#define QW_INPUT_NORMAL_FORM_H

#include "base/span.h"

qw_span qw_trim_blanks_slowly(qw_span text);

/* Takes off white space and no-break spaces, and from the end also NUL and Ctrl-Z. Every field of a
 * file passes through here, and nearly all start and end with a visible ASCII character. */
static inline qw_span qw_trim_blanks(qw_span text) {
    const bool is_bare = text.at < text.end && (int8_t)*text.at > ' ' && (int8_t)text.end[-1] > ' ';
    return is_bare ? text : qw_trim_blanks_slowly(text);
}

/* True only if trimming is all that the text needs. */
bool qw_is_normal_inside(qw_span text);

typedef struct qw_normal_form {
    qw_span rest; /* of a text that was trimmed */
    char pending; /* the second byte of a joined letter */
} qw_normal_form;

/* The next byte, or 0 after the last. */
char qw_normal_form_next(qw_normal_form *form);

bool qw_normal_forms_equal(qw_span a, qw_span b);

#endif
