/* The words of text fields: gathering them for the level collector, and spelling one for the
 * matcher of input/match_levels.h. */
#include "base/log.h"
#include "base/memory.h"
#include "base/number.h"
#include "cluster/cluster.h"
#include "dataset/build/level_collector.h"
#include "input/loose_form.h"
#include "math/portable.h"
#include "reader/reader.h"
#include "reader/text_map.h"

/* ---- Finding -------------------------------------------------------------------------------- */

int32_t qw_field_level(const qw_file_field *field, qw_field_text raw, qw_text *scratch) {
    if (!field->levels) return QW_NEW_LEVEL;
    int32_t level =
        qw_level_of_text(field->levels, qw_field_spelling(raw, scratch), &field->notation);
    if (level == QW_NEW_LEVEL && field->matches_loosely)
        level = qw_level_typed_otherwise(field->levels, qw_field_spelling(raw, scratch));
    if (level >= 0 || qw_is_utf8(raw.text)) return level;
    qw_text recoded = {0};
    if (qw_add_windows_text(&recoded, qw_field_normal_form(raw, scratch)) && !recoded.failed)
        level = qw_level_set_match(field->levels, qw_span_of(recoded.data));
    scratch->failed |= recoded.failed;
    qw_text_free(&recoded);
    return level;
}

qw_status qw_reader_use_levels(qw_reader *reader, const qw_schema *schema, qw_error *err) {
    for (int32_t i = 0; i < reader->n_fields; i++) {
        qw_file_field *field = &reader->fields[i];
        if (field->role != QW_ROLE_NUMBER && field->role != QW_ROLE_TEXT) continue;
        if (field->column >= schema->n_columns || !schema->levels[field->column]) continue;
        field->role = QW_ROLE_TEXT;
        field->levels = schema->levels[field->column];
        field->matches_loosely = reader->known && qw_levels_match_loosely(schema, field->column);
        QW_CHECK(qw_level_index_prepare(field->levels, err));
    }
    return QW_OK;
}

/* ---- Collecting ----------------------------------------------------------------------------- */

