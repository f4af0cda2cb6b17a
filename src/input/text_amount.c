/* Numbers with a currency, a unit, a percent sign or an accountant's minus. */
#include <string.h>

#include "base/memory.h"
#include "base/number.h"
#include "input/text_scan.h"
#include "input/text_value.h"

enum { MAX_AMOUNT_BYTES = 80 };

/* A symbol, which may follow up to three capitals as in R$, or the name of a currency. Any other
 * word before a number makes it a code, such as "SKU 12". */
static bool is_currency(qw_span word) {
    static const char *const symbols[] = {"$", "€", "£", "¥", "₹", "₩", "₽", "₺", "₪", "₫", "₱", "₦", "฿", "₴", "¢", "￥", "元", "円",
        "\x80", "\xA3", "\xA5" /* as Windows-1252 has them */};
    static const char *const names[] = {
        "USD", "EUR", "GBP", "JPY", "CNY", "RMB", "INR", "CHF", "CAD", "AUD", "NZD",
        "BRL", "MXN", "SEK", "NOK", "DKK", "PLN", "CZK", "HUF", "RON", "RUB", "UAH",
        "TRY", "ZAR", "KRW", "SGD", "HKD", "TWD", "THB", "IDR", "MYR", "PHP", "VND",
        "AED", "SAR", "ILS", "EGP", "NGN", "KES", "PKR", "BDT", "ARS", "CLP", "COP",
        "PEN", "Rs",  "Rs.", "Rp",  "RM",  "kr",  "kr.", "Fr.", "zł",  "Kč"};
    if (qw_is_among(word, names, QW_COUNT_OF(names))) return true;
    for (int i = 0; i < 3 && word.at < word.end && *word.at >= 'A' && *word.at <= 'Z'; i++)
        word.at++;
    return qw_is_among(word, symbols, QW_COUNT_OF(symbols));
}

/* What may touch its number. Other letters there make a code, such as the seat 12A. */
static bool is_short_unit(qw_span word) {
    static const char *const units[] = {
        "%",   "kg",   "mg",  "g",   "t",   "lb",   "lbs", "oz",   "km",  "m",   "cm",  "mm",
        "mi",  "ft",   "in",  "m2",  "m3",  "m²",   "m³",  "sqft", "sqm", "l",   "ml",  "cc",
        "s",   "ms",   "us",  "ns",  "sec", "min",  "h",   "hr",   "hrs", "yr",  "yrs", "kb",
        "mb",  "gb",   "tb",  "w",   "kw",  "kwh",  "v",   "hp",   "hz",  "khz", "mhz", "ghz",
        "mph", "km/h", "m/s", "rpm", "px",  "kcal", "°",   "°c",   "°f",  "℃",   "‰"};
    const bool is_capital = qw_span_size(word) == 1 && *word.at >= 'A' && *word.at <= 'K';
    return !is_capital && qw_is_among(word, units, QW_COUNT_OF(units));
}

static bool is_unit(qw_span word) {
    if (qw_span_size(word) == 0 || (!qw_is_letter(*word.at) && (int8_t)*word.at >= 0)) return false;
    for (const char *at = word.at; at < word.end; at++) {
        const bool is_power = at + 1 == word.end && (*at == '2' || *at == '3');
        if (!qw_is_letter(*at) && (int8_t)*at >= 0 && *at != '/' && *at != '.' && *at != ' ' &&
            !is_power)
            return false;
    }
    const char *space = memchr(word.at, ' ', qw_span_size(word));
    return !space || qw_span_skip(&word, "sq") || qw_span_skip(&word, "fl");
}

/* What a rent or a wage is for: "per month", "a year", "/hr". */
static bool is_rate(qw_span word) {
    if (!qw_span_skip(&word, "/") && !qw_span_skip(&word, "per ") && !qw_span_skip(&word, "a ") &&
        !qw_span_skip(&word, "an "))
        return false;
    qw_skip_gap(&word);
    return is_unit(word);
}

/* Without a currency, M may as well be metres and K kelvins. */
static int32_t exponent_of(qw_span word, bool is_money) {
    if (qw_span_is(word, "thousand") || (qw_span_is(word, "k") && (is_money || *word.at == 'k')))
        return 3;
    if (qw_span_is(word, "million") ||
        (is_money && (qw_span_is(word, "m") || qw_span_is(word, "mn"))))
        return 6;
    return qw_span_is(word, "billion") || qw_span_is(word, "bn") ||
                   (is_money && qw_span_is(word, "b"))
               ? 9
               : 0;
}

