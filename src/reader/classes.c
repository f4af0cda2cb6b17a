/* Labels that are words: telling them from numbers and from identifiers, and listing the classes.
 * docs/data-files.md has the rules. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "cluster/cluster.h"
#include "dataset/classes.h"
#include "input/loose_form.h"
#include "input/table.h"
#include "params/table.h"
#include "reader/reader.h"
#include "reader/text_map.h"

enum {
    HEAD_ROWS = 1000,
    FEW_CLASSES = 10,
    MANY_CLASSES = 1000,
    CODE_BYTES = 2, /* so short a label is a code, in which case may count: a and A, Aa and AA */
};

#define REFUSE(reader, ...) \
    QW_FAIL_AT(reader, (reader)->first_line, (reader)->label_field, err, __VA_ARGS__)
#define OR_CONFIRM \
    "label_column says which column has the labels. If these are the classes, give num_class=%zu"

/* ---- Counting ------------------------------------------------------------------------------- */

typedef struct label_count {
    qw_reader *reader;
    qw_text_map *of_threads;
} label_count;

/* Texts past the most classes are dropped, so that an identifier takes little memory. */
static qw_status add_rows(qw_text_map *counts, qw_span text, int64_t n_rows, qw_error *err) {
    int64_t *count = qw_text_map_find(counts, text);
    if (count) *count += n_rows;
    return count || counts->n_words > QW_MAX_FOUND_CLASSES
               ? QW_OK
               : qw_text_map_add(counts, text, n_rows, err);
}

static qw_status count_row(const label_count *job, qw_reader_thread *worker, qw_span record) {
    qw_splitter splitter = qw_splitter_open(job->reader->dialect, record);
    qw_field_text raw;
    for (int32_t i = 0, left = job->reader->n_labels; left && qw_splitter_next(&splitter, &raw);
         i++) {
        if (job->reader->fields[i].label < 0) continue;
        left--;
        if (raw.is_damaged || qw_field_is_missing(raw)) continue;
        const qw_span text = qw_field_normal_form(raw, &worker->scratch);
        QW_CHECK(qw_text_check(&worker->scratch, &worker->error));
        if (text.at < text.end && qw_text_meaning(text) != QW_MEANS_FAULT)
            QW_CHECK(add_rows(&job->of_threads[worker->thread], text, 1, &worker->error));
    }
    return QW_OK;
}

static qw_status count_chunk(void *context, qw_reader_thread *worker, qw_chunk_rows *cursor) {
    for (qw_file_record record; qw_chunk_next(cursor, &record);)
        QW_CHECK(count_row(context, worker, record.text));
    return QW_OK;
}

static qw_status merge_thread(const qw_reader *reader, const qw_text_map *own, qw_text_map *all,
                              qw_error *err) {
    for (size_t i = 0; i < own->n_words; i++) {
        bool was_recoded = false;
        char *text = NULL;
        qw_status status = qw_reader_copy_text(qw_text_map_text(own, i), &text, &was_recoded, err);
        if (status == QW_ERROR_FORMAT)
            qw_reader_locate(reader, reader->first_line, reader->label_field, err);
        if (status == QW_OK) status = add_rows(all, qw_span_of(text), own->values[i], err);
        qw_free(text);
        QW_CHECK(status);
    }
    return QW_OK;
}

/* Replaces the counts by those of the first rows. */
static qw_status count_labels(qw_reader *reader, int64_t n_rows, qw_text_map *all, qw_error *err) {
    const int32_t n_threads = qw_pool_size(reader->pool);
    label_count job = {reader, NULL};
    qw_text_map_free(all);
    *all = (qw_text_map){0};
    QW_CHECK(QW_CALLOC(&job.of_threads, n_threads, err));
    qw_status status =
        qw_reader_visit(reader, (qw_selection){0, n_rows, NULL}, count_chunk, &job, err);
    for (int32_t i = 0; i < n_threads; i++) {
        if (status == QW_OK) status = merge_thread(reader, &job.of_threads[i], all, err);
        qw_text_map_free(&job.of_threads[i]);
    }
    qw_free(job.of_threads);
    return status;
}

static qw_status add_rank(qw_cursor cursor, qw_text_map *all, qw_error *err) {
    for (int64_t left = qw_read_int(&cursor, 0, INT32_MAX, "labels"); left > 0; left--) {
        const int64_t n_rows = qw_read_int(&cursor, 1, QW_MAX_ROWS, "labels");
        char *text = qw_read_string(&cursor, "labels");
        const qw_status status =
            text ? add_rows(all, qw_span_of(text), n_rows, err) : cursor.status;
        qw_free(text);
        QW_CHECK(status);
    }
    return cursor.status;
}

