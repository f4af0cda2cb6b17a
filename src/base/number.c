/* Both directions multiply by a power of ten known to 128 bits, which decides the rounding of
 * nearly every number. The few that fall too near a tie go to libc, in a form that has no decimal
 * mark and so no locale. */
#include "base/number.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/thread.h"
#include "math/portable.h"

__extension__ typedef unsigned __int128 uint128;

enum {
    MAX_POWER = 348,
    MAX_FAST_DIGITS = 19,   /* fit 64 bits */
    MAX_EXACT_DIGITS = 800, /* no tie between two doubles is longer */
    MAX_EXPONENT = 100000000,
    SLACK = 4, /* bounds the error of scale(), in its last place */
};

/* ---- Powers of ten -------------------------------------------------------------------------- */

/* bits x 2^exponent, never above the number it stands for. */
typedef struct wide {
    uint128 bits;
    int32_t exponent;
} wide;

static wide powers[2 * MAX_POWER + 1];
static qw_once powers_once = QW_ONCE_INIT;

/* A power of ten with bits to spare: limbs x 2^exponent, the last limb holding the top bit. */
typedef struct long_power {
    uint64_t limbs[4];
    int32_t exponent;
} long_power;

static void shift_up(long_power *power) {
    while (!(power->limbs[3] >> 63)) {
        for (int i = 3; i > 0; i--) {
            power->limbs[i] = power->limbs[i] << 1 | power->limbs[i - 1] >> 63;
        }
        power->limbs[0] <<= 1;
        power->exponent--;
    }
}

static void times_ten(long_power *power) {
    uint128 carry = (uint128)power->limbs[0] * 10 >> 64;
    for (int i = 1; i < 4; i++) {
        carry += (uint128)power->limbs[i] * 10;
        power->limbs[i - 1] = (uint64_t)carry;
        carry >>= 64;
    }
    power->limbs[3] = (uint64_t)carry;
    power->exponent += 64;
    shift_up(power);
}

static void over_ten(long_power *power) {
    uint128 rest = 0;
    for (int i = 3; i >= 0; i--) {
        rest = rest << 64 | power->limbs[i];
        power->limbs[i] = (uint64_t)(rest / 10);
        rest %= 10;
    }
    shift_up(power);
}

static wide top_half(const long_power *power) {
    return (wide){(uint128)power->limbs[3] << 64 | power->limbs[2], power->exponent + 128};
}

static void fill_powers(void) {
    long_power up = {{0, 0, 0, (uint64_t)1 << 63}, -255};
    long_power down = up;
    for (int i = 0; i <= MAX_POWER; i++) {
        powers[MAX_POWER + i] = top_half(&up);
        powers[MAX_POWER - i] = top_half(&down);
        times_ten(&up);
        over_ten(&down);
    }
}

/* integer x 10^power, for an integer above 0. One of the two highest bits is set. */
static wide scale(uint64_t integer, int32_t power) {
    qw_once_run(&powers_once, fill_powers);
    const wide ten = powers[MAX_POWER + power];
    const int shift = __builtin_clzll(integer);
    const uint128 factor = integer << shift;
    return (wide){factor * (uint64_t)(ten.bits >> 64) + (factor * (uint64_t)ten.bits >> 64),
                  ten.exponent + 64 - shift};
}

/* Drops 64 to 127 bits, to the nearest. False if that is too close to call. */
static bool round_off(uint128 bits, int32_t n_dropped, uint64_t *out) {
    const uint128 half = (uint128)1 << (n_dropped - 1);
    const uint128 rest = bits & (2 * half - 1);
    *out = (uint64_t)(bits >> n_dropped) + (rest > half);
    return rest > half || rest + SLACK < half;
}

/* ---- Reading -------------------------------------------------------------------------------- */

static bool is_digit(char c) {
    return (unsigned char)(c - '0') < 10;
}

/* Adds a run of digits to `*value`, which wraps if there are too many. */
static inline const char *scan_digits(const char *at, const char *end, uint64_t *value) {
    uint64_t sum = *value;
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    static const uint32_t tens[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
    while (end - at >= 8) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        word ^= 0x3030303030303030U;
        const uint64_t others = (word | (word + 0x7676767676767676U)) & 0x8080808080808080U;
        const int n_digits = others ? __builtin_ctzll(others) >> 3 : 8;
        if (n_digits > 0) {
            word <<= 64 - 8 * n_digits;
            word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FFU;
            word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFFU;
            sum = sum * tens[n_digits] + (uint32_t)(word * 10000 + (word >> 32));
            at += n_digits;
        }
        if (n_digits < 8) {
            *value = sum;
            return at;
        }
    }
#endif
    for (; at < end && is_digit(*at); at++) sum = sum * 10 + (uint64_t)(*at - '0');
    *value = sum;
    return at;
}

static const char *scan_exponent(const char *text, const char *end, int64_t *out) {
    const char *at = text + 1;
    const bool negative = at < end && *at == '-';
    if (at < end && (*at == '-' || *at == '+')) at++;
    if (at == end || !is_digit(*at)) return text;
    int64_t value = 0;
    for (; at < end && is_digit(*at); at++) {
        if (value < MAX_EXPONENT) value = value * 10 + (*at - '0');
    }
    *out += negative ? -value : value;
    return at;
}

