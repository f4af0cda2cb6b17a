/* The files that stand beside a data file: FILE.weight, FILE.query, FILE.init, FILE.position. */
#include <inttypes.h>

#include "base/log.h"
#include "base/memory.h"
#include "math/portable.h"
#include "reader/reader.h"

static qw_status refuse_missing(void *context, qw_reader_thread *worker, qw_chunk_rows *cursor) {
    qw_file_record record;
    qw_chunk_next(cursor, &record);
    return QW_FAIL_AT((const qw_reader *)context, record.line, -1, &worker->error,
                      "a value is missing");
}

/* Positions may be any words; only which of them are equal matters. */
static qw_status parse_rows(qw_reader *side, qw_parsed *batch, qw_error *err) {
    qw_schema *schema;
    QW_CHECK(qw_schema_create(side->n_columns, NULL, &schema, err));
    qw_status status = qw_reader_learn_levels(side, qw_all_rows(side), NULL, schema, err);
    if (status == QW_OK) status = qw_reader_parse(side, qw_all_rows(side), batch, err);
    qw_schema_free(schema);
    return status;
}

static qw_status parse_all(qw_reader *side, qw_field field, qw_parsed *batch, qw_error *err) {
    if (side->dialect.is_libsvm || (side->n_filled_fields > 1 && field != QW_FIELD_INIT_SCORE)) {
        return QW_FAIL_AT(side, side->first_line, -1, err, "each line should hold one value");
    }
    side->n_columns = side->n_filled_fields;
    for (int32_t i = 0; i < side->n_fields; i++) {
        side->fields[i].column = i;
        side->fields[i].role = i < side->n_columns ? QW_ROLE_NUMBER : QW_ROLE_EMPTY;
        side->fields[i].may_be_text = side->fields[i].is_categorical = field == QW_FIELD_POSITION;
    }
    QW_CHECK(qw_reader_find_column_types(side, err));
    QW_CHECK(parse_rows(side, batch, err));
    for (int64_t i = 0; i < batch->n_rows * side->n_columns; i++) {
        const qw_selection row = {i / side->n_columns, i / side->n_columns + 1, NULL};
        if (isnan(batch->values[i])) return qw_reader_visit(side, row, refuse_missing, side, err);
    }
    return QW_OK;
}

static qw_status check_rows(const qw_reader *side, const qw_reader *data, qw_field field,
                            const double *values, qw_error *err) {
    if (field != QW_FIELD_GROUP) {
        if (side->n_rows == data->n_rows) return QW_OK;
        return QW_FAIL(err, QW_ERROR_FORMAT, "%s has %" PRId64 " rows, but %s has %" PRId64,
                       side->path, side->n_rows, data->path, data->n_rows);
    }
    double total = 0;
    for (int64_t i = 0; i < side->n_rows; i++) {
        total += values[i];
        if (values[i] >= 0 && values[i] == rint(values[i])) continue;
        return QW_FAIL(err, QW_ERROR_FORMAT, "%s: the size of query %" PRId64 " is not a count",
                       side->path, i + 1);
    }
    if (total == (double)data->n_rows) return QW_OK;
    return QW_FAIL(err, QW_ERROR_FORMAT,
                   "Sum of query counts in %s is %s, but %s has %" PRId64 " rows", side->path,
                   qw_spell(total).text, data->path, data->n_rows);
}

static qw_status read_values(const char *path, const qw_reader *data, qw_field field,
                             qw_side_file *out, qw_error *err) {
    qw_status status = QW_OK;
    qw_params *params = NULL;
    qw_reader side = {0};
    qw_parsed batch = {0};
    /* A word on the first line is a heading, unless the values may be words. */
    QW_TRY(qw_params_parse_quietly("verbosity=-1", &params, err));
    params->header = field == QW_FIELD_POSITION ? QW_TOGGLE_OFF : QW_TOGGLE_AUTO;
    params->num_threads = data->params->num_threads;
    params->decimal_mark = data->params->decimal_mark;
    const qw_reader_options options = {.params = params,
                                       .has_one_field = field != QW_FIELD_INIT_SCORE};
    QW_TRY(qw_reader_open(&side, path, &options, err));
    QW_TRY(parse_all(&side, field, &batch, err));
    QW_TRY(check_rows(&side, data, field, batch.values, err));
    *out = (qw_side_file){batch.values, side.n_rows, side.n_columns};
    batch.values = NULL;
done:
    qw_parsed_free(&batch);
    qw_reader_close(&side);
    qw_params_free(params);
    return status;
}

/* Beside rows.csv.gz may stand rows.csv.gz.weight, rows.csv.weight or rows.csv.weight.gz. */
static bool find_side_file(const char *data, const char *suffix, qw_text *path) {
    const size_t size = strlen(data);
    const bool is_packed = size > 3 && strcmp(data + size - 3, ".gz") == 0;
    for (int i = 0; i < (is_packed ? 3 : 1); i++) {
        path->size_bytes = 0;
        qw_text_append(path, data, i == 0 ? size : size - 3);
        qw_text_format(path, ".%s%s", suffix, i == 2 ? ".gz" : "");
        if (!path->failed && qw_file_exists(path->data)) return true;
    }
    return false;
}

qw_status qw_side_file_read(const qw_reader *data, qw_field field, qw_side_file *out,
                            qw_error *err) {
    static const char *const suffixes[] = {[QW_FIELD_WEIGHT] = "weight",
                                           [QW_FIELD_INIT_SCORE] = "init",
                                           [QW_FIELD_GROUP] = "query",
                                           [QW_FIELD_POSITION] = "position"};
    const int32_t verbosity = data->params->verbosity;
    const bool has_column = (field == QW_FIELD_WEIGHT && data->has_weights) ||
                            (field == QW_FIELD_GROUP && data->has_groups);
    qw_text path = {0};
    const bool is_there = find_side_file(data->path, suffixes[field], &path);
    qw_status status = qw_text_check(&path, err);
    if (status == QW_OK && is_there) {
        if (has_column) {
            qw_log(verbosity, QW_LOG_WARNING, "%s is not used, since %s has a column for that",
                   path.data, data->path);
        } else {
            qw_log(verbosity, QW_LOG_INFO, "Reading %s", path.data);
            status = read_values(path.data, data, field, out, err);
        }
    }
    qw_text_free(&path);
    return status;
}
