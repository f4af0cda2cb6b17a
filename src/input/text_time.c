/* Dates, times of day and durations, as seconds. */
#include <string.h>

#include "base/memory.h"
#include "base/number.h"
#include "input/text_scan.h"
#include "input/text_value.h"

enum { MAX_TIME_BYTES = 64, CENTURY_PIVOT = 69 /* as in POSIX: 68 is 2068 */ };

/* A number or a month's name. */
typedef struct part {
    int32_t value;
    int32_t n_digits; /* 0 for a name */
} part;

static bool take_number(qw_span *text, part *out) {
    *out = (part){0};
    for (; text->at < text->end && qw_is_digit(*text->at) && out->n_digits < 9; out->n_digits++)
        out->value = out->value * 10 + (*text->at++ - '0');
    return out->n_digits > 0;
}

/* Cuts off one of the names, or its first three letters or more, and gives its place from 1. */
static int32_t take_name(qw_span *text, const char *const *names, int32_t count) {
    qw_span word = {text->at, text->at};
    while (word.end < text->end && qw_is_letter(*word.end)) word.end++;
    for (int32_t i = 0; i < count && qw_span_size(word) >= 3; i++) {
        const qw_span name = qw_span_of(names[i]);
        if (qw_span_size(word) > qw_span_size(name)) continue;
        if (!qw_span_same(word, (qw_span){name.at, name.at + qw_span_size(word)})) continue;
        text->at = word.end;
        return i + 1;
    }
    return 0;
}

static bool take_part(qw_span *text, part *out) {
    static const char *const months[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    if (take_number(text, out)) {
        (void)(qw_span_skip(text, "st") || qw_span_skip(text, "nd") || qw_span_skip(text, "rd") ||
               qw_span_skip(text, "th"));
        return true;
    }
    out->value = take_name(text, months, QW_COUNT_OF(months));
    return out->value > 0;
}

/* Gives a space for ", " and ". " too, and 0 for none. */
static char take_separator(qw_span *text) {
    char found = 0;
    if (text->at < text->end && *text->at && strchr("-/.,", *text->at)) found = *text->at++;
    return qw_skip_gap(text) ? ' ' : found;
}

static bool days_since_1970(part year, part month, part day, int64_t *out) {
    static const int32_t before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    if (year.n_digits == 2) year.value += year.value < CENTURY_PIVOT ? 2000 : 1900;
    if ((year.n_digits != 2 && year.n_digits != 4) || year.value < 1) return false;
    if (month.n_digits > 2 || month.value < 1 || month.value > 12) return false;
    const bool is_leap = year.value % 4 == 0 && (year.value % 100 != 0 || year.value % 400 == 0);
    const int32_t length =
        before[month.value] - before[month.value - 1] + (is_leap && month.value == 2);
    if (day.n_digits < 1 || day.n_digits > 2 || day.value < 1 || day.value > length) return false;
    const int64_t past = year.value - 1;
    *out = past * 365 + past / 4 - past / 100 + past / 400 + before[month.value - 1] +
           (is_leap && month.value > 2) + day.value - 719163;
    return true;
}

/* Numbers with the year last. Points put the day first, and 1.2.10 is rather a version. */
static bool order_date(const part *parts, char separator, qw_date_order order, int64_t *out) {
    int64_t other;
    if (parts[2].n_digits == 2 && separator != '/' && parts[0].n_digits + parts[1].n_digits < 4)
        return false;
    if (separator == '.') order = QW_DAY_FIRST;
    const bool day_first =
        order != QW_MONTH_FIRST && days_since_1970(parts[2], parts[1], parts[0], out);
    if (order == QW_DAY_FIRST || !days_since_1970(parts[2], parts[0], parts[1], &other))
        return day_first;
    if (day_first) return *out == other;
    *out = other;
    return true;
}

static void skip_weekday(qw_span *text) {
    static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                           "friday", "saturday", "sunday"};
    if (take_name(text, weekdays, QW_COUNT_OF(weekdays))) (void)take_separator(text);
}

/* Chinese, Japanese and Korean put a sign after the year, the month and the day. */
static bool take_signed_date(qw_span *text, int64_t *out) {
    static const char *const signs[3][2] = {{"年", "년"}, {"月", "월"}, {"日", "일"}};
    qw_span rest = *text;
    part parts[3];
    for (int32_t i = 0; i < 3; i++) {
        qw_skip_gap(&rest);
        if (!take_number(&rest, &parts[i])) return false;
        if (!qw_span_skip(&rest, signs[i][0]) && !qw_span_skip(&rest, signs[i][1])) return false;
    }
    *text = rest;
    return parts[0].n_digits == 4 && days_since_1970(parts[0], parts[1], parts[2], out);
}

