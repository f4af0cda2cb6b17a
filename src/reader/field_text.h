/* What the text of one field means. */
#ifndef QW_READER_FIELD_TEXT_H
#define QW_READER_FIELD_TEXT_H

#include "base/text.h"
#include "reader/record.h"

typedef enum qw_field_meaning {
    QW_MEANS_MISSING,
    QW_MEANS_FAULT,     /* a spreadsheet's #DIV/0! and the like */
    QW_MEANS_NUMBER,    /* the same with either decimal mark: 12, 1e3, true */
    QW_MEANS_POINT,     /* a number if the mark is a point: 1.5 and 1,234.5 */
    QW_MEANS_COMMA,     /* a number if the mark is a comma: 1,5 and 1.234,5 */
    QW_MEANS_ONE_POINT, /* 1.234, a different number with each */
    QW_MEANS_ONE_COMMA, /* 1,234, likewise */
    QW_MEANS_DRESSED,   /* a number with signs that we do not guess at: 5%, $5, (5) */
    QW_MEANS_WORD,
    QW_N_MEANINGS
} qw_field_meaning;

qw_field_meaning qw_field_classify(qw_span text);
bool qw_field_is_missing(qw_span text);

static inline bool qw_kind_is_number(qw_field_meaning kind) {
    return kind >= QW_MEANS_NUMBER && kind <= QW_MEANS_DRESSED;
}

/* Also reads true, false, the typographic minus, and thousands in groups of three. */
bool qw_field_number(qw_span text, char mark, double *out);

/* The text with its quotes undoubled: exactly as it is spelt, and in normal form. The result may
 * lie in `scratch`, which the caller must check. */
qw_span qw_field_spelling(qw_field_text raw, qw_text *scratch);
qw_span qw_field_normal_form(qw_field_text raw, qw_text *scratch);

/* Cuts off one byte, or one full-width character, which it gives as ASCII. */
char qw_take_narrow(qw_span *text);

/* Whether two names differ at most in case and in what stands between their words. */
bool qw_names_alike(qw_span a, qw_span b);

#endif
