/* Pieces of text that need not end in a NUL. Case and white space are ASCII's in every locale. */
#ifndef QW_BASE_SPAN_H
#define QW_BASE_SPAN_H

#include "base/error.h"

typedef struct qw_span {
    const char *at;
    const char *end;
} qw_span;

static inline size_t qw_span_size(qw_span span) {
    return (size_t)(span.end - span.at);
}

static inline bool qw_is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

/* The arguments of "%.*s", cut to suit a message. */
#define QW_SPAN(span) qw_span_shown(span), (span).at
int qw_span_shown(qw_span span);

qw_span qw_span_of(const char *text);
qw_span qw_span_trim(qw_span span);

/* These take no notice of case. */
bool qw_span_same(qw_span a, qw_span b);
bool qw_span_is(qw_span span, const char *word);

/* Cuts `prefix` off the front, if it is there. */
bool qw_span_skip(qw_span *span, const char *prefix);

/* Cuts off what stands before the next `separator`, and the separator. */
qw_span qw_span_cut(qw_span *span, char separator);

/* Cuts off the next item, trimmed, of a list with commas. False when nothing is left. */
bool qw_span_next_item(qw_span *list, qw_span *item);

/* Whether all of it is one number. */
bool qw_span_double(qw_span span, double *out);
bool qw_span_int64(qw_span span, int64_t *out);

qw_status qw_span_copy(char **out, qw_span span, qw_error *err);

#endif
