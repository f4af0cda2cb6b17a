/* Telling text from numbers, and finding each field's notation. The first rows settle most
 * files; the whole file is read only for the fields that they leave open. */
#include "base/memory.h"
#include "base/number.h"
#include "cluster/cluster.h"
#include "math/portable.h"
#include "reader/reader.h"

enum { HEAD_VALUES = 100000, MIN_HEAD_ROWS = 100 };

typedef struct tally {
    qw_text_survey texts;
    int64_t n_gaps; /* None, - and ?, which are missing only among numbers */
    bool is_open;   /* still to be counted */
} tally;

typedef struct type_scan {
    qw_reader *reader;
    tally *fields;
    tally *threads;        /* n_fields for each */
    int32_t n_open_fields; /* none of the later ones is */
} type_scan;

static qw_status count_chunk(void *context, qw_reader_thread *worker, qw_chunk_rows *cursor) {
    const type_scan *job = context;
    tally *own = job->threads + (size_t)worker->thread * (size_t)job->reader->n_fields;
    for (qw_file_record record; qw_chunk_next(cursor, &record);) {
        qw_splitter splitter = qw_splitter_open(job->reader->dialect, record.text);
        qw_field_text raw;
        for (int32_t i = 0; i < job->n_open_fields && qw_splitter_next(&splitter, &raw); i++) {
            if (!job->fields[i].is_open) continue;
            const int64_t n_missing = own[i].texts.counts[QW_MEANS_MISSING];
            qw_survey_add(&own[i].texts, raw.text);
            if (own[i].texts.counts[QW_MEANS_MISSING] > n_missing)
                own[i].n_gaps += !qw_text_is_missing_mark(raw.text);
        }
    }
    return QW_OK;
}

static qw_status count_rows(type_scan *job, int64_t first, int64_t last, qw_error *err) {
    qw_reader *reader = job->reader;
    const size_t n_tallies = (size_t)qw_pool_size(reader->pool) * (size_t)reader->n_fields;
    job->n_open_fields = reader->n_fields;
    while (job->n_open_fields > 0 && !job->fields[job->n_open_fields - 1].is_open) {
        job->n_open_fields--;
    }
    if (job->n_open_fields == 0) return QW_OK;
    QW_CHECK(qw_reader_visit(reader, (qw_selection){first, last, NULL}, count_chunk, job, err));
    for (size_t i = 0; i < n_tallies; i++) {
        tally *field = &job->fields[i % (size_t)reader->n_fields];
        qw_survey_merge(&field->texts, &job->threads[i].texts);
        field->n_gaps += job->threads[i].n_gaps;
        job->threads[i] = (tally){0};
    }
    return QW_OK;
}

/* "2 years" and "10+ years" are levels together, while a word among prices is a mistake. */
static bool is_text(const qw_file_field *field, const tally *seen) {
    if (!field->may_be_text) return false;
    const qw_text_survey *texts = &seen->texts;
    const int64_t n_words = texts->counts[QW_MEANS_WORD];
    const int64_t n_amounts = texts->counts[QW_MEANS_AMOUNT];
    const int64_t n_times = texts->counts[QW_MEANS_TIME];
    if (field->is_categorical) return n_words + n_amounts + n_times > 0;
    const bool has_unit = *texts->unit && *texts->unit != '%' && !texts->is_money;
    return qw_survey_is_text(texts) ||
           (n_words > 0 && 2 * (n_times + has_unit * n_amounts) > qw_survey_n_values(texts));
}

static bool holds_numbers(const qw_file_field *field) {
    return field->role == QW_ROLE_NUMBER || field->role == QW_ROLE_LABEL ||
           field->role == QW_ROLE_WEIGHT;
}