static bool take_date(qw_span *text, qw_date_order order, int64_t *out) {
    static const part first_day = {1, 1};
    part parts[3];
    if (take_signed_date(text, out)) return true;
    skip_weekday(text);
    if (!take_part(text, &parts[0])) return false;
    const char separator = take_separator(text);
    if (!take_part(text, &parts[1])) return false;
    if (text->at == text->end) { /* a month: 2024-01 or Jan 2024 */
        if (parts[0].n_digits == 0)
            return parts[1].n_digits == 4 && days_since_1970(parts[1], parts[0], first_day, out);
        return separator == '-' && parts[0].n_digits == 4 && parts[1].n_digits == 2 &&
               parts[0].value / 200 == 9 + (parts[0].value >= 2000) &&
               days_since_1970(parts[0], parts[1], first_day, out);
    }
    const char second = take_separator(text);
    if (!take_number(text, &parts[2])) return false;
    const bool has_name = parts[0].n_digits == 0 || parts[1].n_digits == 0;
    if (!has_name && (second != separator || !separator || separator == ' ' || separator == ','))
        return false;
    if (parts[0].n_digits == 4) return days_since_1970(parts[0], parts[1], parts[2], out);
    if (parts[0].n_digits == 0) return days_since_1970(parts[2], parts[0], parts[1], out);
    if (parts[1].n_digits == 0) return days_since_1970(parts[2], parts[1], parts[0], out);
    return order_date(parts, separator, order, out);
}

static bool take_sixtieths(qw_span *text, part *out) {
    return take_number(text, out) && out->n_digits == 2 && out->value <= 60;
}

static bool take_clock(qw_span *text, int64_t *seconds, double *fraction) {
    part hours, minutes, rest = {0}, decimals;
    if (!take_number(text, &hours) || hours.n_digits > 3 || !qw_span_skip(text, ":") ||
        !take_sixtieths(text, &minutes))
        return false;
    if (qw_span_skip(text, ":") && !take_sixtieths(text, &rest)) return false;
    if (rest.n_digits && (qw_span_skip(text, ".") || qw_span_skip(text, ","))) {
        double scale = 1;
        if (!take_number(text, &decimals)) return false;
        while (decimals.n_digits-- > 0) scale *= 10;
        *fraction = decimals.value / scale;
    }
    qw_skip_gap(text);
    const bool is_pm =
        qw_span_skip(text, "PM") || qw_span_skip(text, "pm") || qw_span_skip(text, "p.m.");
    if (is_pm || qw_span_skip(text, "AM") || qw_span_skip(text, "am") ||
        qw_span_skip(text, "a.m.")) {
        if (hours.value > 12) return false;
        hours.value = hours.value % 12 + 12 * is_pm;
    }
    *seconds += hours.value * 3600 + minutes.value * 60 + rest.value;
    return true;
}

/* Hours east of Greenwich. The American zones are those of RFC 5322. */
static int32_t take_zone(qw_span *text) {
    static const struct {
        const char *name;
        int32_t hours;
    } zones[] = {{"Z", 0},    {"UTC", 0},   {"GMT", 0},  {"EST", -5}, {"EDT", -4}, {"CST", -6},
                 {"CDT", -5}, {"MST", -7},  {"MDT", -6}, {"PST", -8}, {"PDT", -7}, {"BST", 1},
                 {"CET", 1},  {"CEST", 2},  {"EET", 2},  {"EEST", 3}, {"MSK", 3},  {"JST", 9},
                 {"KST", 9},  {"AEST", 10}, {"AEDT", 11}};
    for (size_t i = 0; i < QW_COUNT_OF(zones); i++)
        if (qw_span_skip(text, zones[i].name)) return zones[i].hours;
    return 0;
}

/* Z, PDT, +01, +0100 or +01:00, or nothing. */
static bool take_offset(qw_span *text, int64_t *seconds) {
    part hours, minutes = {0};
    qw_skip_gap(text);
    *seconds -= 3600 * (int64_t)take_zone(text);
    const bool is_west = qw_skip_minus(text);
    if (!is_west && !qw_span_skip(text, "+")) return true;
    if (!take_number(text, &hours)) return false;
    if (hours.n_digits == 4) {
        minutes.value = hours.value % 100;
        hours.value /= 100;
    } else if (qw_span_skip(text, ":") && !take_sixtieths(text, &minutes)) {
        return false;
    }
    *seconds += (is_west ? 60 : -60) * ((int64_t)hours.value * 60 + minutes.value);
    return hours.value < 24;
}

