#include "reader/cell.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/number.h"

/* The letters that an accent, whose UTF-8 is 0xCC and one more byte, joins in two bytes. */
static const struct {
    uint8_t second_byte;
    const char *plain;
    const char *composed;
} accents[] = {
    {0x80, "aeiouAEIOU", "àèìòùÀÈÌÒÙ"},
    {0x81, "aceilnorsuyzACEILNORSUYZ", "áćéíĺńóŕśúýźÁĆÉÍĹŃÓŔŚÚÝŹ"},
    {0x82, "aceghijosuwyACEGHIJOSUWY", "âĉêĝĥîĵôŝûŵŷÂĈÊĜĤÎĴÔŜÛŴŶ"},
    {0x83, "ainouAINOU", "ãĩñõũÃĨÑÕŨ"},
    {0x84, "aeiouAEIOU", "āēīōūĀĒĪŌŪ"},
    {0x86, "aegiouAEGIOU", "ăĕğĭŏŭĂĔĞĬŎŬ"},
    {0x87, "cegzCEGIZ", "ċėġżĊĖĠİŻ"},
    {0x88, "aeiouyAEIOUY", "äëïöüÿÄËÏÖÜŸ"},
    {0x8A, "auAU", "åůÅŮ"},
    {0x8B, "ouOU", "őűŐŰ"},
    {0x8C, "cdelnrstzCDELNRSTZ", "čďěľňřšťžČĎĚĽŇŘŠŤŽ"},
    {0xA7, "cgklnrstCGKLNRST", "çģķļņŗşţÇĢĶĻŅŖŞŢ"},
    {0xA8, "aeiuAEIU", "ąęįųĄĘĮŲ"},
};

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

bool qw_cell_is_missing(qw_span text) {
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

bool qw_cell_number(qw_span text, char mark, double *out) {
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
           (qw_cell_number(number, '.', &value) || qw_cell_number(number, ',', &value));
}

qw_cell_meaning qw_cell_classify(qw_span text) {
    double with_point;
    double with_comma;
    if (text.at == text.end) return QW_CELL_MISSING;
    const bool point = qw_cell_number(text, '.', &with_point);
    const bool comma = qw_cell_number(text, ',', &with_comma);
    if (point && comma) {
        if (with_point == with_comma) return QW_CELL_NUMBER;
        return memchr(text.at, '.', qw_span_size(text)) ? QW_CELL_ONE_POINT : QW_CELL_ONE_COMMA;
    }
    if (point || comma) return point ? QW_CELL_POINT : QW_CELL_COMMA;
    if (qw_cell_is_missing(text)) return QW_CELL_MISSING;
    if (is_fault(text)) return QW_CELL_FAULT;
    return is_dressed(text) ? QW_CELL_DRESSED : QW_CELL_WORD;
}

/* The letter at `at` joined with the accent after it, or NULL. */
static const char *compose(const char *at, const char *end) {
    if (end - at < 3 || at[1] != '\xCC' || !*at) return NULL;
    for (size_t i = 0; i < QW_COUNT_OF(accents); i++) {
        const char *letter = strchr(accents[i].plain, *at);
        if (accents[i].second_byte != (uint8_t)at[2] || !letter) continue;
        return accents[i].composed + 2 * (letter - accents[i].plain);
    }
    return NULL;
}

qw_span qw_cell_text(qw_cell cell, qw_text *scratch) {
    const char *end = cell.text.end;
    const char *at = cell.text.at;
    while (at < end && *at != '"' && *at != '\r' && *at != '\xCC' && *at != '\0') at++;
    if (at == end) return cell.text;

    scratch->size_bytes = 0;
    for (at = cell.text.at; at < end; at++) {
        const char *composed = compose(at, end);
        if (composed) {
            qw_text_append(scratch, composed, 2);
            at += 2;
        } else if (*at == '\r') {
            qw_text_add(scratch, "\n");
            at += at + 1 < end && at[1] == '\n';
        } else {
            qw_text_append(scratch, *at ? at : " ", 1);
            at += *at == '"' && cell.is_quoted;
        }
    }
    return scratch->failed ? cell.text
                           : (qw_span){scratch->data, scratch->data + scratch->size_bytes};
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