/* The mark that the parameters give or the file's values show, or 0. */
static char file_mark(const type_scan *job) {
    const qw_reader *reader = job->reader;
    qw_text_survey all = {0};
    if (reader->params->decimal_mark != QW_DECIMAL_AUTO) {
        return reader->params->decimal_mark == QW_DECIMAL_POINT ? '.' : ',';
    }
    for (int32_t i = 0; i < reader->n_fields; i++) {
        if (!is_text(&reader->fields[i], &job->fields[i]))
            qw_survey_merge(&all, &job->fields[i].texts);
    }
    const char shown = qw_survey_notation(&all).mark;
    /* Those who put commas between fields write decimal points. */
    const bool is_implied = reader->dialect.delimiter == ',' &&
                            all.counts[QW_MEANS_ONE_POINT] > 0 &&
                            !(reader->known && reader->known->origin.mark == ',');
    return !shown && is_implied ? '.' : shown;
}

static void reopen_undecided(type_scan *job) {
    const qw_reader *reader = job->reader;
    const bool needs_mark =
        !file_mark(job) && (reader->has_commas || reader->dialect.delimiter == ';' ||
                            (reader->known && reader->known->origin.mark == ','));
    for (int32_t i = 0; i < reader->n_fields; i++) {
        const qw_file_field *field = &reader->fields[i];
        tally *seen = &job->fields[i];
        const qw_text_survey *texts = &seen->texts;
        const bool is_blank = qw_survey_n_values(texts) + texts->counts[QW_MEANS_WORD] == 0;
        const bool needs_type = is_blank || (field->may_be_text && field->is_categorical);
        const bool needs_order =
            texts->n_ordered[QW_ORDER_UNKNOWN] > 0 && !qw_survey_notation(texts).order;
        seen->is_open =
            seen->is_open && !is_text(field, seen) && (needs_type || needs_mark || needs_order);
    }
}

/* Where a schema keeps the field's notation. */
static int32_t notation_place(const qw_schema *schema, const qw_file_field *field) {
    if (field->column >= 0) return field->column;
    return schema->n_columns + QW_MIN(QW_MAX(field->label, 0), schema->origin.n_more_labels);
}

/* How training wrote the field's values, or false if this is training. */
static bool find_trained(const qw_reader *reader, const qw_file_field *field, qw_notation *out) {
    const qw_schema *known = reader->known;
    if (!known || field->column >= known->n_columns) return false;
    *out = qw_schema_notation(known, notation_place(known, field));
    return true;
}

/* The mark of a field that shows none itself is training's, unless the file shows that it was
 * saved under other conventions. A delimiter that only suggests so leaves the mark open. */
static char usual_mark(const qw_reader *reader, char trained) {
    if (!trained) return reader->mark;
    const qw_origin *origin = &reader->known->origin;
    if (reader->mark) return reader->mark == origin->mark ? trained : reader->mark;
    const bool is_foreign = trained == '.'
                                ? reader->dialect.delimiter == ';' && !origin->has_semicolons
                                : reader->dialect.delimiter == ',' && origin->has_semicolons;
    return is_foreign ? 0 : trained;
}

/* Values like 1,234 with nothing to show what they mean get no mark, so that parsing stops at the
 * first of them. */
static char choose_mark(const qw_reader *reader, const qw_text_survey *texts, char trained) {
    if (reader->params->decimal_mark != QW_DECIMAL_AUTO) return reader->mark;
    char mark = qw_survey_notation(texts).mark;
    if (!mark) mark = usual_mark(reader, trained);
    if (mark) return mark;
    const bool may_group = reader->dialect.delimiter == ';' || trained == ',';
    const bool is_ambiguous = texts->counts[QW_MEANS_ONE_COMMA] > 0 ||
                              (texts->counts[QW_MEANS_ONE_POINT] > 0 && may_group);
    return is_ambiguous ? 0 : '.';
}

/* Against plain numbers of training, a currency or a unit is passed over, but 5% could be 5 or
 * 0.05. */