static const char *scan_word(const char *at, const char *end, const char *word) {
    for (; *word; word++, at++) {
        if (at == end || (*at | 0x20) != *word) return NULL;
    }
    return at;
}

static const char *scan_special(const char *text, const char *end, bool negative, double *out) {
    const char *stop = scan_word(text, end, "infinity");
    if (!stop) stop = scan_word(text, end, "inf");
    if (stop) {
        *out = negative ? -QW_INFINITY : QW_INFINITY;
        return stop;
    }
    stop = scan_word(text, end, "nan");
    if (stop) *out = (double)NAN;
    return stop;
}

static bool convert_fast(uint64_t integer, int64_t power, double *out) {
    if (power < -MAX_POWER || power > MAX_POWER) return false;
    const wide value = scale(integer, (int32_t)power);
    const int32_t n_dropped = 74 + (int32_t)(value.bits >> 127);
    const int32_t biased = value.exponent + n_dropped + 52 + 1023;
    uint64_t mantissa;
    if (biased < 1 || biased > 2046 || !round_off(value.bits, n_dropped, &mantissa)) return false;
    /* The mantissa's top bit, and any carry out of it, add to the exponent. */
    *out = qw_bits_double(((uint64_t)(biased - 1) << 52) + mantissa);
    return true;
}

/* The digits in [at, end), whatever mark is among them, times 10^power. */
static double convert_long(const char *at, const char *end, int64_t power) {
    char digits[MAX_EXACT_DIGITS + 2 + QW_NUMBER_BYTES];
    size_t n_digits = 0;
    bool more = false;
    for (; at < end; at++) {
        if (!is_digit(*at) || (n_digits == 0 && *at == '0')) continue;
        if (n_digits < MAX_EXACT_DIGITS) {
            digits[n_digits++] = *at;
        } else {
            more |= *at != '0';
            power++;
        }
    }
    if (n_digits == 0) return 0;

    const size_t n_leading = QW_MIN(n_digits, (size_t)MAX_FAST_DIGITS);
    const int64_t leading_power = power + (int64_t)(n_digits - n_leading);
    uint64_t leading = 0;
    double low;
    double high;
    scan_digits(digits, digits + n_leading, &leading);
    if (convert_fast(leading, leading_power, &low)) {
        if (n_leading == n_digits) return low;
        if (convert_fast(leading + 1, leading_power, &high) && low == high) return low;
    }

    digits[n_digits++] = more ? '1' : '0';
    digits[n_digits++] = 'e';
    qw_format_int64(digits + n_digits, power - 1);
    return strtod(digits, NULL);
}

