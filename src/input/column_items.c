#include "input/column_items.h"

#include <inttypes.h>
#include <stdio.h>

enum { VIEW_INLINE_BYTES = 12 };

bool qw_items_are_text(const qw_column_items *items) {
    return items->kind == QW_ITEMS_TEXT || items->kind == QW_ITEMS_TEXT_VIEWS;
}

qw_level_type qw_items_level_type(const qw_column_items *items) {
    if (items->is_time) return QW_LEVEL_TEXT;
    switch (items->kind) {
    case QW_ITEMS_NUMBERS: return qw_type_is_real(items->dtype) ? QW_LEVEL_REAL : QW_LEVEL_INTEGER;
    case QW_ITEMS_BITS: return QW_LEVEL_BOOLEAN;
    case QW_ITEMS_DECIMALS: return QW_LEVEL_REAL;
    default: return QW_LEVEL_TEXT;
    }
}

static bool bit_at(const uint8_t *bits, int64_t item) {
    return bits[item >> 3] >> (item & 7) & 1;
}

static bool is_missing(const qw_column_items *items, int64_t item) {
    return (items->missing && items->missing[item]) ||
           (items->valid && !bit_at(items->valid, item));
}

static double decimal_at(const qw_column_items *items, int64_t item) {
    const uint8_t *words = items->data + item * items->stride_bytes;
    int64_t word = items->stride_bytes / 4 - 1;
    double value = QW_LOAD_AS(int32_t, words + 4 * word);
    while (word--) value = value * 0x1p32 + QW_LOAD_AS(uint32_t, words + 4 * word);
    double power = 1;
    for (int32_t i = 0; i < QW_MAX(items->scale, -items->scale); i++) power *= 10;
    return items->scale < 0 ? value * power : value / power;
}

/* Whole seconds plus a fraction, so that every unit and a text give the same double. */
static double seconds_at(const qw_column_items *items, int64_t item) {
    const uint8_t *at = items->data + item * items->stride_bytes;
    const int64_t ticks = items->ticks;
    if (items->dtype != QW_TYPE_INT64 && items->dtype != QW_TYPE_INT32)
        return qw_load(at, items->dtype) / (double)ticks;
    const int64_t count = qw_load_index(at, items->dtype == QW_TYPE_INT64, 0);
    if (count == INT64_MIN) return QW_NAN;
    if (ticks < 0) return (double)count * (double)-ticks;
    const int64_t rest = count % ticks;
    const int64_t whole = count / ticks - (rest < 0);
    return (double)whole + (double)(rest < 0 ? rest + ticks : rest) / (double)ticks;
}

/* As pandas prints a time. The years count from March, in cycles of 400 that have 146,097 days. */
static qw_span spell_time(double seconds, qw_spelling *buffer) {
    if (!(seconds > -6e10 && seconds < 2.5e11)) return qw_level_of_number(seconds, buffer);
    const int64_t whole = (int64_t)floor(seconds) + 719468LL * QW_DAY_SECONDS;
    const int clock = (int)(whole % QW_DAY_SECONDS);
    const int days = (int)(whole / QW_DAY_SECONDS);
    const int in_cycle = days % 146097;
    const int years = (in_cycle - in_cycle / 1460 + in_cycle / 36524 - in_cycle / 146096) / 365;
    const int in_year = in_cycle - (365 * years + years / 4 - years / 100);
    const int months = (5 * in_year + 2) / 153;
    const int micros = (int)QW_MIN((seconds - floor(seconds)) * 1e6 + 0.5, 999999);
    const int size = snprintf(
        buffer->text, sizeof buffer->text, "%04d-%02d-%02d %02d:%02d:%02d.%06d",
        days / 146097 * 400 + years + (months >= 10), (months + 2) % 12 + 1,
        in_year - (153 * months + 2) / 5 + 1, clock / 3600, clock / 60 % 60, clock % 60, micros);
    return (qw_span){buffer->text, buffer->text + size - (micros ? 0 : strlen(".000000"))};
}

static double number_at(const qw_column_items *items, int64_t item) {
    if (items->is_time) return seconds_at(items, item);
    switch (items->kind) {
    case QW_ITEMS_NUMBERS: return qw_load(items->data + item * items->stride_bytes, items->dtype);
    case QW_ITEMS_BITS: return bit_at(items->data, item);
    case QW_ITEMS_DECIMALS: return decimal_at(items, item);
    default: return QW_NAN;
    }
}

/* Arrow gives no sizes to check against, so an item that is plainly broken reads as missing. */
static qw_span text_at(const qw_column_items *items, int64_t item) {
    const uint8_t *at = items->data + item * items->stride_bytes;
    const bool is_view = items->kind == QW_ITEMS_TEXT_VIEWS;
    const bool is_wide = items->stride_bytes == 8;
    const int64_t start = qw_load_index(at, is_wide, is_view ? 3 : 0);
    const int64_t size = is_view
                             ? qw_load_index(at, false, 0)
                             : (int64_t)((uint64_t)qw_load_index(at, is_wide, 1) - (uint64_t)start);
    if (size == 0) return qw_span_of("");
    if (is_view && size > 0 && size <= VIEW_INLINE_BYTES)
        return (qw_span){(const char *)at + 4, (const char *)at + 4 + size};
    const int64_t buffer = is_view ? qw_load_index(at, false, 2) : 0;
    if (size < 0 || start < 0 || buffer < 0 || buffer >= items->n_texts || !items->text[buffer])
        return QW_NO_LEVEL;
    const char *text = (const char *)items->text[buffer] + start;
    return (qw_span){text, text + size};
}

