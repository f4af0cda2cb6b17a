/* From the text of rows to numbers. */
#include <inttypes.h>

#include "base/memory.h"
#include "base/number.h"
#include "dataset/classes.h"
#include "math/random.h"
#include "reader/reader.h"

enum { MAX_BATCH_VALUES = 1 << 23 };

typedef struct parse_job {
    const qw_reader *reader;
    qw_parsed *batch;
    int64_t row_offset; /* from a place in the selection to one in the batch */

    /* LibSVM: each chunk writes its entries from a start of its own, and the gaps close later. */
    const qw_chunk *first_chunk;
    int64_t *entry_starts;
    int64_t *row_ends; /* for each row of this call, as its offset holds its start */
    int64_t first;     /* of the selection */
} parse_job;

/* The row in hand. */
typedef struct row {
    const qw_reader *reader;
    qw_reader_thread *worker;
    qw_file_record record;
    double *labels; /* one every `stride` */
    int64_t stride;
    double weight;
    uint64_t group;
} row;

#define REFUSE(row, field, ...) \
    QW_FAIL_AT((row)->reader, (row)->record.line, field, &(row)->worker->error, __VA_ARGS__)

static qw_status refuse_width(const row *in) {
    const qw_reader *reader = in->reader;
    const int64_t count = qw_splitter_count(qw_splitter_open(reader->dialect, in->record.text));
    const bool too_many = count > reader->n_filled_fields;
    return REFUSE(in, -1, "%" PRId64 " field%s, but the table has %d%s: \"%.*s\"", count,
                  count == 1 ? "" : "s", reader->n_filled_fields,
                  too_many ? " (a value that holds the delimiter needs quotes)" : "",
                  QW_SPAN(in->record.text));
}

static qw_status refuse_number(const row *in, int32_t index, qw_span text) {
    const qw_reader *reader = in->reader;
    const qw_file_field *field = &reader->fields[index];
    if (qw_splitter_count(qw_splitter_open(reader->dialect, in->record.text)) <
        reader->n_filled_fields) {
        return refuse_width(in);
    }
    const qw_meaning meaning = qw_text_meaning(text);
    const char *remedy = "";
    if (meaning == QW_MEANS_WORD || (meaning == QW_MEANS_TIME && !field->notation.is_time)) {
        if (field->role == QW_ROLE_LABEL && reader->n_labels > 1) {
            remedy = ". Labels of several columns are numbers, or yes and no";
        } else if (field->role == QW_ROLE_LABEL) {
            remedy =
                reader->known
                    ? ", as the labels of training were. label_column says which column has them"
                    : ", as most labels are. Correct it, or say with label_column which column has "
                      "them";
        } else if (field->may_be_text) {
            remedy = ", as the column's other values are. Correct it, or name the column in "
                     "categorical_feature or ignore_column";
        }
    } else if (!field->notation.mark && !field->notation.is_time) {
        remedy = ". Say which with decimal_mark=point or decimal_mark=comma";
    }
    return REFUSE(in, index, "\"%.*s\" %s%s", QW_SPAN(text),
                  qw_text_objection(text, &field->notation), remedy);
}

static qw_status read_number(const row *in, int32_t index, qw_span text, double *out) {
    const qw_file_field *field = &in->reader->fields[index];
    *out = (double)NAN;
    if (text.at == text.end) return QW_OK;
    if (field->plain_mark && qw_text_number(text, field->plain_mark, out)) return QW_OK;
    *out = (double)NAN;
    if (qw_text_is_missing_number(text) || qw_text_value(text, &field->notation, out)) return QW_OK;
    if (field->plain_mark && !field->may_be_text && qw_text_boolean(text, out)) return QW_OK;
    *out = (double)NAN;
    if (qw_text_meaning(text) != QW_MEANS_FAULT) return refuse_number(in, index, text);
    qw_sighting_note(&in->worker->notes[QW_NOTE_FAULT], in->record.line, index, text);
    return QW_OK;
}

