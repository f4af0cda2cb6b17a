#include "reader/record.h"

#include <string.h>

static const char *find(const char *at, const char *end, char c) {
    const char *found = memchr(at, c, (size_t)(end - at));
    return found ? found : end;
}

static bool has_lone_cr(qw_span text) {
    for (const char *at = text.at; (at = find(at, text.end, '\r')) < text.end;) {
        if (++at == text.end || *at != '\n') return true;
    }
    return false;
}

qw_records qw_records_open(qw_dialect dialect, qw_span text, int64_t first_line) {
    const bool has_quotes = !dialect.is_libsvm && find(text.at, text.end, '"') < text.end;
    return (qw_records){.dialect = dialect,
                        .rest = text,
                        .line = first_line,
                        .is_plain = !has_quotes && !has_lone_cr(text)};
}

/* From just after an opening quote to the one that closes it, or to `end`. */
static const char *closing_quote(const char *at, const char *end) {
    for (; at < end; at++) {
        if (*at != '"') continue;
        if (at + 1 == end || at[1] != '"') break;
        at++;
    }
    return at;
}

static int64_t count_line_ends(const char *at, const char *end) {
    int64_t count = 0;
    for (; at < end; at++)
        count += *at == '\n' || (*at == '\r' && (at + 1 == end || at[1] != '\n'));
    return count;
}

/* A quote counts only as the first thing in a field: 5" is text. */
static const char *record_end(qw_records *records) {
    const char *end = records->rest.end;
    const char *at = records->rest.at;
    bool at_field_start = true;
    for (; at < end && *at != '\n' && *at != '\r'; at++) {
        if (*at == '"' && at_field_start && !records->dialect.is_libsvm) {
            const char *opening = at;
            at = closing_quote(at + 1, end);
            records->line += count_line_ends(opening, at);
            records->is_in_quotes = at == end;
            if (at == end) break;
        }
        at_field_start =
            *at == records->dialect.delimiter || (at_field_start && (*at == ' ' || *at == '\t'));
    }
    return at;
}

bool qw_records_next(qw_records *records, qw_file_record *out) {
    qw_span *rest = &records->rest;
    if (rest->at == rest->end) return false;
    out->line = records->line++;
    const char *stop = records->is_plain ? find(rest->at, rest->end, '\n') : record_end(records);
    out->text = (qw_span){rest->at, stop};
    records->is_cut = stop == rest->end || (*stop == '\r' && stop + 1 == rest->end);
    rest->at = records->is_cut ? rest->end : stop + 1 + (*stop == '\r' && stop[1] == '\n');
    if (out->text.at < stop && stop[-1] == '\r') out->text.end--;
    return true;
}

/* What Markdown puts around a table: three backquotes, and perhaps the name of the format. */
static bool is_code_fence(qw_span record) {
    return qw_span_skip(&record, "```") &&
           (record.at == record.end || qw_span_is(record, "csv") || qw_span_is(record, "tsv") ||
            qw_span_is(record, "text"));
}

bool qw_record_is_blank(qw_dialect dialect, qw_span record) {
    bool has_fields =
        dialect.keeps_blank_lines && !(record.at < record.end && *record.at == '\x1A');
    if (record.at < record.end && *record.at == '`') return is_code_fence(record);
    for (const char *at = record.at; at < record.end; at++) {
        if (*at == '#' && dialect.is_libsvm) break;
        if (*at == '"' && at + 1 < record.end && at[1] == '"') {
            has_fields = true;
            at++;
        } else if (*at == dialect.delimiter && *at != ' ') {
            has_fields = true;
        } else if (!qw_is_space(*at) && *at != '\x1A') { /* DOS ends files with Ctrl-Z */
            return false;
        }
    }
    return !(has_fields && dialect.keeps_empty_rows);
}

qw_splitter qw_splitter_open(qw_dialect dialect, qw_span record) {
    return (qw_splitter){dialect.delimiter == ' ' ? qw_span_trim(record) : record,
                         dialect.delimiter, false};
}

bool qw_splitter_next(qw_splitter *splitter, qw_field_text *out) {
    if (splitter->is_done) return false;
    const char *at = splitter->rest.at;
    const char *end = splitter->rest.end;
    while (at < end && (*at == ' ' || (*at == '\t' && splitter->delimiter != '\t'))) at++;

    out->is_quoted = at < end && *at == '"';
    const char *closing = out->is_quoted ? closing_quote(at + 1, end) : at;
    const char *stop = closing;
    while (stop < end && *stop != splitter->delimiter) stop++;
    out->padded = (qw_span){splitter->delimiter == ' ' ? at : splitter->rest.at, stop};
    out->text = qw_trim_blanks((qw_span){at, stop});
    out->is_damaged = out->is_quoted && out->text.end - 1 != closing;
    if (out->is_quoted && !out->is_damaged) {
        out->padded = (qw_span){at + 1, closing};
        out->text = qw_trim_blanks(out->padded);
    }

    splitter->is_done = stop == end;
    splitter->rest.at = splitter->is_done ? end : stop + 1;
    return true;
}

int64_t qw_splitter_count(qw_splitter splitter) {
    int64_t count = 0;
    for (qw_field_text raw; qw_splitter_next(&splitter, &raw);) count++;
    return count;
}

bool qw_record_field(qw_dialect dialect, qw_span record, int32_t index, qw_field_text *out) {
    qw_splitter splitter = qw_splitter_open(dialect, record);
    while (qw_splitter_next(&splitter, out))
        if (index-- == 0) return true;
    return false;
}
