/* Telling text from numbers, and finding each field's decimal mark. The first rows settle most
 * files; the whole file is read only for the fields that they leave open. */
#include "base/memory.h"
#include "math/portable.h"
#include "reader/reader.h"

enum { HEAD_VALUES = 100000, MIN_HEAD_ROWS = 100 };

typedef struct tally {
    int64_t counts[QW_N_MEANINGS];
    bool is_open; /* still to be counted */
} tally;

typedef struct survey {
    qw_reader *reader;
    tally *fields;
    tally *threads;        /* n_fields for each */
    int32_t n_open_fields; /* none of the later ones is */
} survey;

static int64_t count_numbers(const tally *field) {
    int64_t count = 0;
    for (qw_field_meaning kind = 0; kind < QW_N_MEANINGS; kind++) {
        if (qw_kind_is_number(kind)) count += field->counts[kind];
    }
    return count;
}

static qw_status count_chunk(void *context, qw_reader_thread *worker, qw_chunk_rows *cursor) {
    const survey *job = context;
    tally *own = job->threads + (size_t)worker->thread * (size_t)job->reader->n_fields;
    for (qw_file_record record; qw_chunk_next(cursor, &record);) {
        qw_splitter splitter = qw_splitter_open(job->reader->dialect, record.text);
        qw_field_text raw;
        for (int32_t i = 0; i < job->n_open_fields && qw_splitter_next(&splitter, &raw); i++) {
            if (job->fields[i].is_open) own[i].counts[qw_field_classify(raw.text)]++;
        }
    }
    return QW_OK;
}

static qw_status count_rows(survey *job, int64_t first, int64_t last, qw_error *err) {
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
        for (int k = 0; k < QW_N_MEANINGS; k++) field->counts[k] += job->threads[i].counts[k];
        job->threads[i] = (tally){0};
    }
    return QW_OK;
}

static bool is_text(const qw_file_field *field, const tally *seen) {
    if (!field->may_be_text) return false;
    const int64_t n_words = seen->counts[QW_MEANS_WORD];
    if (field->is_categorical) return n_words + seen->counts[QW_MEANS_DRESSED] > 0;
    return n_words > count_numbers(seen);
}

static bool holds_numbers(const qw_file_field *field) {
    return field->role == QW_ROLE_NUMBER || field->role == QW_ROLE_LABEL ||
           field->role == QW_ROLE_WEIGHT;
}

/* 0 if nothing shows it. */
static char mark_shown(const tally *seen) {
    const int64_t n_points = seen->counts[QW_MEANS_POINT];
    const int64_t n_commas = seen->counts[QW_MEANS_COMMA];
    if (n_points + n_commas == 0) return 0;
    return n_points >= n_commas ? '.' : ',';
}

/* The mark of the fields that show none themselves. */
static char file_mark(const survey *job) {
    const qw_reader *reader = job->reader;
    tally all = {0};
    if (reader->params->decimal_mark != QW_DECIMAL_AUTO) {
        return reader->params->decimal_mark == QW_DECIMAL_POINT ? '.' : ',';
    }
    for (int32_t i = 0; i < reader->n_fields; i++) {
        const tally *seen = &job->fields[i];
        if (is_text(&reader->fields[i], seen)) continue;
        all.counts[QW_MEANS_POINT] += seen->counts[QW_MEANS_POINT];
        all.counts[QW_MEANS_COMMA] += seen->counts[QW_MEANS_COMMA];
    }
    /* Between commas, 1.234 needs no quotes only if the point is a decimal one. */
    for (int32_t i = 0; i < reader->n_fields && reader->dialect.delimiter == ','; i++) {
        if (!mark_shown(&all) && job->fields[i].counts[QW_MEANS_ONE_POINT] > 0) return '.';
    }
    return mark_shown(&all);
}

static void reopen_undecided(survey *job) {
    const qw_reader *reader = job->reader;
    const bool needs_mark =
        !file_mark(job) && (reader->has_commas || reader->dialect.delimiter == ';');
    for (int32_t i = 0; i < reader->n_fields; i++) {
        const qw_file_field *field = &reader->fields[i];
        tally *seen = &job->fields[i];
        const bool is_blank = count_numbers(seen) + seen->counts[QW_MEANS_WORD] == 0;
        const bool needs_type = field->may_be_text && (is_blank || field->is_categorical);
        seen->is_open = seen->is_open && !is_text(field, seen) && (needs_type || needs_mark);
    }
}

/* A field with values like 1,234 and nothing to show what they mean gets no mark, so that parsing
 * stops at the first of them. */
static void decide(const survey *job) {
    qw_reader *reader = job->reader;
    const char common = file_mark(job);
    for (int32_t i = 0; i < reader->n_fields; i++) {
        qw_file_field *field = &reader->fields[i];
        const tally *seen = &job->fields[i];
        if (field->role == QW_ROLE_NUMBER && is_text(field, seen)) field->role = QW_ROLE_TEXT;
        field->mark = mark_shown(seen);
        if (!field->mark || reader->params->decimal_mark != QW_DECIMAL_AUTO) field->mark = common;
        const bool is_ambiguous =
            seen->counts[QW_MEANS_ONE_COMMA] > 0 ||
            (seen->counts[QW_MEANS_ONE_POINT] > 0 && reader->dialect.delimiter == ';');
        if (!field->mark && !is_ambiguous) field->mark = '.';
    }
}

qw_status qw_reader_find_column_types(qw_reader *reader, qw_error *err) {
    if (reader->dialect.is_libsvm) return QW_OK;
    qw_status status = QW_OK;
    survey job = {.reader = reader};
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