static qw_status read_level(const row *in, int32_t index, qw_field_text raw, double *out) {
    const int32_t level = qw_field_level(&in->reader->fields[index], raw, &in->worker->scratch);
    *out = level >= 0 ? (double)level : (double)NAN;
    if (level >= 0) return QW_OK;
    if (level == QW_AMBIGUOUS_LEVEL && in->reader->known)
        return REFUSE(in, index, "\"%.*s\" could be more than one level. Spell it as training did",
                      QW_SPAN(raw.text));
    const qw_meaning kind = qw_text_meaning(raw.text);
    if (kind == QW_MEANS_FAULT || (kind != QW_MEANS_MISSING && in->reader->notes_unseen)) {
        const qw_note note = kind == QW_MEANS_FAULT ? QW_NOTE_FAULT : QW_NOTE_UNSEEN;
        qw_sighting_note(&in->worker->notes[note], in->record.line, index, raw.text);
    }
    return QW_OK;
}

/* 7 and 7.0 are one query. */
static uint64_t group_key(qw_span text) {
    int64_t integer;
    double number;
    uint64_t key = 0;
    if (qw_span_int64(text, &integer)) return (uint64_t)integer;
    if (qw_span_double(text, &number) && number == rint(number) && fabs(number) < 0x1p53) {
        return (uint64_t)(int64_t)number;
    }
    for (; text.at < text.end; text.at++) key = qw_random_bits(key, (uint8_t)*text.at);
    return key;
}

static qw_status check_given(const row *in, int32_t index, double value, const char *what) {
    if (fabs(value) <= 0x1.fffffep127) return QW_OK;
    return REFUSE(in, index, "the %s is %s", what, isnan(value) ? "missing" : "too large");
}

static qw_status take_class(row *in, int32_t index, int32_t number, qw_span text) {
    const qw_levels *classes = &in->reader->classes->view;
    *in->labels = number;
    if (number >= 0) return QW_OK;
    if (qw_text_is_missing_number(text)) return REFUSE(in, index, "the label is missing");
    return REFUSE(in, index, "the label %.*s is none of the %d classes of training, such as %.60s",
                  QW_SPAN(text), classes->count, classes->values[0]);
}

static qw_status read_class(row *in, int32_t index, qw_field_text raw) {
    const qw_reader *reader = in->reader;
    int32_t number = qw_field_level(&reader->fields[index], raw, &in->worker->scratch);
    double value = 0;
    if (number < 0 && qw_span_double(raw.text, &value))
        number = qw_class_of_number(reader->classes, value, reader->known);
    else if (number < 0 && qw_text_boolean(raw.text, &value))
        number = qw_class_of_number(reader->classes, value, false);
    return take_class(in, index, number, raw.text);
}

static qw_status check_time_or_event(const row *in, int32_t index, double value, qw_span text) {
    const bool is_time = in->reader->fields[index].label == 0;
    QW_CHECK(check_given(in, index, value, is_time ? "time" : "event"));
    if (is_time ? value >= 0 : value == 0 || value == 1) return QW_OK;
    return REFUSE(in, index,
                  "the %s is %.*s, but survival_cox takes a time from 0 up, and then 1 or yes for "
                  "an event and 0 or no for a censored row",
                  is_time ? "time" : "event", QW_SPAN(text));
}

/* Among several, a label may be unknown or an open bound, which is for the objective to judge. */
static qw_status read_label(row *in, int32_t index, qw_field_text raw) {
    const qw_file_field *field = &in->reader->fields[index];
    double *label = &in->labels[field->label * in->stride];
    if (field->levels) return read_class(in, index, raw);
    QW_CHECK(read_number(in, index, raw.text, label));
    if (in->reader->has_events) return check_time_or_event(in, index, *label, raw.text);
    if (in->reader->n_labels > 1 && !isfinite(*label)) return QW_OK;
    return check_given(in, index, *label, "label");
}

/* Whether a line has the table's fields and, where the table has numbers, numbers. */
static bool looks_like_row(const qw_reader *reader, qw_span line, bool *has_numbers) {
    int32_t count = 0;
    for (bool has_more = true; has_more && count < reader->n_fields; count++) {
        has_more = memchr(line.at, reader->dialect.delimiter, qw_span_size(line)) != NULL;
        const qw_span text = qw_trim_blanks(qw_span_cut(&line, reader->dialect.delimiter));
        const qw_role role = reader->fields[count].role;
        if (role != QW_ROLE_NUMBER && (role != QW_ROLE_LABEL || reader->classes)) continue;
        const qw_meaning meaning = qw_text_meaning(text);
        if (meaning == QW_MEANS_WORD) return false;
        *has_numbers |= qw_means_value(meaning);
    }
    return line.at == line.end && count >= reader->n_filled_fields;
}