static qw_notation choose_notation(const qw_reader *reader, const qw_file_field *field,
                                   const qw_text_survey *texts) {
    qw_notation own = qw_survey_notation(texts);
    qw_notation trained = {0};
    if (find_trained(reader, field, &trained)) {
        own.is_time = trained.is_time;
        own.is_duration = trained.is_duration;
        if (!own.order) own.order = trained.order;
        if (*trained.unit || *own.unit == '%') memcpy(own.unit, trained.unit, sizeof own.unit);
    } else if (field->role != QW_ROLE_NUMBER) { /* a first column of dates is hardly the label */
        own.is_time &= field->role == QW_ROLE_LABEL && *reader->params->label_column;
    }
    own.mark = choose_mark(reader, texts, trained.mark);
    return own;
}

static void decide(const type_scan *job) {
    qw_reader *reader = job->reader;
    bool has_points = false;
    reader->mark = file_mark(job);
    for (int32_t i = 0; i < reader->n_fields; i++) {
        qw_file_field *field = &reader->fields[i];
        const tally *seen = &job->fields[i];
        const bool has_only_gaps =
            field->may_be_text && seen->n_gaps > 0 && qw_survey_n_values(&seen->texts) == 0;
        if (field->role == QW_ROLE_NUMBER && (is_text(field, seen) || has_only_gaps))
            field->role = QW_ROLE_TEXT;
        field->notation = choose_notation(reader, field, &seen->texts);
        if (!field->notation.is_time && *field->notation.unit != '%')
            field->plain_mark = field->notation.mark;
        has_points |= holds_numbers(field) && seen->texts.counts[QW_MEANS_ONE_POINT] > 0 &&
                      field->notation.mark == '.';
    }
    if (!reader->mark && has_points) reader->mark = '.';
}

qw_status qw_reader_find_column_types(qw_reader *reader, qw_error *err) {
    if (reader->dialect.is_libsvm) return QW_OK;
    qw_status status = QW_OK;
    type_scan job = {.reader = reader};
    const int64_t n_head_rows =
        QW_MIN(QW_MAX(HEAD_VALUES / reader->n_fields, MIN_HEAD_ROWS), reader->n_rows);
    QW_TRY(QW_CALLOC(&job.fields, reader->n_fields, err));
    QW_TRY(QW_CALLOC(&job.threads, (size_t)qw_pool_size(reader->pool) * (size_t)reader->n_fields,
                     err));
    for (int32_t i = 0; i < reader->n_fields; i++) {
        job.fields[i].is_open = holds_numbers(&reader->fields[i]);
    }
    QW_TRY(count_rows(&job, 0, n_head_rows, err));
    reopen_undecided(&job);
    QW_TRY(count_rows(&job, n_head_rows, reader->n_rows, err));
    decide(&job);
done:
    qw_free(job.fields);
    qw_free(job.threads);
    return status;
}

static qw_status adopt(qw_reader *reader, int32_t index, const qw_notation *other, qw_error *err) {
    qw_file_field *field = &reader->fields[index];
    qw_notation *own = &field->notation;
    if (*own->unit && *other->unit && strncmp(own->unit, other->unit, sizeof own->unit) != 0)
        return QW_FAIL_AT(reader, reader->first_line, index, err,
                          "the unit is \"%s\" here, but \"%.*s\" in another machine's file",
                          own->unit, QW_UNIT_BYTES - 1, other->unit);
    if (own->order && other->order && own->order != other->order)
        return QW_FAIL_AT(reader, reader->first_line, index, err,
                          "dates have the %s first here, but not in another machine's file",
                          own->order == QW_DAY_FIRST ? "day" : "month");
    if (!*own->unit) memcpy(own->unit, other->unit, sizeof own->unit - 1);
    if (!own->order) own->order = other->order;
    own->is_time |= other->is_time;
    own->is_duration |= other->is_duration;
    if (own->is_time || *own->unit == '%') field->plain_mark = 0;
    return QW_OK;
}