static qw_status add_other_ranks(qw_cluster *cluster, qw_text_map *all, qw_error *err) {
    qw_status status = QW_OK;
    qw_writer writer = {.err = err};
    qw_parts parts = {0};
    qw_write_int(&writer, (int64_t)all->n_words);
    for (size_t i = 0; i < all->n_words; i++) {
        qw_write_int(&writer, all->values[i]);
        qw_write_string(&writer, qw_text_map_text(all, i).at);
    }
    QW_TRY(qw_writer_flush(&writer));
    QW_TRY(qw_cluster_gather_parts(cluster, writer.buffer.data, writer.buffer.size_bytes, &parts,
                                   err));
    for (int32_t rank = 0; rank < qw_cluster_size(cluster); rank++)
        if (rank != qw_cluster_rank(cluster))
            QW_TRY(add_rank(qw_cursor_of_part(&parts, rank, err), all, err));
done:
    qw_parts_free(&parts);
    qw_text_free(&writer.buffer);
    return status;
}

/* ---- Judging -------------------------------------------------------------------------------- */

typedef struct label_kinds {
    int64_t n_rows;
    int64_t n_value_rows; /* numbers, amounts and dates */
    size_t n_values;
    size_t n_words;
    size_t n_singles;
    size_t n_bits;        /* 0 and 1, and what is missing among numbers */
    size_t n_booleans;    /* yes, no, true and false */
    qw_span spellings[2]; /* the commonest of no and of yes */
    int64_t n_spelt[2];
} label_kinds;

static void note_boolean(label_kinds *kinds, int32_t value, qw_span text, int64_t n_rows) {
    kinds->n_booleans++;
    if (n_rows < kinds->n_spelt[value] ||
        (n_rows == kinds->n_spelt[value] && kinds->spellings[value].at &&
         strcmp(text.at, kinds->spellings[value].at) < 0))
        return;
    kinds->n_spelt[value] = n_rows;
    kinds->spellings[value] = text;
}

static label_kinds kinds_of(const qw_text_map *counts) {
    label_kinds kinds = {0};
    for (size_t i = 0; i < counts->n_words; i++) {
        const qw_span text = qw_text_map_text(counts, i);
        const qw_meaning meaning = qw_text_meaning(text);
        double value = 0;
        kinds.n_rows += counts->values[i];
        kinds.n_singles += counts->values[i] == 1;
        if (qw_text_boolean(text, &value)) {
            note_boolean(&kinds, (int32_t)value, text, counts->values[i]);
            kinds.n_words++;
            continue;
        }
        kinds.n_bits += meaning == QW_MEANS_MISSING ||
                        (qw_span_double(text, &value) && (value == 0 || value == 1));
        kinds.n_words += meaning == QW_MEANS_WORD;
        kinds.n_values += qw_means_value(meaning);
        kinds.n_value_rows += qw_means_value(meaning) ? counts->values[i] : 0;
    }
    return kinds;
}

static qw_status check_twins(const qw_reader *reader, const qw_text_map *counts, qw_error *err) {
    for (size_t i = 0; i < counts->n_words; i++) {
        const qw_span text = qw_text_map_text(counts, i);
        for (size_t other = 0; other < i && qw_span_size(text) > CODE_BYTES; other++)
            if (qw_loose_forms_equal(text, qw_text_map_text(counts, other)))
                return REFUSE(reader,
                              "the labels \"%.*s\" and \"%.*s\" could be one class or two. Spell "
                              "them alike, or if they are two, give num_class=%zu",
                              QW_SPAN(qw_text_map_text(counts, other)), QW_SPAN(text),
                              counts->n_words);
    }
    return QW_OK;
}

static qw_status check_words(const qw_reader *reader, const qw_text_map *counts,
                             const label_kinds *kinds, qw_error *err) {
    const size_t count = counts->n_words;
    const qw_span first = qw_text_map_text(counts, 0);
    if (count == 1)
        return REFUSE(reader,
                      "every label is \"%.*s\", but training needs two classes. label_column says "
                      "which column has the labels",
                      QW_SPAN(first));
    if (count > QW_MAX_FOUND_CLASSES)
        return REFUSE(reader,
                      "the labels are text that hardly repeats, like \"%.*s\". label_column says "
                      "which column has the labels",
                      QW_SPAN(first));
    if ((size_t)reader->params->num_class == count) return QW_OK;
    if (2 * kinds->n_singles > count && (count > FEW_CLASSES || kinds->n_singles == count))
        return REFUSE(reader, "the labels are text that hardly repeats, like \"%.*s\". " OR_CONFIRM,
                      QW_SPAN(first), count);
    if (count > MANY_CLASSES)
        return REFUSE(reader, "the labels are %zu different texts, like \"%.*s\". " OR_CONFIRM,
                      count, QW_SPAN(first), count);
    return check_twins(reader, counts, err);
}