/* Two stray quotes make one field of all the rows between them. */
static qw_status check_line_ends(const row *in, int32_t index, qw_span text) {
    if (!memchr(text.at, '\n', qw_span_size(text)) && !memchr(text.at, '\r', qw_span_size(text)))
        return QW_OK;
    qw_records lines = qw_records_open((qw_dialect){.is_libsvm = true}, in->record.text, 0);
    int64_t n_rows = 0;
    bool has_numbers = false;
    for (qw_file_record line; qw_records_next(&lines, &line);) {
        bool is_numeric = false;
        if (!looks_like_row(in->reader, line.text, &is_numeric)) continue;
        has_numbers |= is_numeric && line.line > 0;
        n_rows++;
    }
    const bool is_plain_to_see = has_numbers || (lines.line > 4 && in->reader->n_fields > 1);
    if (!is_plain_to_see || n_rows * 4 < lines.line * 3) return QW_OK;
    return REFUSE(in, index,
                  "a quote opens here and closes on line %" PRId64
                  ", but the lines between look like rows. "
                  "Write a quote in a value as \"\", and put quotes around the value",
                  in->record.line + lines.line - 1);
}

static qw_status read_field_text(row *in, int32_t index, qw_field_text raw, double *values) {
    const qw_file_field *field = &in->reader->fields[index];
    if (raw.is_damaged) {
        return REFUSE(in, index,
                      "%.*s goes on after its closing quote. Inside quotes, write \" as \"\"",
                      QW_SPAN(raw.text));
    }
    if (raw.is_quoted) QW_CHECK(check_line_ends(in, index, raw.padded));
    switch (field->role) {
    case QW_ROLE_SKIP: break;
    case QW_ROLE_EMPTY: return raw.text.at == raw.text.end ? QW_OK : refuse_width(in);
    case QW_ROLE_NUMBER: return read_number(in, index, raw.text, &values[field->column]);
    case QW_ROLE_TEXT: return read_level(in, index, raw, &values[field->column]);
    case QW_ROLE_LABEL: return read_label(in, index, raw);
    case QW_ROLE_WEIGHT:
        QW_CHECK(read_number(in, index, raw.text, &in->weight));
        return check_given(in, index, in->weight, "weight");
    case QW_ROLE_GROUP:
        in->group = group_key(raw.text);
        return raw.text.at < raw.text.end ? QW_OK : REFUSE(in, index, "the query id is missing");
    }
    return QW_OK;
}

/* The usual field: a plain number with the delimiter right after it. */
static inline bool read_plain(qw_splitter *splitter, char mark, double *out) {
    if (!mark || mark == splitter->delimiter) return false;
    const char *end = splitter->rest.end;
    const char *stop = qw_scan_decimal(splitter->rest.at, end, mark, out);
    if (!stop || (stop < end && *stop != splitter->delimiter)) return false;
    splitter->is_done = stop == end;
    splitter->rest.at = stop + (stop < end);
    return true;
}

static qw_status read_fields(row *in, double *values) {
    const qw_reader *reader = in->reader;
    qw_splitter splitter = qw_splitter_open(reader->dialect, in->record.text);
    qw_field_text raw;
    int32_t i = 0;
    for (; i < reader->n_fields && !splitter.is_done; i++) {
        const qw_file_field *field = &reader->fields[i];
        if (field->role == QW_ROLE_NUMBER &&
            read_plain(&splitter, field->plain_mark, &values[field->column])) {
            continue;
        }
        qw_splitter_next(&splitter, &raw);
        QW_CHECK(read_field_text(in, i, raw, values));
    }
    while (qw_splitter_next(&splitter, &raw)) {
        if (raw.text.at < raw.text.end) return refuse_width(in);
    }
    return i < reader->n_filled_fields ? refuse_width(in) : QW_OK;
}

/* ---- LibSVM --------------------------------------------------------------------------------- */

static qw_span cut_token(qw_span *text) {
    while (text->at < text->end && qw_is_space(*text->at)) text->at++;
    qw_span token = {text->at, text->at};
    while (token.end < text->end && !qw_is_space(*token.end)) token.end++;
    text->at = token.end;
    return token;
}

static bool read_entry(qw_span *text, int64_t *index, double *value) {
    const char *colon = qw_scan_int64(text->at, text->end, index);
    if (!colon || colon == text->end || *colon != ':' || *index < 0 || *index >= INT32_MAX) {
        return false;
    }
    const char *stop = qw_scan_double(colon + 1, text->end, value);
    if (!stop || (stop < text->end && !qw_is_space(*stop))) {
        qw_span rest = *text;
        stop = cut_token(&rest).end;
        *value = (double)NAN;
        if (stop == colon + 1 || !qw_text_is_missing_number((qw_span){colon + 1, stop}))
            return false;
    }
    text->at = stop;
    return true;
}