qw_status qw_reader_agree_on_notations(qw_reader *reader, qw_cluster *cluster, qw_error *err) {
    qw_status status = QW_OK;
    const size_t count = (size_t)reader->n_filled_fields;
    const size_t n_all = count * (size_t)qw_cluster_size(cluster);
    char shape[QW_NUMBER_BYTES];
    qw_format_int64(shape, reader->n_filled_fields);
    QW_CHECK(qw_cluster_agree(cluster, "numbers of fields", shape, err));
    if (count == 0) return QW_OK;
    qw_notation *all = NULL;
    QW_CHECK(QW_CALLOC(&all, n_all + count, err));
    qw_notation *own = all + n_all;
    for (size_t i = 0; i < count; i++)
        if (holds_numbers(&reader->fields[i])) own[i] = reader->fields[i].notation;
    QW_TRY(qw_cluster_gather(cluster, own, count * sizeof *own, all, err));
    for (size_t i = 0; i < n_all; i++)
        if (holds_numbers(&reader->fields[i % count]))
            QW_TRY(adopt(reader, (int32_t)(i % count), &all[i], err));
done:
    qw_free(all);
    return status;
}

static qw_status note_labels(const qw_reader *reader, qw_origin *origin, qw_error *err) {
    QW_CHECK(QW_CALLOC(&origin->more_labels, reader->n_labels - 1, err));
    origin->n_more_labels = reader->n_labels - 1;
    for (int32_t i = 0; i < reader->n_fields; i++) {
        const qw_file_field *field = &reader->fields[i];
        char **name = &origin->label_name;
        if (field->label > 0) {
            origin->more_labels[field->label - 1].field = i;
            name = &origin->more_labels[field->label - 1].name;
        }
        if (field->label >= 0 && field->name) QW_CHECK(qw_string_copy(name, field->name, err));
    }
    return QW_OK;
}

qw_status qw_reader_note_origin(const qw_reader *reader, qw_schema *schema, qw_error *err) {
    qw_origin *origin = &schema->origin;
    qw_origin_clear(origin);
    if (reader->classes) QW_CHECK(qw_level_set_copy(&reader->classes->view, &origin->classes, err));
    if (reader->dialect.is_libsvm) return QW_OK;
    origin->mark = reader->mark;
    if (!origin->mark && reader->known) origin->mark = reader->known->origin.mark;
    origin->has_semicolons = reader->dialect.delimiter == ';';
    origin->lacks_header = !reader->has_header;
    QW_CHECK(note_labels(reader, origin, err));
    for (int32_t i = 0; i < reader->n_fields; i++) {
        const qw_file_field *field = &reader->fields[i];
        qw_notation notation = field->notation;
        if (!holds_numbers(field) || field->levels) continue;
        if (!reader->mark) notation.mark = 0;
        QW_CHECK(qw_schema_set_notation(schema, notation_place(schema, field), &notation, err));
    }
    return QW_OK;
}

/* ---- Fields at the end that start empty ----------------------------------------------------- */

typedef struct filling {
    const qw_reader *reader;
    int32_t *n_filled; /* for each thread */
} filling;

static qw_status measure_chunk(void *context, qw_reader_thread *worker, qw_chunk_rows *cursor) {
    const filling *job = context;
    int32_t n_filled = job->n_filled[worker->thread];
    for (qw_file_record record; qw_chunk_next(cursor, &record);) {
        qw_splitter splitter = qw_splitter_open(job->reader->dialect, record.text);
        qw_field_text raw;
        for (int32_t i = 0; i < job->reader->n_fields && qw_splitter_next(&splitter, &raw); i++) {
            if (i >= n_filled && raw.text.at < raw.text.end) n_filled = i + 1;
        }
    }
    job->n_filled[worker->thread] = n_filled;
    return QW_OK;
}

qw_status qw_reader_find_filled(qw_reader *reader, qw_error *err) {
    if (reader->n_filled_fields == reader->n_fields || reader->has_header) return QW_OK;
    filling job = {reader, NULL};
    QW_CHECK(QW_CALLOC(&job.n_filled, qw_pool_size(reader->pool), err));
    const qw_status status = qw_reader_visit(reader, qw_all_rows(reader), measure_chunk, &job, err);
    for (int32_t i = 0; i < qw_pool_size(reader->pool); i++) {
        reader->n_filled_fields = QW_MAX(reader->n_filled_fields, job.n_filled[i]);
    }
    qw_free(job.n_filled);
    return status;
}
