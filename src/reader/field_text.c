#include "reader/field_text.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/number.h"

#define MINUS_SIGN "\xE2\x88\x92"

enum { MAX_GROUPED_BYTES = 64 };

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_among(qw_span text, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (qw_span_is(text, words[i])) return true;
    }
    return false;
}

bool qw_field_is_missing(qw_span text) {
    static const char *const spellings[] = {
        "na",     "nan",  "null",         "n/a",          "none", "?",    "-",   ".",
        "--",     "#n/a", "#na",          "<na>",         "-nan", "+nan", "\\n", "(null)",
        "<null>", "n.a.", "\xE2\x80\x93", "\xE2\x80\x94",
    };
    return text.at == text.end ||
           (qw_span_size(text) <= 6 && is_among(text, spellings, QW_COUNT_OF(spellings)));
}

static bool is_fault(qw_span text) {
    static const char *const faults[] = {"#DIV/0!", "#VALUE!", "#REF!",   "#NAME?",
                                         "#NUM!",   "#NULL!",  "#ERROR!", "#SPILL!"};
    return *text.at == '#' && is_among(text, faults, QW_COUNT_OF(faults));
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
    while (text->at < text->end && is_digit(*text->at)) to[count++] = *text->at++;
    return count;
}

static bool is_all_number(qw_span text, char mark, double *out) {
    return qw_scan_decimal(text.at, text.end, mark, out) == text.end && !isnan(*out);
}

/* 1,234,567.5 without a sign. */
static bool read_grouped(qw_span text, char mark, double *out) {
    char plain[MAX_GROUPED_BYTES];
    if (qw_span_size(text) > sizeof plain) return false;
    size_t size = move_digits(&text, plain);
    if (size == 0 || size > 3 || plain[0] == '0') return false;
    while (skip_group_mark(&text, mark)) {
        if (move_digits(&text, plain + size) != 3) return false;
        size += 3;
    }
    if (text.at < text.end && *text.at != mark) return false;
    memcpy(plain + size, text.at, qw_span_size(text));
    return is_all_number((qw_span){plain, plain + size + qw_span_size(text)}, mark, out);
}

bool qw_field_number(qw_span text, char mark, double *out) {
    if (text.at == text.end) return false;
    if (is_all_number(text, mark, out)) return true;
    *out = qw_span_is(text, "true");
    if (*out == 1 || qw_span_is(text, "false")) return true;

    const bool negative = qw_span_skip(&text, "-") || qw_span_skip(&text, MINUS_SIGN);
    if (!negative) qw_span_skip(&text, "+");
    if (text.at == text.end || !is_digit(*text.at)) return false;
    if (!is_all_number(text, mark, out) && !read_grouped(text, mark, out)) return false;
    if (negative) *out = -*out;
    return true;
}

static bool skip_dressing(qw_span *text) {
    static const char *const signs[] = {"%", "$", "(", ")", " ", "\xC2\xA0", "€", "£", "¥", "₹"};
    for (size_t i = 0; i < QW_COUNT_OF(signs); i++) {
        if (qw_span_skip(text, signs[i])) return true;
    }
    return false;
}

char qw_take_narrow(qw_span *text) {
    const char *at = text->at++;
    if (*at != '\xEF' || text->end - at < 3 || (at[1] != '\xBC' && at[1] != '\xBD')) return *at;
    text->at += 2;
    return (char)(' ' + ((at[1] & 1) << 6) + (at[2] & 0x3F));
}

/* Signs stand beside the digits, not among them. */
static bool is_dressed(qw_span text) {
    char bare[MAX_GROUPED_BYTES];
    size_t size = 0;
    bool has_ended = false;
    double value;
    if (qw_span_size(text) > sizeof bare) return false;
    if (text.end[-1] == '-') text.end--;
    while (text.at < text.end) {
        if (skip_dressing(&text)) {
            has_ended = size > 0 && is_digit(bare[size - 1]);
        } else if (has_ended) {
            return false;
        } else {
            bare[size++] = qw_take_narrow(&text);
        }
    }
    const qw_span number = {bare, bare + size};
    return size > 0 && is_digit(bare[size - 1]) &&
           (qw_field_number(number, '.', &value) || qw_field_number(number, ',', &value));
}

qw_field_meaning qw_field_classify(qw_span text) {
    double with_point;
    double with_comma;
    if (text.at == text.end) return QW_MEANS_MISSING;
    const bool point = qw_field_number(text, '.', &with_point);
    const bool comma = qw_field_number(text, ',', &with_comma);
    if (point && comma) {
        if (with_point == with_comma) return QW_MEANS_NUMBER;
        return memchr(text.at, '.', qw_span_size(text)) ? QW_MEANS_ONE_POINT : QW_MEANS_ONE_COMMA;
    }
    if (point || comma) return point ? QW_MEANS_POINT : QW_MEANS_COMMA;
    if (qw_field_is_missing(text)) return QW_MEANS_MISSING;
    if (is_fault(text)) return QW_MEANS_FAULT;
    return is_dressed(text) ? QW_MEANS_DRESSED : QW_MEANS_WORD;
}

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

static bool next_letter(qw_span *text, qw_span *letter) {
    while (text->at < text->end && (qw_is_space(*text->at) || *text->at == '_')) text->at++;
    if (text->at == text->end) return false;
    *letter = (qw_span){text->at, text->at + 1};
    text->at++;
    return true;
}

bool qw_names_alike(qw_span a, qw_span b) {
    qw_span left;
    qw_span right;
    while (next_letter(&a, &left)) {
        if (!next_letter(&b, &right) || !qw_span_same(left, right)) return false;
    }
    return !next_letter(&b, &right);
}