static qw_status read_libsvm_start(row *in, qw_span *text) {
    qw_span rest = *text;
    qw_span token = cut_token(&rest);
    if (qw_span_double(token, in->labels)) {
        if (in->reader->label_field >= 0) QW_CHECK(check_given(in, 0, *in->labels, "label"));
        if (in->reader->classes)
            QW_CHECK(take_class(in, 0, qw_class_of_number(in->reader->classes, *in->labels, true),
                                token));
        *text = rest;
        token = cut_token(&rest);
    } else if (in->reader->label_field >= 0) {
        return REFUSE(in, 0, "\"%.*s\" should be the label, a number", QW_SPAN(token));
    }
    const bool has_query = qw_span_skip(&token, "qid:");
    if (has_query != in->reader->has_query_ids) {
        return REFUSE(in, -1, "this row has %s qid, unlike the first", has_query ? "a" : "no");
    }
    if (has_query) {
        in->group = group_key(token);
        *text = rest;
    }
    return QW_OK;
}

/* Writes entries from `*next`, which it moves on, but never up to `limit`. */
static qw_status read_entries(row *in, const qw_parsed *batch, int64_t *next, int64_t limit) {
    const qw_reader *reader = in->reader;
    qw_span line = in->record.text;
    qw_span text = qw_trim_blanks(qw_span_cut(&line, '#'));
    QW_CHECK(read_libsvm_start(in, &text));
    for (text = qw_span_trim(text); text.at < text.end; text = qw_span_trim(text)) {
        int64_t index;
        double value;
        if (!read_entry(&text, &index, &value) || *next == limit) {
            const qw_span token = cut_token(&text);
            return REFUSE(in, -1,
                          "\"%.*s\" should be index:value, with an index from 0 to 2^31 - 2",
                          QW_SPAN(token));
        }
        if (index == reader->weight_index) {
            in->weight = value;
            QW_CHECK(check_given(in, -1, value, "weight"));
        } else if (index == reader->group_index) {
            in->group = qw_double_bits(value + 0.0);
        } else if (index < reader->n_columns) {
            batch->indices[*next] = (int32_t)index;
            batch->values[(*next)++] = value;
        }
    }
    return QW_OK;
}

/* ---- Batches -------------------------------------------------------------------------------- */

static qw_status parse_chunk(void *context, qw_reader_thread *worker, qw_chunk_rows *cursor) {
    const parse_job *job = context;
    const qw_reader *reader = job->reader;
    const qw_parsed *batch = job->batch;
    const bool is_sparse = reader->dialect.is_libsvm;
    const int64_t *starts = is_sparse ? &job->entry_starts[cursor->chunk - job->first_chunk] : NULL;
    int64_t next_entry = starts ? starts[0] : 0;
    for (qw_file_record record; qw_chunk_next(cursor, &record);) {
        const int64_t place = cursor->left.first - 1;
        double unkept = 0;
        row in = {.reader = reader,
                  .worker = worker,
                  .record = record,
                  .labels = batch->labels ? &batch->labels[place - batch->origin] : &unkept,
                  .stride = batch->n_label_rows};
        const int64_t batch_row = place + job->row_offset;
        if (starts) {
            batch->offsets[batch_row] = next_entry;
            QW_CHECK(read_entries(&in, batch, &next_entry, starts[1]));
            job->row_ends[place - job->first] = next_entry;
        } else {
            double *values = batch->values + batch_row * reader->n_columns;
            memset(values, 0, (size_t)reader->n_columns * sizeof *values);
            QW_CHECK(read_fields(&in, values));
        }
        if (batch->weights) batch->weights[place - batch->origin] = (float)in.weight;
        if (batch->groups) batch->groups[place - batch->origin] = in.group;
    }
    return QW_OK;
}

static void close_gaps(const parse_job *job, int64_t n_rows) {
    qw_parsed *batch = job->batch;
    int64_t *offsets = batch->offsets + batch->n_rows;
    for (int64_t i = 0; i < n_rows; i++) {
        const int64_t from = offsets[i];
        const size_t count = (size_t)(job->row_ends[i] - from);
        offsets[i] = batch->n_values;
        batch->n_values += (int64_t)count;
        if (from == offsets[i]) continue;
        memmove(batch->values + offsets[i], batch->values + from, count * sizeof *batch->values);
        memmove(batch->indices + offsets[i], batch->indices + from, count * sizeof *batch->indices);
    }
    offsets[n_rows] = batch->n_values;
}

