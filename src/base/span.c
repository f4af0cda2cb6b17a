#include "base/span.h"

#include <string.h>

#include "base/memory.h"
#include "base/number.h"

int qw_span_shown(qw_span span) {
    int size = 120;
    if (qw_span_size(span) <= (size_t)size) return (int)qw_span_size(span);
    while (size > 0 && (span.at[size] & 0xC0) == 0x80) size--; /* whole UTF-8 characters */
    return size;
}

qw_span qw_span_of(const char *text) {
    return (qw_span){text, text + strlen(text)};
}

qw_span qw_span_trim(qw_span span) {
    while (span.at < span.end && qw_is_space(*span.at)) span.at++;
    while (span.at < span.end && qw_is_space(span.end[-1])) span.end--;
    return span;
}

static int lower(char c) {
    return c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c;
}

bool qw_span_same(qw_span a, qw_span b) {
    if (qw_span_size(a) != qw_span_size(b)) return false;
    for (; a.at < a.end; a.at++, b.at++) {
        if (lower(*a.at) != lower(*b.at)) return false;
    }
    return true;
}

bool qw_span_is(qw_span span, const char *word) {
    for (; span.at < span.end && *word; span.at++, word++) {
        if (lower(*span.at) != lower(*word)) return false;
    }
    return span.at == span.end && !*word;
}

bool qw_span_skip(qw_span *span, const char *prefix) {
    const size_t size = strlen(prefix);
    if (qw_span_size(*span) < size || memcmp(span->at, prefix, size) != 0) return false;
    span->at += size;
    return true;
}

qw_span qw_span_cut(qw_span *span, char separator) {
    const char *stop =
        span->at < span->end ? memchr(span->at, separator, qw_span_size(*span)) : NULL;
    const qw_span front = {span->at, stop ? stop : span->end};
    span->at = stop ? stop + 1 : span->end;
    return front;
}

bool qw_span_next_item(qw_span *list, qw_span *item) {
    while (list->at < list->end) {
        *item = qw_span_trim(qw_span_cut(list, ','));
        if (item->at < item->end) return true;
    }
    return false;
}

bool qw_span_double(qw_span span, double *out) {
    return span.at < span.end && qw_scan_double(span.at, span.end, out) == span.end;
}

bool qw_span_int64(qw_span span, int64_t *out) {
    return span.at < span.end && qw_scan_int64(span.at, span.end, out) == span.end;
}

qw_status qw_span_copy(char **out, qw_span span, qw_error *err) {
    const size_t size = qw_span_size(span);
    QW_CHECK(QW_MALLOC(out, size + 1, err));
    if (size > 0) memcpy(*out, span.at, size);
    (*out)[size] = '\0';
    return QW_OK;
}