qw_span qw_items_spell(const qw_column_items *items, int64_t row, qw_spelling *buffer) {
    const int64_t item = items->offset + row;
    if (is_missing(items, item)) return QW_NO_LEVEL;
    if (qw_items_are_text(items)) return text_at(items, item);
    const double value = number_at(items, item);
    if (isnan(value)) return QW_NO_LEVEL;
    if (items->is_time) return spell_time(value, buffer);
    if (items->kind == QW_ITEMS_BITS) return qw_span_of(value != 0 ? "true" : "false");
    if (items->kind != QW_ITEMS_NUMBERS || qw_type_is_real(items->dtype) || fabs(value) < 0x1p53)
        return qw_level_of_number(value, buffer);
    const uint64_t bits = QW_LOAD_AS(uint64_t, items->data + item * items->stride_bytes);
    (void)snprintf(buffer->text, sizeof buffer->text, "%s%" PRIu64, value < 0 ? "-" : "",
                   value < 0 ? 0 - bits : bits);
    return qw_span_of(buffer->text);
}

qw_value qw_items_value(const qw_column_items *items, int64_t row, qw_spelling *buffer) {
    const int64_t item = items->offset + row;
    qw_value value = {QW_VALUE_MISSING, 0, QW_NO_LEVEL};
    if (is_missing(items, item)) return value;
    if (qw_items_are_text(items)) {
        value.text = text_at(items, item);
        if (value.text.at) value.kind = QW_VALUE_TEXT;
        return value;
    }
    value.number = number_at(items, item);
    if (isnan(value.number)) return value;
    if (items->is_time) {
        value.kind = QW_VALUE_TIME;
    } else if (items->is_boolean || items->kind == QW_ITEMS_BITS) {
        value.kind = QW_VALUE_BOOLEAN;
    } else if (qw_items_level_type(items) == QW_LEVEL_INTEGER) {
        value.kind = QW_VALUE_INTEGER;
        if (fabs(value.number) >= 0x1p53) value.text = qw_items_spell(items, row, buffer);
    } else {
        const bool is_narrow = items->kind == QW_ITEMS_NUMBERS && items->dtype == QW_TYPE_FLOAT32;
        value.kind = is_narrow ? QW_VALUE_FLOAT32 : QW_VALUE_REAL;
    }
    return value;
}

/* Inlined with each `dtype` as a constant, which takes the choice of type out of the loops. */
QW_SPECIALISED void read_as(int32_t dtype, const qw_column_items *items, qw_row_block rows,
                            double *out, int64_t stride) {
    const uint8_t *data = items->data;
    const int64_t step = items->stride_bytes;
    const int64_t first = items->offset + rows.first;
    if (rows.list) {
        for (int64_t i = 0; i < rows.count; i++)
            out[i * stride] = qw_load(data + (first + rows.list[i]) * step, dtype);
    } else {
        for (int64_t i = 0; i < rows.count; i++)
            out[i * stride] = qw_load(data + (first + i) * step, dtype);
    }
}

static void read_numbers(const qw_column_items *items, qw_row_block rows, double *out,
                         int64_t stride) {
    switch (items->dtype) {
    case QW_TYPE_FLOAT32: read_as(QW_TYPE_FLOAT32, items, rows, out, stride); break;
    case QW_TYPE_FLOAT64: read_as(QW_TYPE_FLOAT64, items, rows, out, stride); break;
    case QW_TYPE_INT32: read_as(QW_TYPE_INT32, items, rows, out, stride); break;
    case QW_TYPE_INT64: read_as(QW_TYPE_INT64, items, rows, out, stride); break;
    case QW_TYPE_INT8: read_as(QW_TYPE_INT8, items, rows, out, stride); break;
    case QW_TYPE_INT16: read_as(QW_TYPE_INT16, items, rows, out, stride); break;
    case QW_TYPE_UINT8: read_as(QW_TYPE_UINT8, items, rows, out, stride); break;
    default: read_as(items->dtype, items, rows, out, stride);
    }
}

void qw_items_read(const qw_column_items *items, qw_row_block rows, double *out, int64_t stride) {
    if (items->kind == QW_ITEMS_NUMBERS && !items->is_time) {
        read_numbers(items, rows, out, stride);
    } else {
        for (int64_t i = 0; i < rows.count; i++)
            out[i * stride] = number_at(items, items->offset + qw_block_row(rows, i));
    }
    if (!items->missing && !items->valid) return;
    for (int64_t i = 0; i < rows.count; i++)
        if (is_missing(items, items->offset + qw_block_row(rows, i))) out[i * stride] = QW_NAN;
}