static qw_status parse_sparse(qw_reader *reader, parse_job *job, qw_selection rows, qw_error *err) {
    qw_status status = QW_OK;
    qw_parsed *batch = job->batch;
    const int64_t n_rows = rows.last - rows.first;
    job->first_chunk = qw_reader_chunk_of(reader, rows, rows.first);
    const int64_t n_chunks = qw_reader_chunk_of(reader, rows, rows.last - 1) - job->first_chunk + 1;
    QW_TRY(QW_MALLOC(&job->entry_starts, n_chunks + 1, err));
    QW_TRY(QW_MALLOC(&job->row_ends, n_rows, err));
    job->entry_starts[0] = batch->n_values;
    for (int64_t i = 0; i < n_chunks; i++) {
        job->entry_starts[i + 1] = job->entry_starts[i] + job->first_chunk[i].n_colons;
    }
    const int64_t room = job->entry_starts[n_chunks] + 1;
    QW_TRY(QW_RESERVE(&batch->values, &batch->value_capacity, room, err));
    QW_TRY(QW_RESERVE(&batch->indices, &batch->index_capacity, room, err));
    QW_TRY(QW_RESERVE(&batch->offsets, &batch->offset_capacity, batch->n_rows + n_rows + 1, err));
    QW_TRY(qw_reader_visit(reader, rows, parse_chunk, job, err));
    close_gaps(job, n_rows);
done:
    qw_free(job->entry_starts);
    qw_free(job->row_ends);
    return status;
}

qw_status qw_reader_parse(qw_reader *reader, qw_selection rows, qw_parsed *batch, qw_error *err) {
    const bool is_sparse = reader->dialect.is_libsvm;
    if (!is_sparse) {
        size_t n_values;
        QW_CHECK(qw_size_mul((size_t)(batch->n_rows + rows.last - rows.first),
                             (size_t)reader->n_columns, &n_values, err));
        QW_CHECK(QW_RESERVE(&batch->values, &batch->value_capacity, n_values + 1, err));
    }
    for (qw_selection part; qw_reader_next_batch(reader, &rows, INT64_MAX, &part);) {
        parse_job job = {.reader = reader, .batch = batch, .first = part.first};
        job.row_offset = batch->n_rows - part.first;
        QW_CHECK(is_sparse ? parse_sparse(reader, &job, part, err)
                           : qw_reader_visit(reader, part, parse_chunk, &job, err));
        batch->n_rows += part.last - part.first;
    }
    return QW_OK;
}

qw_table qw_parsed_table(const qw_reader *reader, const qw_parsed *batch) {
    return (qw_table){
        .kind = reader->dialect.is_libsvm ? QW_TABLE_CSR : QW_TABLE_DENSE,
        .n_rows = batch->n_rows,
        .n_columns = reader->n_columns,
        .values = batch->values,
        .dtype = QW_FLOAT64,
        .row_stride_bytes = reader->n_columns * (int64_t)sizeof(double),
        .column_stride_bytes = sizeof(double),
        .offsets = batch->offsets,
        .indices = batch->indices,
        .offset_dtype = QW_INT64,
        .index_dtype = QW_INT32,
        .n_values = batch->n_values,
        .names = reader->dialect.is_libsvm ? reader->given_names : NULL,
    };
}

qw_status qw_reader_stream(qw_reader *reader, qw_selection rows, qw_parsed *batch,
                           const qw_taker *taker, qw_error *err) {
    const int64_t width = (reader->dialect.is_libsvm ? 1 : reader->n_columns) + taker->width;
    for (qw_selection part; qw_reader_next_batch(reader, &rows, MAX_BATCH_VALUES / width, &part);) {
        batch->n_rows = 0;
        batch->n_values = 0;
        QW_CHECK(qw_reader_parse(reader, part, batch, err));
        const qw_table table = qw_parsed_table(reader, batch);
        if (taker->take) QW_CHECK(taker->take(taker->context, &table, part.first, err));
    }
    return QW_OK;
}

void qw_parsed_free(qw_parsed *batch) {
    qw_free(batch->values);
    qw_free(batch->indices);
    qw_free(batch->offsets);
}
