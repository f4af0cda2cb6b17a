#include "input/normal_form.h"

#include <string.h>

#include "base/memory.h"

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

qw_span qw_trim_blanks_slowly(qw_span text) {
    for (size_t size = 0; size != qw_span_size(text);) {
        size = qw_span_size(text);
        text = qw_span_trim(text);
        if (text.at == text.end) break;
        if (text.end[-1] == '\0' || text.end[-1] == '\x1A') text.end--;
        if (qw_span_size(text) < 2) continue;
        if (text.end[-1] == '\xA0' && text.end[-2] == '\xC2') text.end -= 2;
        if (text.at < text.end && *text.at == '\xC2') qw_span_skip(&text, "\xC2\xA0");
    }
    return text;
}

bool qw_is_normal_inside(qw_span text) {
    for (const char *at = text.at; at < text.end; at++)
        if (*at == '\r' || *at == '\xCC' || *at == '\0') return false;
    return true;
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

char qw_normal_form_next(qw_normal_form *form) {
    qw_span *rest = &form->rest;
    const char pending = form->pending;
    form->pending = 0;
    if (pending || rest->at == rest->end) return pending;
    const char *composed = compose(rest->at, rest->end);
    if (composed) {
        rest->at += 3;
        form->pending = composed[1];
        return composed[0];
    }
    const char byte = *rest->at++;
    if (byte == '\0') return ' ';
    if (byte != '\r') return byte;
    (void)qw_span_skip(rest, "\n");
    return '\n';
}

bool qw_normal_forms_equal(qw_span a, qw_span b) {
    qw_normal_form left = {.rest = qw_trim_blanks(a)};
    qw_normal_form right = {.rest = qw_trim_blanks(b)};
    for (;;) {
        const char byte = qw_normal_form_next(&left);
        if (byte != qw_normal_form_next(&right)) return false;
        if (!byte) return true;
    }
}
