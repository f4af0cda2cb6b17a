/* Opening and closing a reader, and its messages. */
#include "reader/reader.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/log.h"
#include "base/memory.h"

qw_status qw_reader_open(qw_reader *reader, const char *path, const qw_reader_options *options,
                         qw_error *err) {
    reader->path = path;
    reader->params = options->params;
    reader->known = options->known;
    reader->given_names = options->given_names;
    reader->label_field = reader->weight_index = reader->group_index = -1;
    reader->dialect.keeps_empty_rows = options->keeps_empty_rows;
    if (options->has_one_field) reader->dialect.delimiter = '\t';
    QW_CHECK(qw_stream_open(&reader->stream, path, err));
    QW_CHECK(qw_pool_create(options->params->num_threads, &reader->pool, err));
    QW_CHECK(QW_CALLOC(&reader->workers, qw_pool_size(reader->pool), err));
    for (int32_t i = 0; i < qw_pool_size(reader->pool); i++) reader->workers[i].thread = i;
    QW_CHECK(qw_reader_sniff(reader, options->known, err));
    QW_CHECK(qw_reader_find_chunks(reader, err));
    if (reader->n_rows > 0) return QW_OK;
    return QW_FAIL(err, QW_ERROR_FORMAT, "%s has %s", path,
                   reader->has_header ? "a header, but no rows" : "no rows");
}

void qw_reader_close(qw_reader *reader) {
    for (int32_t i = 0; reader->workers && i < qw_pool_size(reader->pool); i++) {
        qw_free(reader->workers[i].window.bytes);
        qw_text_free(&reader->workers[i].scratch);
    }
    for (int32_t i = 0; reader->fields && i < reader->n_fields; i++)
        qw_free(reader->fields[i].name);
    qw_level_set_free(reader->classes);
    qw_free(reader->workers);
    qw_free(reader->fields);
    qw_free(reader->chunks);
    qw_pool_free(reader->pool);
    qw_stream_close(&reader->stream);
}

/* Messages quote the file, which may hold anything. */
static void make_printable(char *message) {
    const bool is_utf8 = qw_is_utf8(qw_span_of(message));
    for (; *message; message++) {
        const uint8_t byte = (uint8_t)*message;
        if (byte < ' ' || byte == 0x7F) *message = qw_is_space(*message) ? ' ' : '?';
        if (byte >= 0x80 && !is_utf8) *message = '?';
    }
}

void qw_reader_locate(const qw_reader *reader, int64_t line, int32_t field, qw_error *err) {
    if (!err) return;
    const char *name = field >= 0 && field < reader->n_fields ? reader->fields[field].name : NULL;
    if (field < 0) {
        qw_error_prefix(err, "%s, line %" PRId64, reader->path, line);
    } else if (!name || !*name) {
        qw_error_prefix(err, "%s, line %" PRId64 ", column %d", reader->path, line, field + 1);
    } else {
        qw_error_prefix(err, "%s, line %" PRId64 ", column %d (%.*s)", reader->path, line,
                        field + 1, QW_SPAN(qw_span_of(name)));
    }
    make_printable(err->message);
}

void qw_reader_warn(const qw_reader *reader, int64_t line, int32_t field, const char *format, ...) {
    qw_error warning;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(warning.message, sizeof warning.message, format, arguments);
    va_end(arguments);
    qw_reader_locate(reader, line, field, &warning);
    qw_log(reader->params->verbosity, QW_LOG_WARNING, "%s", warning.message);
}

void qw_sighting_note(qw_sighting *sighting, int64_t line, int32_t field, qw_span text) {
    if (sighting->count++ > 0 && sighting->line <= line) return;
    sighting->line = line;
    sighting->field = field;
    (void)snprintf(sighting->text, sizeof sighting->text, "%.*s", QW_SPAN(text));
}

void qw_sighting_merge(qw_sighting *into, const qw_sighting *from) {
    const int64_t count = into->count + from->count;
    if (from->count > 0 && (into->count == 0 || from->line < into->line)) *into = *from;
    into->count = count;
}

qw_status qw_reader_copy_text(qw_span text, char **out, bool *was_recoded, qw_error *err) {
    if (qw_is_utf8(text)) return qw_span_copy(out, text, err);
    qw_text recoded = {0};
    *was_recoded = true;
    if (qw_add_windows_text(&recoded, text)) return qw_text_take(&recoded, out, err);
    qw_text_free(&recoded);
    return QW_FAIL(err, QW_ERROR_FORMAT, "\"%.*s\" is not UTF-8: save the file as UTF-8",
                   QW_SPAN(text));
}

void qw_reader_report(qw_reader *reader, bool is_quiet) {
    static const char *const meanings[QW_N_NOTES] = {
        [QW_NOTE_FAULT] = "is a spreadsheet's error",
        [QW_NOTE_UNSEEN] = "is not a category that the model knows",
    };
    for (int note = 0; note < QW_N_NOTES; note++) {
        qw_sighting all = {0};
        for (int32_t i = 0; i < qw_pool_size(reader->pool); i++) {
            qw_sighting_merge(&all, &reader->workers[i].notes[note]);
            reader->workers[i].notes[note].count = 0;
        }
        if (all.count == 0 || is_quiet) continue;
        qw_reader_warn(reader, all.line, all.field,
                       "\"%s\" %s, and counts as missing (%" PRId64 " such values in all)",
                       all.text, meanings[note], all.count);
    }
}
