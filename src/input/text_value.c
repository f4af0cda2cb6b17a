/* Missing values, numbers, and what a text means. Dates are in text_time.c, amounts in
 * text_amount.c, and what a column of texts shows in text_survey.c. */
#include "input/text_value.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/number.h"
#include "input/text_scan.h"

enum { MAX_GROUPED_BYTES = 64 };

bool qw_text_is_missing_mark(qw_span text) {
    static const char *const marks[] = {"na",   "nan",  "null", "n/a",    "#n/a",   "#na", "<na>",
                                        "-nan", "+nan", "\\n",  "(null)", "<null>", "n.a."};
    if (qw_span_size(text) == 3 && memcmp(text.at, "NaT", 3) == 0) return true;
    return text.at == text.end ||
           (qw_span_size(text) <= 6 && qw_is_among(text, marks, QW_COUNT_OF(marks)));
}

bool qw_text_is_missing_number(qw_span text) {
    static const char *const marks[] = {"none",         "?",           "-", ".", "--", "---",
                                        "\xE2\x80\x93", "\xE2\x80\x94"};
    return qw_text_is_missing_mark(text) ||
           (qw_span_size(text) <= 4 && qw_is_among(text, marks, QW_COUNT_OF(marks)));
}

static bool is_fault(qw_span text) {
    static const char *const faults[] = {"#DIV/0!", "#VALUE!", "#REF!",   "#NAME?",
                                         "#NUM!",   "#NULL!",  "#ERROR!", "#SPILL!"};
    return *text.at == '#' && qw_is_among(text, faults, QW_COUNT_OF(faults));
}

static bool skip_group_mark(qw_span *text, char mark) {
    static const char *const marks[] = {
        " ", "'", "\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x89", "\xE2\x80\x99"};
    if (qw_span_skip(text, mark == '.' ? "," : ".")) return true;
    for (size_t i = 0; i < QW_COUNT_OF(marks); i++) {
        if (qw_span_skip(text, marks[i])) return true;
    }
    return false;
}

static size_t move_digits(qw_span *text, char *to) {
    size_t count = 0;
    while (text->at < text->end && qw_is_digit(*text->at)) to[count++] = *text->at++;
    return count;
}

static bool is_all_number(qw_span text, char mark, double *out) {
    return qw_scan_decimal(text.at, text.end, mark, out) == text.end && !isnan(*out);
}

/* 1,234,567.5 without a sign, or 12,34,567.5 as in India. */
static bool read_grouped(qw_span text, char mark, double *out) {
    char plain[MAX_GROUPED_BYTES];
    if (qw_span_size(text) > sizeof plain) return false;
    size_t size = move_digits(&text, plain);
    if (size == 0 || size > 3 || plain[0] == '0') return false;
    for (bool may_pair = size < 3; skip_group_mark(&text, mark);) {
        const bool is_comma = text.at[-1] == ',';
        const size_t count = move_digits(&text, plain + size);
        may_pair &= count == 2 && is_comma && text.at < text.end && *text.at == ',';
        if (count != 3 && !may_pair) return false;
        size += count;
    }
    if (text.at < text.end && *text.at != mark) return false;
    memcpy(plain + size, text.at, qw_span_size(text));
    return is_all_number((qw_span){plain, plain + size + qw_span_size(text)}, mark, out);
}

static bool read_number(qw_span text, char mark, double *out) {
    if (is_all_number(text, mark, out)) return true;
    *out = qw_span_is(text, "true");
    if (*out == 1 || qw_span_is(text, "false")) return true;

    const bool negative = qw_skip_minus(&text);
    if (!negative) qw_span_skip(&text, "+");
    if (text.at == text.end || !qw_is_digit(*text.at)) return false;
    if (!is_all_number(text, mark, out) && !read_grouped(text, mark, out)) return false;
    if (negative) *out = -*out;
    return true;
}

bool qw_text_number(qw_span text, char mark, double *out) {
    char narrow[MAX_GROUPED_BYTES];
    size_t size = 0;
    if (text.at == text.end) return false;
    if (read_number(text, mark, out)) return true;
    if ((int8_t)text.end[-1] >= 0) return false;
    while (text.at < text.end && size < sizeof narrow) narrow[size++] = qw_take_narrow(&text);
    return text.at == text.end && read_number((qw_span){narrow, narrow + size}, mark, out);
}

