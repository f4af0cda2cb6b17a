/* The levels of text fields: collecting them, and finding a cell among them. */
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/number.h"
#include "cluster/cluster.h"
#include "math/portable.h"
#include "reader/reader.h"

/* ---- Finding -------------------------------------------------------------------------------- */

/* The text under which a value is filed. A model trained on a frame may have numbers for levels,
 * and then 2 and 2.0 are the same. */
static qw_span key_of(qw_level_type type, char mark, qw_cell cell, qw_text *scratch,
                      qw_spelling *spelling) {
    int64_t integer;
    double number;
    if (type == QW_LEVEL_TEXT) return qw_cell_text(cell, scratch);
    if (qw_span_int64(cell.text, &integer)) {
        return (qw_span){spelling->text, spelling->text + qw_format_int64(spelling->text, integer)};
    }
    return qw_cell_number(cell.text, mark, &number) ? qw_level_of_number(number, spelling)
                                                    : cell.text;
}

int32_t qw_field_level(const qw_file_field *field, qw_cell cell, qw_text *scratch) {
    qw_spelling spelling;
    const qw_span key = key_of(field->level_type, field->mark, cell, scratch, &spelling);
    const int64_t *word = qw_text_map_find(&field->levels, key);
    if (!word && !qw_is_utf8(key)) {
        qw_text recoded = {0};
        if (qw_add_windows_text(&recoded, key) && !recoded.failed) {
            word = qw_text_map_find(&field->levels, qw_span_of(recoded.data));
        }
        scratch->failed |= recoded.failed;
        qw_text_free(&recoded);
    }
    return word ? (int32_t)*word : -1;
}

static qw_status use_levels(qw_file_field *field, const qw_levels *levels, qw_text *scratch,
                            qw_error *err) {
    field->role = QW_ROLE_TEXT;
    field->level_type = levels->type;
    for (int32_t i = 0; i < levels->count; i++) {
        const qw_cell cell = {.text = qw_trim_blanks(qw_span_of(levels->values[i]))};
        qw_spelling spelling;
        const qw_span key = key_of(levels->type, '.', cell, scratch, &spelling);
        QW_CHECK(qw_text_check(scratch, err));
        QW_CHECK(qw_text_map_add(&field->levels, key, i, err));
    }
    return QW_OK;
}

qw_status qw_reader_use_levels(qw_reader *reader, const qw_schema *schema, qw_error *err) {
    for (int32_t i = 0; i < reader->n_fields; i++) {
        qw_file_field *field = &reader->fields[i];
        if (field->role != QW_ROLE_NUMBER && field->role != QW_ROLE_TEXT) continue;
        const qw_levels *levels =
            field->column < schema->n_columns ? qw_schema_levels(schema, field->column) : NULL;
        if (levels) QW_CHECK(use_levels(field, levels, &reader->workers->scratch, err));
    }
    return QW_OK;
}

/* ---- Collecting ----------------------------------------------------------------------------- */

/* Each word found has the line on which it first stands. */
typedef struct harvest {
    qw_reader *reader;
    qw_text_map *found; /* n_fields for each thread */
} harvest;

static qw_status collect_chunk(void *context, qw_reader_thread *worker, qw_chunk_rows *cursor) {
    const harvest *job = context;
    const qw_reader *reader = job->reader;
    qw_text_map *own = job->found + (size_t)worker->thread * (size_t)reader->n_fields;
    for (qw_file_record record; qw_chunk_next(cursor, &record);) {
        qw_splitter cells = qw_splitter_open(reader->dialect, record.text);
        qw_cell cell;
        for (int32_t i = 0; i < reader->n_fields && qw_splitter_next(&cells, &cell); i++) {
            const qw_file_field *field = &reader->fields[i];
            if (field->role != QW_ROLE_TEXT || field->level_type != QW_LEVEL_TEXT) continue;
            if (cell.is_damaged || qw_cell_is_missing(cell.text)) continue;
            const qw_span text = qw_cell_text(cell, &worker->scratch);
            QW_CHECK(qw_text_check(&worker->scratch, &worker->error));
            QW_CHECK(qw_text_map_add(&own[i], text, record.line, &worker->error));
        }
    }
    return QW_OK;
}