/* As pandas and Python write a duration: "-1 days +23:00:00", "1 day, 2:00:00". */
static bool take_days(qw_span *text, int64_t *out) {
    qw_span rest = *text;
    part days;
    const bool is_negative = qw_skip_minus(&rest);
    if (!take_number(&rest, &days) || !qw_span_skip(&rest, " day")) return false;
    qw_span_skip(&rest, "s");
    *out = is_negative ? -days.value : days.value;
    *text = rest;
    return true;
}

/* ISO 8601 without separators: 20240229T093000. */
static bool read_compact(qw_span text, double *out) {
    part date, clock;
    int64_t days = 0;
    if (!take_number(&text, &date) || date.n_digits != 8 || !qw_span_skip(&text, "T") ||
        !take_number(&text, &clock) || clock.n_digits != 6)
        return false;
    const int32_t hours = clock.value / 10000;
    const int32_t minutes = clock.value / 100 % 100;
    int64_t seconds = hours * 3600 + minutes * 60 + clock.value % 100;
    if (hours > 24 || minutes > 59 || clock.value % 100 > 60 || !take_offset(&text, &seconds) ||
        !days_since_1970((part){date.value / 10000, 4}, (part){date.value / 100 % 100, 2},
                         (part){date.value % 100, 2}, &days))
        return false;
    *out = (double)(days * QW_DAY_SECONDS + seconds);
    return text.at == text.end;
}

/* As C and the `date` command print: Thu Feb 29 09:30:00 PST 2024. */
static bool read_year_last(qw_span text, double *out) {
    part month, day, year;
    int64_t days = 0;
    int64_t seconds = 0;
    double fraction = 0;
    skip_weekday(&text);
    if (!take_part(&text, &month) || month.n_digits || !qw_skip_gap(&text) ||
        !take_number(&text, &day) || !qw_skip_gap(&text) ||
        !take_clock(&text, &seconds, &fraction) || !take_offset(&text, &seconds))
        return false;
    qw_skip_gap(&text);
    if (!take_number(&text, &year) || year.n_digits != 4 ||
        !days_since_1970(year, month, day, &days))
        return false;
    *out = (double)(days * QW_DAY_SECONDS + seconds) + fraction;
    return text.at == text.end;
}

/* A duration as ISO 8601 has it, in days and less: P1DT2H30M0.5S. */
static bool read_period(qw_span text, double *out) {
    static const char *const marks[] = {"D", "H", "M", "S"};
    static const int32_t sizes[] = {QW_DAY_SECONDS, 3600, 60, 1};
    const bool is_negative = qw_skip_minus(&text);
    bool has_clock = false;
    *out = 0;
    if (!qw_span_skip(&text, "P")) return false;
    for (size_t i = 0; i < QW_COUNT_OF(marks); i++) {
        double count = 0;
        if (i == 1 && !qw_span_skip(&text, "T")) return false;
        if (text.at == text.end || !qw_is_digit(*text.at)) continue;
        qw_span rest = {qw_scan_decimal(text.at, text.end, '.', &count), text.end};
        if (!rest.at || !qw_span_skip(&rest, marks[i])) continue;
        *out += (is_negative ? -count : count) * sizes[i];
        has_clock = i > 0;
        text = rest;
    }
    return has_clock && text.at == text.end;
}

static bool read_date_first(qw_span text, qw_date_order order, double *out) {
    int64_t days = 0;
    int64_t seconds = 0;
    double fraction = 0;
    qw_span rest = text;
    const bool has_days = take_days(&rest, &days) || take_date(&rest, order, &days);
    if (!has_days) {
        rest = text;
        days = 0;
    } else if (rest.at < rest.end) {
        if (!qw_span_skip(&rest, "T") && !qw_span_skip(&rest, ":") && !take_separator(&rest))
            return false;
        (void)(qw_span_skip(&rest, "+") || qw_span_skip(&rest, "at "));
        if (rest.at == rest.end) return false;
    }
    if (!has_days || rest.at < rest.end) {
        if (!take_clock(&rest, &seconds, &fraction)) return false;
        if (has_days && !take_offset(&rest, &seconds)) return false;
    }
    *out = (double)(days * QW_DAY_SECONDS + seconds) + fraction;
    return rest.at == rest.end;
}

bool qw_text_time(qw_span text, qw_date_order order, double *out) {
    return qw_span_size(text) <= MAX_TIME_BYTES &&
           (read_date_first(text, order, out) || read_compact(text, out) ||
            read_year_last(text, out) || read_period(text, out));
}

bool qw_text_is_duration(qw_span text) {
    int64_t count = 0;
    double fraction = 0;
    return read_period(text, &fraction) || take_days(&text, &count) ||
           take_clock(&text, &count, &fraction);
}
