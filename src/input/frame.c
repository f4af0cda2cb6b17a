#include "input/frame.h"

#include "input/arrow.h"

static qw_status describe_column(const qw_column *column, int64_t n_rows, qw_frame_column *out,
                                 qw_error *err) {
    if ((unsigned)column->dtype >= QW_N_TYPES)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Unknown element type %d", (int)column->dtype);
    if ((unsigned)column->kind > QW_COLUMN_DURATION || column->ticks_per_second < 0)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Unknown kind of column, or unit of time");
    if (n_rows && !column->data) return QW_FAIL(err, QW_ERROR_ARGUMENT, "Its data is NULL");
    out->items = (qw_column_items){.dtype = (int32_t)column->dtype,
                                   .length = n_rows,
                                   .stride_bytes = column->stride_bytes,
                                   .data = column->data,
                                   .missing = column->missing};
    if (!column->levels) {
        out->items.is_boolean = column->kind == QW_COLUMN_BOOLEAN;
        out->items.is_duration = column->kind == QW_COLUMN_DURATION;
        out->items.is_time = column->kind == QW_COLUMN_TIME || out->items.is_duration;
        out->items.ticks = QW_MAX(column->ticks_per_second, 1);
        out->level_type = qw_items_level_type(&out->items);
        out->is_of_matrix = column->kind == QW_COLUMN_CODES;
        return QW_OK;
    }
    QW_CHECK(qw_levels_check(column->levels, err));
    out->has_codes = true;
    out->is_text = column->kind == QW_COLUMN_TEXT;
    out->is_ordered = column->levels->ordered;
    out->level_type = column->levels->type;
    out->n_codes = column->levels->count;
    out->levels = column->levels;
    return QW_OK;
}

qw_status qw_frame_describe(const qw_table *table, int32_t column, qw_frame_column *out,
                            qw_error *err) {
    *out = (qw_frame_column){0};
    if (table->kind == QW_TABLE_ARROW) return qw_arrow_column(table, column, out, err);
    if (table->kind == QW_TABLE_COLUMNS)
        return describe_column(&table->columns[column], table->n_rows, out, err);
    const char *values = table->n_rows ? table->values : NULL;
    const qw_column line = {.data = values ? values + column * table->column_stride_bytes : NULL,
                            .dtype = table->dtype,
                            .stride_bytes = table->row_stride_bytes,
                            .kind = QW_COLUMN_CODES};
    return describe_column(&line, table->n_rows, out, err);
}

bool qw_frame_has_levels(const qw_table *table, int32_t column) {
    qw_frame_column described;
    if (table->kind == QW_TABLE_COLUMNS) return table->columns[column].levels != NULL;
    return table->kind == QW_TABLE_ARROW &&
           qw_frame_describe(table, column, &described, NULL) == QW_OK &&
           (described.has_codes || described.is_text);
}

qw_span qw_frame_level(const qw_frame_column *column, int64_t item, qw_spelling *buffer) {
    if (column->levels) return qw_levels_spell(column->levels, item, buffer);
    return qw_items_spell(column->has_codes ? &column->dictionary : &column->items, item, buffer);
}

qw_value qw_frame_value(const qw_frame_column *column, int64_t item, qw_spelling *buffer) {
    if (column->levels) return qw_levels_value(column->levels, item);
    return qw_items_value(column->has_codes ? &column->dictionary : &column->items, item, buffer);
}
