#include "reader/field_text.h"

#include <string.h>

static bool has_doubled_quotes(qw_field_text raw) {
    return raw.is_quoted && memchr(raw.text.at, '"', qw_span_size(raw.text));
}

static qw_span span_of_scratch(const qw_text *scratch, qw_span otherwise) {
    return scratch->failed ? otherwise
                           : (qw_span){scratch->data, scratch->data + scratch->size_bytes};
}

qw_span qw_field_spelling(qw_field_text raw, qw_text *scratch) {
    if (!has_doubled_quotes(raw)) return raw.padded;
    scratch->size_bytes = 0;
    for (const char *at = raw.padded.at; at < raw.padded.end; at++) {
        qw_text_append(scratch, at, 1);
        at += *at == '"' && at + 1 < raw.padded.end;
    }
    return span_of_scratch(scratch, raw.padded);
}

qw_span qw_field_normal_form(qw_field_text raw, qw_text *scratch) {
    if (!has_doubled_quotes(raw) && qw_is_normal_inside(raw.text)) return raw.text;
    scratch->size_bytes = 0;
    qw_normal_form form = {.rest = raw.text};
    for (char byte; (byte = qw_normal_form_next(&form));) {
        qw_text_append(scratch, &byte, 1);
        if (byte == '"' && raw.is_quoted) (void)qw_normal_form_next(&form);
    }
    return span_of_scratch(scratch, raw.text);
}
