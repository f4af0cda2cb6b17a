/* The spelling of one field. */
#ifndef QW_READER_FIELD_TEXT_H
#define QW_READER_FIELD_TEXT_H

#include "base/text.h"
#include "input/text_value.h"
#include "reader/record.h"

/* The text with its quotes undoubled: exactly as it is spelt, and in normal form. The result may
 * lie in `scratch`, which the caller must check. */
qw_span qw_field_spelling(qw_field_text raw, qw_text *scratch);
qw_span qw_field_normal_form(qw_field_text raw, qw_text *scratch);

/* Whether a field among texts is missing. In quotes, NA is Namibia. */
static inline bool qw_field_is_missing(qw_field_text raw) {
    return raw.is_quoted ? raw.text.at == raw.text.end : qw_text_is_missing_mark(raw.text);
}

#endif
