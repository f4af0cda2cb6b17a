#include "input/loose_form.h"

#include "input/normal_form.h"
#include "input/text_scan.h"
#include "input/text_value.h"
#include "math/random.h"

enum { NO_LETTER = 0x800 }; /* added to a byte of a longer character */

uint32_t qw_small_letter(uint32_t letter) {
    if ((letter >= 'A' && letter <= 'Z') || (letter >= 0xC0 && letter <= 0xDE && letter != 0xD7) ||
        (letter >= 0x391 && letter <= 0x3AB) || (letter >= 0x410 && letter <= 0x42F))
        return letter + 0x20;
    if (letter >= 0x400 && letter <= 0x40F) return letter + 0x50;
    if ((letter >= 0x100 && letter <= 0x137) || (letter >= 0x14A && letter <= 0x177))
        return letter | 1;
    if ((letter >= 0x139 && letter <= 0x148) || (letter >= 0x179 && letter <= 0x17E))
        return letter + (letter & 1);
    return letter;
}

static qw_normal_form open_form(qw_span text) {
    text = qw_trim_blanks(text);
    if (qw_span_size(text) > 1 && text.end[-1] == '.' && text.end[-2] != '.') text.end--;
    return (qw_normal_form){.rest = text};
}

/* 0 after the last. */
static uint32_t next_letter(qw_normal_form *form) {
    if (qw_skip_gap(&form->rest)) return ' ';
    const bool may_be_wide = form->rest.at < form->rest.end && *form->rest.at == '\xEF';
    const uint8_t first =
        (uint8_t)(may_be_wide ? qw_take_narrow(&form->rest) : qw_normal_form_next(form));
    if (first < 0x80) return qw_small_letter(first);
    qw_normal_form after = *form;
    const uint8_t second = (uint8_t)qw_normal_form_next(&after);
    if (first < 0xC2 || first > 0xDF || (second & 0xC0) != 0x80) return NO_LETTER + first;
    *form = after;
    return qw_small_letter((first & 0x1FU) << 6 | (second & 0x3FU));
}

uint64_t qw_loose_form_hash(qw_span text) {
    qw_normal_form form = open_form(text);
    uint64_t hash = 0;
    for (uint32_t letter; (letter = next_letter(&form));) hash = hash * 0x100000001B3U + letter;
    return qw_random_bits(0, hash);
}

bool qw_loose_forms_equal(qw_span a, qw_span b) {
    qw_normal_form left = open_form(a);
    qw_normal_form right = open_form(b);
    for (;;) {
        const uint32_t letter = next_letter(&left);
        if (letter != next_letter(&right)) return false;
        if (!letter) return true;
    }
}