/* Gathers the threads' words for a field as UTF-8. */
static qw_status merge_threads(const harvest *job, int32_t field, qw_text_map *all, qw_error *err) {
    const qw_reader *reader = job->reader;
    qw_sighting recoded = {0};
    for (int32_t thread = 0; thread < qw_pool_size(reader->pool); thread++) {
        const qw_text_map *own = &job->found[(size_t)thread * (size_t)reader->n_fields + field];
        for (size_t i = 0; i < own->n_words; i++) {
            const int64_t line = own->values[i];
            bool was_recoded = false;
            char *text = NULL;
            if (qw_cell_classify(qw_text_map_text(own, i)) == QW_CELL_FAULT) continue;
            qw_status status =
                qw_reader_copy_text(qw_text_map_text(own, i), &text, &was_recoded, err);
            if (status == QW_ERROR_FORMAT) qw_reader_locate(reader, line, field, err);
            if (status == QW_OK) status = qw_text_map_add(all, qw_span_of(text), line, err);
            if (status == QW_OK && was_recoded)
                qw_sighting_note(&recoded, line, field, qw_span_of(text));
            qw_free(text);
            QW_CHECK(status);
        }
    }
    if (recoded.count > 0) {
        qw_reader_warn(reader, recoded.line, field,
                       "the text is not UTF-8, and is read as Windows-1252: \"%s\"", recoded.text);
    }
    return QW_OK;
}

static qw_status merge_ranks(qw_cluster *cluster, qw_text_map *all, qw_error *err) {
    qw_status status = QW_OK;
    qw_text own = {0};
    qw_parts parts = {0};
    for (size_t i = 0; i < all->n_words; i++) {
        const qw_span text = qw_text_map_text(all, i);
        qw_text_append(&own, text.at, qw_span_size(text) + 1);
    }
    QW_TRY(qw_text_check(&own, err));
    QW_TRY(qw_cluster_gather_parts(cluster, own.data, own.size_bytes, &parts, err));
    qw_span rest = {parts.bytes, parts.bytes + parts.starts[qw_cluster_size(cluster)]};
    while (rest.at < rest.end)
        QW_TRY(qw_text_map_add(all, qw_span_cut(&rest, '\0'), INT64_MAX, err));
done:
    qw_parts_free(&parts);
    qw_text_free(&own);
    return status;
}

/* ---- What the user should know of them ------------------------------------------------------ */

/* Lower case, without a final full stop, and with full-width letters made plain. */
static qw_span fold(qw_span text, qw_text *scratch) {
    scratch->size_bytes = 0;
    if (qw_span_size(text) > 1 && text.end[-1] == '.') text.end--;
    for (qw_span rest = text; rest.at < rest.end;) {
        char c = qw_take_narrow(&rest);
        if (c >= 'A' && c <= 'Z') c = (char)(c - 'A' + 'a');
        qw_text_append(scratch, &c, 1);
    }
    return scratch->failed ? text : (qw_span){scratch->data, scratch->data + scratch->size_bytes};
}

static qw_status warn_of_twins(const qw_reader *reader, int32_t field, const qw_text_map *all,
                               qw_error *err) {
    qw_status status = QW_OK;
    qw_text_map folded = {0};
    for (size_t i = 0; i < all->n_words && status == QW_OK; i++) {
        const qw_span key = fold(qw_text_map_text(all, i), &reader->workers->scratch);
        const int64_t *twin = qw_text_map_find(&folded, key);
        if (twin) {
            qw_reader_warn(reader, all->values[i], field,
                           "\"%.*s\" and \"%.*s\" are spelt almost alike, but are two categories",
                           QW_SPAN(qw_text_map_text(all, i)),
                           QW_SPAN(qw_text_map_text(all, (size_t)*twin)));
            break;
        }
        status = qw_text_map_add(&folded, key, (int64_t)i, err);
    }
    qw_text_map_free(&folded);
    return status == QW_OK ? qw_text_check(&reader->workers->scratch, err) : status;
}

/* Quantities with units, dates and identifiers are all text to us, and seldom meant as that. */
static void warn_of_quantities(const qw_reader *reader, int32_t field, const qw_text_map *all,
                               int64_t n_rows) {
    qw_sighting numbers = {0};
    qw_sighting numbered = {0};
    qw_sighting any = {0};
    for (size_t i = 0; i < all->n_words; i++) {
        const qw_span text = qw_text_map_text(all, i);
        const int64_t line = all->values[i];
        const bool starts_with_digit = strspn(text.at, "0123456789") > 0;
        qw_sighting_note(&any, line, field, text);
        if (qw_kind_is_number(qw_cell_classify(text)))
            qw_sighting_note(&numbers, line, field, text);
        if (starts_with_digit) qw_sighting_note(&numbered, line, field, text);
    }
    if (numbers.count > 0) {
        qw_reader_warn(reader, numbers.line, field,
                       "\"%s\" is a number, but the column is mostly text and is read as "
                       "categories",
                       numbers.text);
    } else if (numbered.count * 2 > any.count) {
        qw_reader_warn(reader, numbered.line, field,
                       "values like \"%s\" are read as categories, which have no order. Write "
                       "dates and quantities as plain numbers",
                       numbered.text);
    } else if (any.count > 100 && any.count * 2 > n_rows) {
        qw_reader_warn(reader, any.line, field,
                       "most rows have a text of their own, like \"%s\". If the column only "
                       "identifies them, name it in ignore_column",
                       any.text);
    }
}