/* In a table without numbers, nothing else tells a header from a row. */
static qw_status check_first_label(qw_reader *reader, const qw_text_map *counts, qw_error *err) {
    const qw_params *params = reader->params;
    if (reader->has_header || (QW_GIVEN(params, header) && params->header == QW_TOGGLE_OFF))
        return QW_OK;
    for (int32_t i = 0; i < reader->n_fields; i++)
        if (reader->fields[i].role == QW_ROLE_NUMBER) return QW_OK;
    qw_text_map first = {0};
    qw_status status = count_labels(reader, 1, &first, err);
    const qw_span text = first.n_words ? qw_text_map_text(&first, 0) : qw_span_of("");
    const int64_t *count = qw_text_map_find(counts, text);
    if (status == QW_OK && count && *count == 1)
        status = REFUSE(reader,
                        "no other row has the label \"%.*s\", so this could be a header. Give "
                        "header=true or header=false",
                        QW_SPAN(text));
    qw_text_map_free(&first);
    return status;
}

/* ---- Listing -------------------------------------------------------------------------------- */

/* No comes before yes however they are spelt, and a class that no row has is named too. */
static qw_status list_booleans(const label_kinds *kinds, qw_level_set **out, qw_error *err) {
    const qw_span *seen = kinds->spellings;
    const bool is_yes_no = qw_span_is(seen[0], "no") || qw_span_is(seen[1], "yes");
    const char *const names[2][2] = {
        {"false", "true"}, {seen[0].at ? seen[0].at : "no", seen[1].at ? seen[1].at : "yes"}};
    const qw_levels levels = {names[is_yes_no], 2, is_yes_no ? QW_LEVEL_TEXT : QW_LEVEL_BOOLEAN,
                              false};
    return qw_level_set_copy(&levels, out, err);
}

static int compare_words(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static qw_status list_words(const qw_text_map *counts, qw_level_set **out, qw_error *err) {
    qw_levels levels = counts->texts->view;
    const char **sorted = NULL;
    QW_CHECK(QW_DUPLICATE(&sorted, levels.values, levels.count, err));
    qsort((void *)sorted, (size_t)levels.count, sizeof *sorted, compare_words);
    levels.values = sorted;
    const qw_status status = qw_level_set_copy(&levels, out, err);
    qw_free((void *)sorted);
    return status;
}

/* Labels that are mostly numbers get no classes, so that parsing stops at the first word. Several
 * columns have only the classes no and yes, which are read as numbers. */
static qw_status list_classes(qw_reader *reader, const qw_text_map *counts, qw_error *err) {
    const label_kinds kinds = kinds_of(counts);
    const bool are_bits = kinds.n_booleans + kinds.n_bits == counts->n_words;
    if (kinds.n_words == 0) return QW_OK;
    if (reader->n_labels > 1 ? !are_bits : 2 * kinds.n_value_rows >= kinds.n_rows) return QW_OK;
    if (are_bits) return list_booleans(&kinds, &reader->classes, err);
    if (kinds.n_values > kinds.n_words) return QW_OK;
    QW_CHECK(check_words(reader, counts, &kinds, err));
    QW_CHECK(check_first_label(reader, counts, err));
    return list_words(counts, &reader->classes, err);
}

static qw_status use_classes(qw_reader *reader, qw_error *err) {
    if (!reader->classes) return QW_OK;
    if (!reader->dialect.is_libsvm && reader->n_labels == 1) {
        reader->fields[reader->label_field].levels = reader->classes;
        reader->fields[reader->label_field].matches_loosely = true;
    }
    return qw_level_index_prepare(reader->classes, err);
}

qw_status qw_reader_find_classes(qw_reader *reader, qw_cluster *cluster, qw_error *err) {
    qw_status status = QW_OK;
    qw_text_map counts = {0};
    if (reader->dialect.is_libsvm || reader->has_events) return QW_OK;
    QW_TRY(count_labels(reader, QW_MIN(reader->n_rows, HEAD_ROWS), &counts, err));
    if (reader->n_rows > HEAD_ROWS && kinds_of(&counts).n_words > 0)
        QW_TRY(count_labels(reader, reader->n_rows, &counts, err));
    if (cluster) QW_TRY(add_other_ranks(cluster, &counts, err));
    QW_TRY(list_classes(reader, &counts, err));
    status = use_classes(reader, err);
done:
    qw_text_map_free(&counts);
    return status;
}

qw_status qw_reader_take_classes(qw_reader *reader, const qw_levels *classes, qw_error *err) {
    if (classes) QW_CHECK(qw_level_set_copy(classes, &reader->classes, err));
    return use_classes(reader, err);
}