bool qw_text_boolean(qw_span text, double *out) {
    *out = qw_span_is(text, "true") || qw_span_is(text, "yes");
    return *out == 1 || qw_span_is(text, "false") || qw_span_is(text, "no");
}

char qw_take_narrow(qw_span *text) {
    const char *at = text->at++;
    if (*at != '\xEF' || text->end - at < 3 || (at[1] != '\xBC' && at[1] != '\xBD')) return *at;
    text->at += 2;
    return (char)(' ' + ((at[1] & 1) << 6) + (at[2] & 0x3F));
}

static qw_meaning meaning_of_number(qw_span text) {
    double with_point;
    double with_comma;
    const bool point = qw_text_number(text, '.', &with_point);
    const bool comma = qw_text_number(text, ',', &with_comma);
    if (!point && !comma) return QW_MEANS_WORD;
    if (point != comma) return point ? QW_MEANS_POINT : QW_MEANS_COMMA;
    if (with_point == with_comma) return QW_MEANS_NUMBER;
    return memchr(text.at, '.', qw_span_size(text)) ? QW_MEANS_ONE_POINT : QW_MEANS_ONE_COMMA;
}

qw_meaning qw_text_meaning(qw_span text) {
    qw_amount amount;
    double value;
    if (text.at == text.end) return QW_MEANS_MISSING;
    const qw_meaning as_number = meaning_of_number(text);
    if (as_number != QW_MEANS_WORD) return as_number;
    if (qw_text_is_missing_number(text)) return QW_MEANS_MISSING;
    if (is_fault(text)) return QW_MEANS_FAULT;
    if (qw_text_amount(text, &amount)) return QW_MEANS_AMOUNT;
    if (qw_text_time(text, QW_DAY_FIRST, &value) || qw_text_time(text, QW_MONTH_FIRST, &value))
        return QW_MEANS_TIME;
    return QW_MEANS_WORD;
}

/* Without a mark, 1,234 and 1.234 are neither of their two values. */
static char mark_for(qw_span digits, char mark) {
    if (mark) return mark;
    const qw_meaning meaning = meaning_of_number(digits);
    if (meaning == QW_MEANS_ONE_POINT || meaning == QW_MEANS_ONE_COMMA) return 0;
    return meaning == QW_MEANS_COMMA ? ',' : '.';
}

static bool fits_unit(const char *unit, const qw_notation *notation) {
    return strcmp(unit, notation->unit) == 0 || (!*unit && strcmp(notation->unit, "%") != 0);
}

bool qw_text_value(qw_span text, const qw_notation *notation, double *out) {
    qw_amount amount;
    if (notation->is_time) return qw_text_time(text, notation->order, out);
    char mark = mark_for(text, notation->mark);
    if (mark && qw_text_number(text, mark, out)) return *out == 0 || fits_unit("", notation);
    if (!qw_text_amount(text, &amount) || !fits_unit(amount.unit, notation)) return false;
    mark = mark_for(amount.digits, notation->mark);
    return mark && qw_amount_value(&amount, mark, out);
}

const char *qw_text_objection(qw_span text, const qw_notation *notation) {
    qw_amount amount = {0};
    const qw_meaning meaning = qw_text_meaning(text);
    if (notation->is_time) {
        if (meaning != QW_MEANS_TIME) return "is not a date or a time";
        return notation->order ? "does not have day and month in the order of the other dates"
                               : "could have the day or the month first. Write dates as 2024-01-31";
    }
    if (meaning == QW_MEANS_TIME) return "is a date or a time, not a number";
    if (!qw_means_value(meaning)) return "is not a number";
    if (meaning == QW_MEANS_AMOUNT) (void)qw_text_amount(text, &amount);
    if (!fits_unit(amount.unit, notation))
        return *notation->unit ? "does not have the unit of the column's other values"
                               : "is not a plain number, as the column's other values are";
    return notation->mark ? "does not have the same decimal mark as the other numbers"
                          : "could hold decimals or thousands";
}
