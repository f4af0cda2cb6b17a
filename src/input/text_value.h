/* Reading a text as a number, a boolean, a date or time, or an amount with a currency or unit, for
 * the fields of files and the strings of frames alike. Texts come without blanks around them.
 *
 * A date is its seconds since 1970-01-01, in UTC unless it gives an offset. A time of day or a
 * duration is its seconds. An amount is its number, and 5% is 0.05. */
#ifndef QW_INPUT_TEXT_VALUE_H
#define QW_INPUT_TEXT_VALUE_H

#include "base/span.h"

enum { QW_UNIT_BYTES = 24, QW_DAY_SECONDS = 86400 };

/* ---- One text ------------------------------------------------------------------------------- */

/* Nothing, or NA, NaN, NULL and their like: missing even in a column of text. */
bool qw_text_is_missing_mark(qw_span text);

/* Those, or None, a dash, ? and their like, which are missing only among numbers. */
bool qw_text_is_missing_number(qw_span text);

/* Also reads true, false, the typographic minus, full-width digits, and thousands in groups. */
bool qw_text_number(qw_span text, char mark, double *out);

/* true, false, yes or no, in any case. */
bool qw_text_boolean(qw_span text, double *out);

typedef enum qw_date_order { QW_ORDER_UNKNOWN, QW_DAY_FIRST, QW_MONTH_FIRST } qw_date_order;

/* A date, a time of day, both, or a duration. With an unknown order, 01/02/2024 is none. */
bool qw_text_time(qw_span text, qw_date_order order, double *out);

/* Whether a text that is a time has no date. */
bool qw_text_is_duration(qw_span text);

/* A number with a currency, a unit, a percent sign or an accountant's minus. */
typedef struct qw_amount {
    qw_span digits;
    int32_t exponent; /* of ten, for 5% and $5k */
    bool is_negative;
    bool is_money;
    char unit[QW_UNIT_BYTES]; /* in lower case and the singular; empty for (5) */
} qw_amount;

bool qw_text_amount(qw_span text, qw_amount *out);
bool qw_amount_value(const qw_amount *amount, char mark, double *out);

typedef enum qw_meaning {
    QW_MEANS_MISSING,
    QW_MEANS_FAULT,     /* a spreadsheet's #DIV/0! and the like */
    QW_MEANS_NUMBER,    /* the same with either decimal mark: 12, 1e3, true */
    QW_MEANS_POINT,     /* a number if the mark is a point: 1.5 and 1,234.5 */
    QW_MEANS_COMMA,     /* a number if the mark is a comma: 1,5 and 1.234,5 */
    QW_MEANS_ONE_POINT, /* 1.234, a different number with each */
    QW_MEANS_ONE_COMMA, /* 1,234, likewise */
    QW_MEANS_AMOUNT,
    QW_MEANS_TIME,
    QW_MEANS_WORD,
    QW_N_MEANINGS
} qw_meaning;

qw_meaning qw_text_meaning(qw_span text);

static inline bool qw_means_value(qw_meaning meaning) {
    return meaning >= QW_MEANS_NUMBER && meaning <= QW_MEANS_TIME;
}

/* Cuts off one byte, or one full-width character, which it gives as ASCII. */
char qw_take_narrow(qw_span *text);

/* ---- A column of texts ---------------------------------------------------------------------- */

/* How a column writes its values. All zeros is numbers of which nothing is known. */
typedef struct qw_notation {
    bool is_time;
    bool is_duration; /* its times are durations or times of day, and not dates */
    char mark;        /* '.', ',' or 0 */
    qw_date_order order;
    char unit[QW_UNIT_BYTES];
} qw_notation;

/* False for what is missing, written otherwise, or ambiguous under the notation. A plain number
 * passes for an amount, except for a percentage. */
bool qw_text_value(qw_span text, const qw_notation *notation, double *out);

/* Why qw_text_value() failed, to follow the quoted text in a message. */
const char *qw_text_objection(qw_span text, const qw_notation *notation);

/* What a column's texts have shown. All zeros is an empty one. */
typedef struct qw_text_survey {
    int64_t counts[QW_N_MEANINGS]; /* an amount counts as what its digits mean, and as an amount */
    int64_t n_bare;                /* numbers, other than 0, without a unit */
    int64_t n_ordered[3];          /* dates that need an order, by the one that they show */
    int64_t n_durations;           /* among the times */
    bool is_money;
    bool has_mixed_units;
    char unit[QW_UNIT_BYTES];
} qw_text_survey;

void qw_survey_add(qw_text_survey *survey, qw_span text);
void qw_survey_merge(qw_text_survey *into, const qw_text_survey *from);

/* Numbers, amounts and times. */
int64_t qw_survey_n_values(const qw_text_survey *survey);

/* Whether the column is mostly words, or has values that no one notation reads: 5 kg and 3 lb. */
bool qw_survey_is_text(const qw_text_survey *survey);

/* The mark and the order are left unknown if nothing showed them. */
qw_notation qw_survey_notation(const qw_text_survey *survey);

#endif
