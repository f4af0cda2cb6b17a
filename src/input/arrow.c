#include "input/arrow.h"

#include <inttypes.h>

enum { MAX_DECIMAL_SCALE = 300 };

/* Keeps byte offsets, at up to 32 bytes an item, from overflowing. */
#define MAX_ITEMS (INT64_MAX / 256)

static bool is_sane(const struct ArrowArray *array) {
    return array->length >= 0 && array->offset >= 0 && array->length <= MAX_ITEMS &&
           array->offset <= MAX_ITEMS && array->n_buffers >= 0 &&
           (array->n_buffers == 0 || array->buffers);
}

qw_status qw_arrow_check(const qw_table *table, qw_error *err) {
    const struct ArrowSchema *schema = table->schema;
    const struct ArrowArray *batch = table->batch;
    if (!schema || !batch)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "An Arrow table needs a schema and a batch");
    if (!schema->format || strcmp(schema->format, "+s") != 0 || !is_sane(batch))
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "The Arrow data is not a record batch");
    if (schema->n_children != table->n_columns || batch->n_children != table->n_columns ||
        batch->length != table->n_rows)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "The Arrow batch is %" PRId64 " x %" PRId64 " and its schema has %" PRId64
                       " columns, but the table is said to be %" PRId64 " x %d",
                       batch->length, batch->n_children, schema->n_children, table->n_rows,
                       table->n_columns);
    if (batch->null_count > 0)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "The Arrow batch has rows that are null as a whole");
    for (int32_t i = 0; i < table->n_columns; i++)
        if (!schema->children || !batch->children || !schema->children[i] || !batch->children[i])
            return QW_FAIL(err, QW_ERROR_ARGUMENT, "The Arrow batch lacks column %d", i);
    return QW_OK;
}

/* What follows "d:": precision, scale and perhaps the width in bits. */
static bool parse_decimal(const char *text, qw_column_items *out) {
    const char *end = text + strlen(text);
    int64_t precision = 0;
    int64_t scale = 0;
    int64_t n_bits = 128;
    text = qw_scan_int64(text, end, &precision);
    text = text && *text == ',' ? qw_scan_int64(text + 1, end, &scale) : NULL;
    if (text && *text == ',') text = qw_scan_int64(text + 1, end, &n_bits);
    *out = (qw_column_items){
        .kind = QW_ITEMS_DECIMALS, .scale = (int32_t)scale, .stride_bytes = n_bits / 8};
    return text == end && scale >= -MAX_DECIMAL_SCALE && scale <= MAX_DECIMAL_SCALE &&
           n_bits >= 32 && n_bits <= 256 && n_bits % 32 == 0;
}

/* What follows "t": a date, a time of day, a timestamp or a duration, and then its unit. */
static bool parse_time(const char *text, qw_column_items *out) {
    static const char units[] = "smunD";
    static const int64_t ticks[] = {1, 1000, 1000000, 1000000000, -QW_DAY_SECONDS};
    const char *unit = *text && strchr("dtsD", *text) && text[1] ? strchr(units, text[1]) : NULL;
    if (!unit) return false;
    const bool is_short = *unit == 'D' || (*text == 't' && unit < units + 2);
    *out = (qw_column_items){.dtype = is_short ? QW_TYPE_INT32 : QW_TYPE_INT64,
                             .stride_bytes = is_short ? 4 : 8,
                             .is_time = true,
                             .is_duration = *text == 't' || *text == 'D',
                             .ticks = ticks[unit - units]};
    return true;
}

static bool parse_format(const char *format, qw_column_items *out) {
    static const char number_formats[QW_N_TYPES + 1] = "fgilcsCSILe"; /* in the order of qw_dtype */
    if (strncmp(format, "d:", 2) == 0) return parse_decimal(format + 2, out);
    if (*format == 't') return parse_time(format + 1, out);
    *out = (qw_column_items){.kind = QW_ITEMS_TEXT_VIEWS, .stride_bytes = 16};
    if (strcmp(format, "vu") == 0) return true;
    if (strlen(format) != 1) return false;
    const char *number = strchr(number_formats, *format);
    if (number) {
        const int32_t dtype = (int32_t)(number - number_formats);
        *out = (qw_column_items){.dtype = dtype, .stride_bytes = qw_type_size(dtype)};
        return true;
    }
    switch (*format) {
    case 'b': *out = (qw_column_items){.kind = QW_ITEMS_BITS}; return true;
    case 'n': *out = (qw_column_items){.kind = QW_ITEMS_NULLS}; return true;
    case 'u': *out = (qw_column_items){.kind = QW_ITEMS_TEXT, .stride_bytes = 4}; return true;
    case 'U': *out = (qw_column_items){.kind = QW_ITEMS_TEXT, .stride_bytes = 8}; return true;
    default: return false;
    }
}

static const char *describe_format(const char *format) {
    switch (*format) {
    case 't': return "calendar intervals";
    case '+': return "nested values";
    case 'z':
    case 'Z':
    case 'v':
    case 'w': return "binary values";
    default: return "values of an unknown type";
    }
}

static qw_status describe(const struct ArrowSchema *schema, const struct ArrowArray *array,
                          qw_column_items *out, qw_error *err) {
    const char *format = schema->format ? schema->format : "";
    if (!parse_format(format, out))
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "It holds %s (Arrow format \"%.40s\"); convert it to numbers, booleans, "
                       "strings or categories",
                       describe_format(format), format);
    const int64_t n_buffers = out->kind == QW_ITEMS_NULLS ? 0 : 2 + qw_items_are_text(out);
    if (!is_sane(array) || array->n_buffers < n_buffers ||
        (n_buffers && array->length && !array->buffers[1]))
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Its Arrow array is malformed");
    out->length = array->length;
    out->offset = array->offset;
    if (n_buffers == 0) return QW_OK;
    out->valid = array->null_count ? array->buffers[0] : NULL;
    out->data = array->buffers[1];
    out->text = array->buffers + 2;
    /* The last buffer of views holds the sizes of the others. */
    out->n_texts = array->n_buffers - 2 - (out->kind == QW_ITEMS_TEXT_VIEWS);
    return QW_OK;
}

qw_status qw_arrow_column(const qw_table *table, int32_t column, qw_frame_column *out,
                          qw_error *err) {
    const struct ArrowSchema *schema = table->schema->children[column];
    const struct ArrowArray *array = table->batch->children[column];
    QW_CHECK(describe(schema, array, &out->items, err));
    if (array->length < table->batch->offset + table->n_rows)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Its Arrow array is shorter than the batch");
    out->items.offset += table->batch->offset;
    out->items.length = table->n_rows;
    out->level_type = qw_items_level_type(&out->items);
    out->is_text = qw_items_are_text(&out->items);
    if (!schema->dictionary) return QW_OK;
    if (!array->dictionary || schema->dictionary->dictionary ||
        qw_items_level_type(&out->items) != QW_LEVEL_INTEGER)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Its Arrow dictionary is malformed");
    QW_CHECK(describe(schema->dictionary, array->dictionary, &out->dictionary, err));
    out->has_codes = true;
    out->n_codes = out->dictionary.length;
    out->level_type = qw_items_level_type(&out->dictionary);
    out->is_ordered = schema->flags & ARROW_FLAG_DICTIONARY_ORDERED;
    return QW_OK;
}