static bool add_unit(qw_amount *amount, qw_span word) {
    size_t size = strlen(amount->unit);
    const bool is_plural =
        qw_span_size(word) >= 3 && word.end[-1] == 's' && qw_is_letter(word.end[-2]);
    if (size + qw_span_size(word) >= sizeof amount->unit) return false;
    for (const char *at = word.at; at < word.end - is_plural; at++)
        amount->unit[size++] = (char)(qw_is_letter(*at) ? *at | 0x20 : *at);
    return true;
}

static bool take_sign(qw_span *text, qw_amount *amount) {
    if (!qw_skip_minus(text)) return qw_span_skip(text, "+");
    amount->is_negative = true;
    return true;
}

static void take_brackets(qw_span *text, qw_amount *amount) {
    if (qw_span_size(*text) < 3 || *text->at != '(' || text->end[-1] != ')') return;
    *text = qw_span_trim((qw_span){text->at + 1, text->end - 1});
    amount->is_negative = true;
}

static bool take_prefix(qw_span *text, qw_amount *amount) {
    take_brackets(text, amount);
    if (take_sign(text, amount)) qw_skip_gap(text);
    qw_span word = {text->at, text->at};
    for (; text->at < text->end && !qw_is_digit(*text->at) && *text->at != '(';
         word.end = ++text->at) {
        if (qw_skip_gap(text) || take_sign(text, amount)) break;
        if (*text->at == '.' && (word.at == word.end || !qw_is_letter(word.end[-1]))) break;
    }
    if (word.at == word.end) return true;
    take_brackets(text, amount);
    (void)take_sign(text, amount);
    amount->is_money = true;
    return text->at < text->end && is_currency(word) && add_unit(amount, word);
}

/* Up to the last digit that only marks and digits precede. */
static qw_span take_digits(qw_span *text) {
    qw_span digits = {text->at, text->at};
    for (qw_span rest = *text; rest.at < rest.end;) {
        if (qw_is_digit(*rest.at)) {
            digits.end = ++rest.at;
        } else if (*rest.at && strchr(".,'", *rest.at)) {
            rest.at++;
        } else if (rest.at == digits.end && (*rest.at | 0x20) == 'e') {
            rest.at++;
            (void)(qw_span_skip(&rest, "-") || qw_span_skip(&rest, "+"));
        } else if (!qw_skip_gap(&rest) && !qw_span_skip(&rest, "\xE2\x80\x99")) {
            break;
        }
    }
    text->at = digits.end;
    return digits;
}

static bool take_suffix(qw_span word, qw_amount *amount) {
    if (word.at < word.end && word.end[-1] == '-' && !amount->is_negative) {
        amount->is_negative = true;
        word.end--;
    }
    const bool stands_apart = qw_skip_gap(&word);
    if (word.at == word.end) return true;
    amount->exponent = exponent_of(word, amount->is_money);
    if (amount->exponent) return true;
    if (qw_span_is(word, "%")) amount->exponent = -2;
    if (amount->is_money && is_rate(word)) return add_unit(amount, word);
    const bool is_money = is_currency(word);
    if (!is_money && !is_short_unit(word) && !(stands_apart && is_unit(word))) return false;
    amount->is_money = is_money;
    return add_unit(amount, word);
}

bool qw_text_amount(qw_span text, qw_amount *out) {
    double value;
    const char *digit = text.at;
    if (qw_span_size(text) > MAX_AMOUNT_BYTES) return false;
    while (digit < text.end && !qw_is_digit(*digit)) digit++;
    if (digit == text.end) return false;
    *out = (qw_amount){0};
    if (!take_prefix(&text, out)) return false;
    out->digits = take_digits(&text);
    return take_suffix(text, out) &&
           (qw_text_number(out->digits, '.', &value) || qw_text_number(out->digits, ',', &value));
}

/* The exponent is applied to the decimal digits, so that 0.7% is exactly the double of 0.007. */
bool qw_amount_value(const qw_amount *amount, char mark, double *out) {
    if (!qw_text_number(amount->digits, mark, out)) return false;
    if (amount->exponent != 0) {
        char spelt[2 * QW_NUMBER_BYTES];
        int64_t own = 0;
        qw_span rest = {spelt, spelt + qw_format_short(spelt, *out)};
        size_t size = qw_span_size(qw_span_cut(&rest, 'e'));
        if (rest.at < rest.end) (void)qw_span_int64(rest, &own);
        spelt[size++] = 'e';
        size += qw_format_int64(spelt + size, own + amount->exponent);
        (void)qw_scan_double(spelt, spelt + size, out);
    }
    if (amount->is_negative) *out = -*out;
    return true;
}
