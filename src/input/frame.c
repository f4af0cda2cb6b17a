#include "input/frame.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/tasks.h"
#include "input/arrow.h"

enum { BLOCK_ROWS = 1024, FLOAT32_INTEGERS = 1 << 24 };

static qw_status describe_column(const qw_column *column, int64_t n_rows, qw_frame_column *out,
                                 qw_error *err) {
    if ((unsigned)column->dtype >= QW_N_TYPES)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Unknown element type %d", (int)column->dtype);
    if (n_rows && !column->data) return QW_FAIL(err, QW_ERROR_ARGUMENT, "Its data is NULL");
    out->items = (qw_column_items){.dtype = (int32_t)column->dtype,
                                   .length = n_rows,
                                   .stride_bytes = column->stride_bytes,
                                   .data = column->data,
                                   .missing = column->missing};
    if (!column->levels) return QW_OK;
    QW_CHECK(qw_levels_check(column->levels, err));
    out->has_codes = true;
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
    return describe_column(&table->columns[column], table->n_rows, out, err);
}

qw_span qw_frame_level(const qw_frame_column *column, int64_t code, qw_spelling *buffer) {
    return column->levels ? qw_levels_spell(column->levels, code, buffer)
                          : qw_items_spell(&column->dictionary, code, buffer);
}

void qw_frame_blame(const qw_table *table, const qw_schema *schema, int32_t column, qw_error *err) {
    const char *name = table->kind == QW_TABLE_ARROW ? table->schema->children[column]->name : NULL;
    if (!name && schema && schema->has_names && column < schema->n_columns)
        name = schema->names[column];
    if (name)
        qw_error_prefix(err, "Column %d (%.100s)", column, name);
    else
        qw_error_prefix(err, "Column %d", column);
}

/* ---- Opening -------------------------------------------------------------------------------- */

typedef struct opening {
    qw_source *source;
    const qw_table *table;
    const qw_schema *schema;
    bool schema_has_levels;
} opening;

static qw_status check_codes(const qw_frame_column *column, qw_error *err) {
    double codes[BLOCK_ROWS];
    for (int64_t first = 0; first < column->items.length; first += BLOCK_ROWS) {
        const int32_t count = (int32_t)QW_MIN(BLOCK_ROWS, column->items.length - first);
        qw_items_read(&column->items, (qw_row_block){first, count, NULL}, codes, 1);
        for (int32_t i = 0; i < count; i++)
            if (codes[i] >= (double)column->n_codes)
                return QW_FAIL(err, QW_ERROR_ARGUMENT,
                               "Row %" PRId64 " has the code %s, but there are %" PRId64 " levels",
                               first + i, qw_spell(codes[i]).text, column->n_codes);
    }
    return QW_OK;
}

static double position_of(const qw_level_set *set, qw_span level) {
    const int32_t position = qw_level_set_match(set, level);
    return position < 0 ? QW_NAN : position;
}

/* What a level is worth in a column that has no levels: its own code if nothing else is known of
 * the columns, and otherwise the number that it is. */
static double plain_value(qw_span level, int64_t code, bool is_code) {
    double value = QW_NAN;
    if (!level.at || is_code) return level.at ? (double)code : value;
    if (qw_span_double(level, &value)) return value;
    return *level.at == 't';
}

static qw_status recode(const opening *job, qw_frame_column *column, const qw_level_set *set,
                        qw_error *err) {
    if (!set && job->schema_has_levels && column->n_codes && column->level_type == QW_LEVEL_TEXT)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "It holds categories, but held numbers in the training data (train and "
                       "valid dataset categorical_feature do not match)");
    QW_CHECK(check_codes(column, err));
    QW_CHECK(QW_MALLOC(&column->recoded, column->n_codes, err));
    for (int64_t code = 0; code < column->n_codes; code++) {
        qw_spelling buffer;
        const qw_span level = qw_frame_level(column, code, &buffer);
        column->recoded[code] =
            set ? position_of(set, level) : plain_value(level, code, !job->schema_has_levels);
    }
    return QW_OK;
}

static qw_status match_column(const opening *job, int32_t index, qw_error *err) {
    qw_frame_column *column = &job->source->columns[index];
    QW_CHECK(qw_frame_describe(job->table, index, column, err));
    const bool is_known = job->schema && index < job->schema->n_columns;
    const qw_level_set *set = is_known ? job->schema->levels[index] : NULL;
    if (column->has_codes) return recode(job, column, set, err);
    const bool is_text = qw_items_are_text(&column->items);
    if (is_text && !set && column->items.length)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "It holds strings, but had no levels in the training data");
    if (set && (is_text || set->view.type != QW_LEVEL_TEXT)) column->match = set;
    return QW_OK;
}

static qw_status open_column(void *context, int64_t task, int32_t thread, qw_error *err) {
    (void)thread;
    const opening *job = context;
    const qw_status status = match_column(job, (int32_t)task, err);
    if (status != QW_OK) qw_frame_blame(job->table, job->schema, (int32_t)task, err);
    return status;
}

static bool is_narrow(const qw_frame_column *column) {
    if (column->match) return column->match->view.count <= FLOAT32_INTEGERS;
    for (int64_t code = 0; code < column->n_codes; code++)
        if (!qw_fits_float(column->recoded[code])) return false;
    if (column->has_codes) return true;
    if (column->items.kind == QW_ITEMS_NUMBERS) return qw_type_is_narrow(column->items.dtype);
    return column->items.kind != QW_ITEMS_DECIMALS;
}

qw_status qw_frame_open(qw_source *source, const qw_table *table, const qw_schema *schema,
                        qw_pool *pool, qw_error *err) {
    QW_CHECK(QW_CALLOC(&source->columns, table->n_columns, err));
    opening job = {source, table, schema, schema && qw_schema_has_levels(schema)};
    if (table->n_rows < BLOCK_ROWS) pool = NULL;
    QW_CHECK(qw_tasks_run(pool, (qw_tasks){table->n_columns, open_column, &job, NULL}, err));
    source->is_narrow = true;
    for (int32_t i = 0; i < table->n_columns; i++)
        source->is_narrow &= is_narrow(&source->columns[i]);
    return QW_OK;
}

void qw_frame_close(qw_source *source) {
    for (int32_t i = 0; source->columns && i < source->n_columns; i++)
        qw_free(source->columns[i].recoded);
    qw_free(source->columns);
}

/* ---- Reading -------------------------------------------------------------------------------- */

void qw_frame_read(const qw_frame_column *column, qw_row_block rows, double *out, int64_t stride) {
    if (column->match) {
        for (int64_t i = 0; i < rows.count; i++) {
            qw_spelling buffer;
            const qw_span level = qw_items_spell(&column->items, qw_block_row(rows, i), &buffer);
            out[i * stride] = position_of(column->match, level);
        }
        return;
    }
    qw_items_read(&column->items, rows, out, stride);
    if (!column->recoded) return;
    for (int64_t i = 0; i < rows.count; i++) {
        const double code = out[i * stride];
        out[i * stride] = code >= 0 ? column->recoded[(int64_t)code] : QW_NAN;
    }
}