/* ---- Learning ------------------------------------------------------------------------------- */

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Sorted, as pandas sorts them, so that a file and its frame give the same model. */
static qw_status extend_levels(const qw_file_field *field, const qw_text_map *all,
                               qw_schema *schema, qw_error *err) {
    const qw_levels *old = qw_schema_levels(schema, field->column);
    const size_t n_old = old ? (size_t)old->count : 0;
    const char **values;
    size_t count = n_old;
    QW_CHECK(QW_CALLOC(&values, n_old + all->n_words, err));
    for (size_t i = 0; i < n_old; i++) values[i] = old->values[i];
    for (size_t i = 0; i < all->n_words; i++) {
        const qw_span text = qw_text_map_text(all, i);
        if (!qw_text_map_find(&field->levels, text)) values[count++] = text.at;
    }
    qsort((void *)(values + n_old), count - n_old, sizeof *values, compare_texts);
    const qw_levels levels = {values, (int32_t)count, QW_LEVEL_TEXT, old && old->ordered};
    const qw_status status =
        count > n_old ? qw_schema_set_levels(schema, field->column, &levels, err) : QW_OK;
    qw_free((void *)values);
    return status;
}

static qw_status learn_field(const harvest *job, int32_t index, int64_t n_rows, qw_cluster *cluster,
                             qw_schema *schema, qw_error *err) {
    qw_status status = QW_OK;
    const qw_reader *reader = job->reader;
    const qw_file_field *field = &reader->fields[index];
    qw_text_map all = {0};
    QW_TRY(merge_threads(job, index, &all, err));
    QW_TRY(warn_of_twins(reader, index, &all, err));
    if (!field->is_categorical) warn_of_quantities(reader, index, &all, n_rows);
    if (cluster) QW_TRY(merge_ranks(cluster, &all, err));
    QW_TRY(extend_levels(field, &all, schema, err));
    qw_log(reader->params->verbosity, QW_LOG_INFO, "%s is text, and is read as %zu categories",
           schema->names[field->column], all.n_words);
done:
    qw_text_map_free(&all);
    return status;
}

/* A field is text on all ranks if it is on one. */
static qw_status agree_on_text(qw_reader *reader, qw_cluster *cluster, qw_error *err) {
    int64_t *votes;
    QW_CHECK(QW_CALLOC(&votes, reader->n_fields, err));
    for (int32_t i = 0; i < reader->n_fields; i++)
        votes[i] = reader->fields[i].role == QW_ROLE_TEXT;
    const qw_status status = qw_cluster_sum(cluster, votes, (size_t)reader->n_filled_fields, err);
    for (int32_t i = 0; i < reader->n_fields; i++) {
        qw_file_field *field = &reader->fields[i];
        if (votes[i] > 0 && field->role == QW_ROLE_NUMBER) field->role = QW_ROLE_TEXT;
    }
    qw_free(votes);
    return status;
}

qw_status qw_reader_learn_levels(qw_reader *reader, qw_selection rows, qw_cluster *cluster,
                                 qw_schema *schema, qw_error *err) {
    qw_status status = QW_OK;
    harvest job = {reader, NULL};
    const size_t n_text_maps = (size_t)qw_pool_size(reader->pool) * (size_t)reader->n_fields;
    bool has_text = false;
    if (cluster) {
        char shape[QW_NUMBER_BYTES];
        qw_format_int64(shape, reader->n_filled_fields);
        QW_CHECK(qw_cluster_agree(cluster, "numbers of fields", shape, err));
        QW_CHECK(agree_on_text(reader, cluster, err));
    }
    QW_CHECK(qw_reader_use_levels(reader, schema, err));
    for (int32_t i = 0; i < reader->n_fields; i++)
        has_text |= reader->fields[i].role == QW_ROLE_TEXT;
    if (!has_text) return QW_OK;

    QW_CHECK(QW_CALLOC(&job.found, n_text_maps, err));
    QW_TRY(qw_reader_visit(reader, rows, collect_chunk, &job, err));
    for (int32_t i = 0; i < reader->n_fields; i++) {
        const qw_file_field *field = &reader->fields[i];
        if (field->role != QW_ROLE_TEXT || field->level_type != QW_LEVEL_TEXT) continue;
        QW_TRY(learn_field(&job, i, rows.last - rows.first, cluster, schema, err));
    }
    status = qw_reader_use_levels(reader, schema, err);
done:
    for (size_t i = 0; i < n_text_maps; i++) qw_text_map_free(&job.found[i]);
    qw_free(job.found);
    return status;
}