const char *qw_scan_decimal(const char *text, const char *end, char mark, double *out) {
    static const double exact[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                   1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                   1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (text == end) return NULL;
    const bool negative = *text == '-';
    text += negative | (*text == '+');

    uint64_t integer = 0;
    const char *at = text;
    for (; at < end && is_digit(*at); at++) integer = integer * 10 + (uint64_t)(*at - '0');
    int64_t n_digits = at - text;
    int64_t power = 0;
    if (at < end && *at == mark) {
        const char *fraction = at + 1;
        at = scan_digits(fraction, end, &integer);
        power = fraction - at;
        n_digits -= power;
    }
    if (n_digits == 0) return scan_special(text, end, negative, out);
    const char *digits_end = at;
    if (at < end && (*at | 0x20) == 'e') at = scan_exponent(at, end, &power);

    double value;
    const bool fits = n_digits <= MAX_FAST_DIGITS;
    if (fits && integer >> 53 == 0 && power >= -22 && power <= 22) {
        const double whole = (double)(int64_t)integer;
        value = power < 0 ? whole / exact[-power] : whole * exact[power];
    } else if (!fits || integer == 0 || !convert_fast(integer, power, &value)) {
        value = convert_long(text, digits_end, power);
    }
    *out = qw_bits_double(qw_double_bits(value) | (uint64_t)negative << 63);
    return at;
}

const char *qw_scan_double(const char *text, const char *end, double *out) {
    return qw_scan_decimal(text, end, '.', out);
}

const char *qw_scan_int64(const char *text, const char *end, int64_t *out) {
    if (text == end) return NULL;
    const bool negative = *text == '-';
    text += negative | (*text == '+');
    const uint64_t limit = (uint64_t)INT64_MAX + negative;
    uint64_t value = 0;
    const char *at = text;
    for (; at < end && is_digit(*at); at++) {
        if (value > (uint64_t)INT64_MAX / 10) return NULL;
        value = value * 10 + (uint64_t)(*at - '0');
    }
    if (at == text || value > limit) return NULL;
    *out = (int64_t)(negative ? 0 - value : value);
    return at;
}

/* ---- Writing -------------------------------------------------------------------------------- */

/* digits[0] . digits[1...] x 10^power */
typedef struct decimal {
    char digits[20];
    int32_t power;
} decimal;

static void write_digits(char *buffer, uint64_t value, int32_t n_digits) {
    for (; n_digits >= 2; n_digits -= 2, value /= 100) {
        const uint32_t pair = (uint32_t)(value % 100);
        buffer[n_digits - 1] = (char)('0' + pair % 10);
        buffer[n_digits - 2] = (char)('0' + pair / 10);
    }
    if (n_digits) buffer[0] = (char)('0' + value);
}

static bool round_fast(double value, int32_t n_digits, decimal *out) {
    const uint64_t bits = qw_double_bits(value);
    const int32_t exponent = (int32_t)(bits >> 52) - 1023;
    if (exponent == -1023) return false;
    const uint64_t mantissa = (bits & (((uint64_t)1 << 52) - 1)) | (uint64_t)1 << 52;
    uint64_t limit = 1;
    for (int32_t i = 0; i < n_digits; i++) limit *= 10;

    /* floor(exponent x log10(2)), which is the power or falls short of it. */
    for (out->power = (int32_t)floor(exponent * 0.30102999566398120);; out->power++) {
        const wide scaled = scale(mantissa, n_digits - 1 - out->power);
        const int32_t n_dropped = 52 - exponent - scaled.exponent;
        uint64_t integer;
        if (n_dropped > 127 || !round_off(scaled.bits, n_dropped, &integer)) return false;
        if (integer < limit) {
            write_digits(out->digits, integer, n_digits);
            return true;
        }
    }
}

static void round_exactly(double value, int32_t n_digits, decimal *out) {
    char text[64];
    const int length = snprintf(text, sizeof text, "%.*e", (int)n_digits - 1, value);
    const char *at = text;
    for (int32_t i = 0; i < n_digits; at++) {
        if (is_digit(*at)) out->digits[i++] = *at;
    }
    int64_t power = 0;
    scan_exponent(strrchr(text, 'e'), text + length, &power);
    out->power = (int32_t)power;
}

static char *put(char *at, const char *bytes, int32_t count) {
    memcpy(at, bytes, (size_t)count);
    return at + count;
}

static char *lay_out(char *at, const decimal *number, int32_t n_digits) {
    const bool scientific = number->power < -4 || number->power >= n_digits;
    const int32_t n_whole = scientific ? 1 : number->power + 1;
    while (n_digits > QW_MAX(n_whole, 1) && number->digits[n_digits - 1] == '0') n_digits--;
    if (n_whole <= 0) return put(put(at, "0.000", 2 - n_whole), number->digits, n_digits);
    at = put(at, number->digits, n_whole);
    if (n_digits > n_whole) at = put(put(at, ".", 1), number->digits + n_whole, n_digits - n_whole);
    if (!scientific) return at;
    const int32_t size = abs(number->power);
    const int32_t width = size < 100 ? 2 : 3;
    at = put(at, number->power < 0 ? "e-" : "e+", 2);
    write_digits(at, (uint64_t)size, width);
    return at + width;
}

size_t qw_format_double(char *buffer, double value, int32_t n_digits) {
    char *at = buffer;
    if (signbit(value) && !isnan(value)) *at++ = '-';
    value = fabs(value);
    if (value == 0) {
        *at++ = '0';
    } else if (!isfinite(value)) {
        at = put(at, isnan(value) ? "nan" : "inf", 3);
    } else {
        decimal number = {0};
        if (!round_fast(value, n_digits, &number)) round_exactly(value, n_digits, &number);
        at = lay_out(at, &number, n_digits);
    }
    *at = '\0';
    return (size_t)(at - buffer);
}

size_t qw_format_short(char *buffer, double value) {
    for (int32_t n_digits = 15; n_digits < 17; n_digits++) {
        const size_t length = qw_format_double(buffer, value, n_digits);
        double back;
        if (qw_scan_double(buffer, buffer + length, &back) && back == value) return length;
    }
    return qw_format_double(buffer, value, 17);
}

size_t qw_format_int64(char *buffer, int64_t value) {
    const uint64_t size = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    char *at = buffer;
    int32_t n_digits = 1;
    for (uint64_t rest = size; rest >= 10; rest /= 10) n_digits++;
    if (value < 0) *at++ = '-';
    write_digits(at, size, n_digits);
    at[n_digits] = '\0';
    return (size_t)(at + n_digits - buffer);
}

void qw_text_g17(qw_text *text, double value) {
    char buffer[QW_NUMBER_BYTES];
    qw_text_append(text, buffer, qw_format_double(buffer, value, 17));
}

void qw_text_g6(qw_text *text, double value) {
    char buffer[QW_NUMBER_BYTES];
    qw_text_append(text, buffer, qw_format_double(buffer, value, 6));
}

void qw_text_short(qw_text *text, double value) {
    qw_text_add(text, qw_spell(value).text);
}

void qw_text_int(qw_text *text, int64_t value) {
    char buffer[QW_NUMBER_BYTES];
    qw_text_append(text, buffer, qw_format_int64(buffer, value));
}

qw_spelling qw_spell(double value) {
    qw_spelling spelling;
    qw_format_short(spelling.text, value);
    return spelling;
}
