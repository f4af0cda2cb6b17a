/* Windows converts only its own UTF-16, so other text is first put into that. */
#include "base/recode.h"

#include <string.h>

#include "base/windows/api.h"

enum { BLOCK_UNITS = 2048, MOST_BYTES_OF_A_UNIT = 3 };

static uint32_t unit_at(const char *at, size_t size_bytes, bool is_big_endian) {
    uint32_t unit = 0;
    for (size_t i = 0; i < size_bytes; i++)
        unit = unit << 8 | (uint8_t)at[is_big_endian ? i : size_bytes - 1 - i];
    return unit;
}

/* These fill `wide` from the start of `*bytes`. They give its length, or -1 for a bad character. */
static int widen_unicode(qw_span *bytes, size_t unit_bytes, bool is_big_endian, wchar_t *wide) {
    int length = 0;
    for (; length < BLOCK_UNITS - 1 && qw_span_size(*bytes) >= unit_bytes;
         bytes->at += unit_bytes) {
        const uint32_t unit = unit_at(bytes->at, unit_bytes, is_big_endian);
        if (unit_bytes == 4 && (unit > 0x10FFFF || unit >> 11 == 0x1B)) return -1;
        if (unit > 0xFFFF) wide[length++] = (wchar_t)(HIGH_SURROGATE_START + (unit >> 10) - 0x40);
        wide[length++] = (wchar_t)(unit > 0xFFFF ? LOW_SURROGATE_START + (unit & 0x3FF) : unit);
    }
    if (length == 0 || !IS_HIGH_SURROGATE(wide[length - 1])) return length;
    bytes->at -= unit_bytes; /* it goes with the unit that follows */
    return length - 1;
}

/* Windows passes on the five bytes that are not in this code page as control characters. */
static int widen_1252(qw_span *bytes, wchar_t *wide) {
    const int count = (int)min(qw_span_size(*bytes), BLOCK_UNITS);
    if (count > 0 && !MultiByteToWideChar(1252, 0, bytes->at, count, wide, count)) return -1;
    for (int i = 0; i < count; i++)
        if (wide[i] >= 0x80 && wide[i] < 0xA0) return -1;
    bytes->at += count;
    return count;
}

qw_recode_result qw_recode(const char *encoding, qw_span *bytes, qw_text *text) {
    for (;;) {
        wchar_t wide[BLOCK_UNITS];
        char block[MOST_BYTES_OF_A_UNIT * BLOCK_UNITS];
        const int length = strcmp(encoding, "WINDOWS-1252") == 0
                               ? widen_1252(bytes, wide)
                               : widen_unicode(bytes, strstr(encoding, "32") ? 4 : 2,
                                               strstr(encoding, "BE") != NULL, wide);
        if (length < 0) return QW_NOT_IN_ENCODING;
        if (length == 0) return qw_span_size(*bytes) ? QW_RECODED_BUT_END : QW_RECODED;
        const int size_bytes = WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, wide, length,
                                                   block, sizeof block, NULL, NULL);
        if (size_bytes == 0) return QW_NOT_IN_ENCODING;
        qw_text_append(text, block, (size_t)size_bytes);
    }
}
