/* What the readers of numbers, amounts and dates share. */
#ifndef QW_INPUT_TEXT_SCAN_H
#define QW_INPUT_TEXT_SCAN_H

#include "base/span.h"

static inline bool qw_is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline bool qw_is_letter(char c) {
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static inline bool qw_is_among(qw_span text, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (qw_span_is(text, words[i])) return true;
    }
    return false;
}

static inline bool qw_skip_minus(qw_span *text) {
    return qw_span_skip(text, "-") || qw_span_skip(text, "\xE2\x88\x92");
}

/* Spaces, and the no-break spaces that spreadsheets put before a unit or PM. */
static inline bool qw_skip_gap(qw_span *text) {
    const char *start = text->at;
    while (qw_span_skip(text, " ") || qw_span_skip(text, "\xC2\xA0") ||
           qw_span_skip(text, "\xE2\x80\xAF"))
        continue;
    return text->at > start;
}

#endif