static bool has_words(const qw_file_field *field) {
    return field->role == QW_ROLE_TEXT &&
           (!field->levels || field->levels->view.type == QW_LEVEL_TEXT);
}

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
        qw_splitter splitter = qw_splitter_open(reader->dialect, record.text);
        qw_field_text raw;
        for (int32_t i = 0; i < reader->n_fields && qw_splitter_next(&splitter, &raw); i++) {
            if (!has_words(&reader->fields[i])) continue;
            if (raw.is_damaged || qw_field_is_missing(raw)) continue;
            const qw_span text = qw_field_normal_form(raw, &worker->scratch);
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
            if (qw_text_meaning(qw_text_map_text(own, i)) == QW_MEANS_FAULT) continue;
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

/* ---- What the user should know of them ------------------------------------------------------ */

static qw_status warn_of_twins(const qw_reader *reader, int32_t field, const qw_text_map *all,
                               qw_error *err) {
    qw_status status = QW_OK;
    qw_text_map by_hash = {0};
    for (size_t i = 0; i < all->n_words && status == QW_OK; i++) {
        const qw_span text = qw_text_map_text(all, i);
        char hash[QW_NUMBER_BYTES];
        const qw_span key = {hash, hash + qw_format_int64(hash, (int64_t)qw_loose_form_hash(text))};
        const int64_t *twin = qw_text_map_find(&by_hash, key);
        if (twin && qw_loose_forms_equal(text, qw_text_map_text(all, (size_t)*twin))) {
            qw_reader_warn(reader, all->values[i], field,
                           "\"%.*s\" and \"%.*s\" are spelt almost alike, but are two categories",
                           QW_SPAN(text), QW_SPAN(qw_text_map_text(all, (size_t)*twin)));
            break;
        }
        status = qw_text_map_add(&by_hash, key, (int64_t)i, err);
    }
    qw_text_map_free(&by_hash);
    return status;
}

/* Numbers, amounts and dates would lose their order as categories. That matters little for a few.
 */
static qw_status check_quantities(const qw_reader *reader, int32_t field, const qw_text_map *all,
                                  int64_t n_rows, qw_error *err) {
    enum { MAX_VALUE_LEVELS = 100 };
    qw_text_survey survey = {0};
    qw_sighting values = {0};
    qw_sighting words = {0};
    for (size_t i = 0; i < all->n_words; i++) {
        const qw_span text = qw_text_map_text(all, i);
        qw_survey_add(&survey, text);
        qw_sighting_note(qw_survey_n_values(&survey) > values.count ? &values : &words,
                         all->values[i], field, text);
    }
    if (values.count > MAX_VALUE_LEVELS && values.count > words.count) {
        const qw_sighting *odd = survey.has_mixed_units || !words.count ? &values : &words;
        return QW_FAIL_AT(reader, odd->line, field, err,
                          "\"%s\" stands among %s. Correct the column, or name it in "
                          "categorical_feature or ignore_column",
                          odd->text,
                          survey.has_mixed_units ? "amounts in other units"
                                                 : "numbers, amounts or dates");
    }
    if (values.count > 0) {
        qw_reader_warn(
            reader, values.line, field,
            "\"%s\" is a number, but the column is mostly text and is read as categories",
            values.text);
    } else if (words.count > 100 && words.count * 2 > n_rows) {
        qw_reader_warn(reader, words.line, field,
                       "most rows have a text of their own, like \"%s\". If the column only "
                       "identifies them, name it in ignore_column",
                       words.text);
    }
    return QW_OK;
}

/* ---- Learning ------------------------------------------------------------------------------- */

static qw_status hand_over(const harvest *job, int32_t index, int64_t n_rows,
                           qw_level_collector *collector, qw_error *err) {
    qw_status status = QW_OK;
    const qw_file_field *field = &job->reader->fields[index];
    qw_text_map all = {0};
    QW_TRY(merge_threads(job, index, &all, err));
    QW_TRY(warn_of_twins(job->reader, index, &all, err));
    if (!field->is_categorical && !field->levels)
        QW_TRY(check_quantities(job->reader, index, &all, n_rows, err));
    for (size_t i = 0; i < all.n_words; i++)
        QW_TRY(
            qw_level_collector_add_word(collector, field->column, qw_text_map_text(&all, i), err));
done:
    qw_text_map_free(&all);
    return status;
}

/* Gives `found`, which has no levels yet, those of these rows of all the ranks. */
static qw_status collect(qw_reader *reader, qw_selection rows, qw_cluster *cluster,
                         qw_schema *found, qw_error *err) {
    qw_status status = QW_OK;
    harvest job = {reader, NULL};
    qw_level_collector *collector = NULL;
    const size_t n_text_maps = (size_t)qw_pool_size(reader->pool) * (size_t)reader->n_fields;
    QW_CHECK(QW_CALLOC(&job.found, n_text_maps, err));
    QW_TRY(qw_level_collector_create(found, &collector, err));
    QW_TRY(qw_reader_visit(reader, rows, collect_chunk, &job, err));
    for (int32_t i = 0; i < reader->n_fields; i++)
        if (has_words(&reader->fields[i]))
            QW_TRY(hand_over(&job, i, rows.last - rows.first, collector, err));
    status = qw_level_collector_finish(collector, cluster, err);
done:
    qw_level_collector_free(collector);
    for (size_t i = 0; i < n_text_maps; i++) qw_text_map_free(&job.found[i]);
    qw_free(job.found);
    return status;
}

/* The levels of a model to continue keep their places, and new ones follow. */
static qw_status extend_levels(qw_level_set **set, const qw_levels *found, qw_error *err) {
    if (!*set) QW_CHECK(qw_level_set_create(QW_LEVEL_TEXT, false, set, err));
    const int32_t n_old = (*set)->view.count;
    for (int32_t i = 0; i < found->count; i++) {
        const qw_span word = qw_span_of(found->values[i]);
        const int32_t known = qw_level_set_match(*set, word);
        if (known < 0 || known >= n_old) QW_CHECK(qw_level_set_add(*set, word, err));
    }
    return QW_OK;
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
    qw_schema *found = NULL;
    bool has_text = false;
    if (cluster) QW_CHECK(agree_on_text(reader, cluster, err));
    QW_CHECK(qw_reader_use_levels(reader, schema, err));
    for (int32_t i = 0; i < reader->n_fields; i++)
        has_text |= reader->fields[i].role == QW_ROLE_TEXT;
    if (!has_text) return QW_OK;

    QW_CHECK(qw_schema_create(schema->n_columns, (const char *const *)schema->names, &found, err));
    QW_TRY(collect(reader, rows, cluster, found, err));
    for (int32_t i = 0; i < reader->n_fields; i++) {
        if (!has_words(&reader->fields[i])) continue;
        const int32_t column = reader->fields[i].column;
        const qw_levels *levels = qw_schema_levels(found, column);
        if (levels) QW_TRY(extend_levels(&schema->levels[column], levels, err));
        qw_log(reader->params->verbosity, QW_LOG_INFO, "%s is text, and is read as %d categories",
               schema->names[column], levels ? levels->count : 0);
    }
    status = qw_reader_use_levels(reader, schema, err);
done:
    qw_schema_free(found);
    return status;
}
