/* Telling a file's header from its titles and comments, and from its rows. */
#include "base/memory.h"
#include "math/portable.h"
#include "params/names_alike.h"
#include "reader/sniffer.h"

enum { MAX_TITLE_RECORDS = 50 };

/* How a record compares with the later rows. */
typedef struct profile {
    int64_t n_filled;
    int64_t n_numbers; /* these three count only the fields that are numeric there */
    int64_t n_words;
    int64_t n_marks; /* whatever is written there, such as a dash */
    int64_t n_any_numbers;
    int64_t n_dashes;
    int64_t n_rules;    /* of three dashes or more */
    int64_t n_counting; /* fields that hold their own position, from 0 */
} profile;

/* Whether the text is a level of the known column that a field would fill by position. */
static bool is_known_level(const qw_sniffer *file, int64_t field, qw_span text) {
    const qw_schema *known = file->known;
    for (int64_t column = QW_MAX(field - 1, 0);
         known && column <= field && column < known->n_columns; column++) {
        if (known->levels[column] && qw_level_set_find(known->levels[column], text) >= 0)
            return true;
    }
    return false;
}

/* 0 if it has anything else. */
static int64_t count_dashes(qw_span text) {
    int64_t count = 0;
    while (qw_span_skip(&text, "-") || qw_span_skip(&text, "=") ||
           qw_span_skip(&text, "\xE2\x80\x93") || qw_span_skip(&text, "\xE2\x80\x94"))
        count++;
    return text.at == text.end ? count : 0;
}

static profile profile_of(const qw_sniffer *file, int32_t index) {
    const qw_file_head *lines = &file->head;
    qw_splitter splitter = qw_splitter_open(lines->dialect, lines->records[index].text);
    profile out = {0};
    qw_field_text raw;
    for (int64_t field = 0; qw_splitter_next(&splitter, &raw); field++) {
        const qw_meaning kind = qw_text_meaning(raw.text);
        const bool is_numeric = field < lines->width && file->is_numeric[field];
        int64_t number;
        out.n_filled += raw.text.at < raw.text.end;
        out.n_any_numbers += qw_means_value(kind);
        out.n_numbers += is_numeric && qw_means_value(kind);
        out.n_words +=
            is_numeric && kind == QW_MEANS_WORD && !is_known_level(file, field, raw.text);
        out.n_dashes += count_dashes(raw.text) > 0;
        out.n_rules += count_dashes(raw.text) >= 3;
        out.n_marks += is_numeric && raw.text.at < raw.text.end;
        out.n_counting += qw_span_int64(raw.text, &number) && number == out.n_counting;
    }
    return out;
}

/* Also finds how many fields are in use. */
static qw_status study_rows(qw_sniffer *file, qw_error *err) {
    const qw_file_head *lines = &file->head;
    int32_t *balance = NULL;
    if (lines->width >= INT32_MAX) return QW_FAIL(err, QW_ERROR_FORMAT, "Too many columns");
    QW_CHECK(QW_CALLOC(&file->is_numeric, lines->width, err));
    QW_CHECK(QW_CALLOC(&balance, lines->width, err));
    for (int32_t i = 0, n_seen = 0; i < lines->count; i++) {
        if (lines->widths[i] != lines->width) continue;
        const bool is_later = n_seen++ >= lines->n_fitting / 2;
        qw_splitter splitter = qw_splitter_open(lines->dialect, lines->records[i].text);
        qw_field_text raw;
        for (int32_t field = 0; qw_splitter_next(&splitter, &raw); field++) {
            if (raw.text.at == raw.text.end) continue;
            const qw_meaning kind = qw_text_meaning(raw.text);
            file->reader->n_filled_fields = QW_MAX(file->reader->n_filled_fields, field + 1);
            int64_t integer;
            if (n_seen > 1 && qw_means_value(kind) && !qw_span_int64(raw.text, &integer))
                file->has_fractions = true;
            if (is_later) balance[field] += qw_means_value(kind) - (kind == QW_MEANS_WORD);
        }
    }
    for (int32_t field = 0; field < lines->width; field++) {
        file->is_numeric[field] = balance[field] > 0;
    }
    qw_free(balance);
    return QW_OK;
}

static bool is_listed(qw_span name, qw_span list) {
    if (qw_names_alike(name, list)) return true;
    while (list.at < list.end)
        if (qw_names_alike(name, qw_span_cut(&list, ','))) return true;
    return false;
}

static bool has_known_name(const qw_sniffer *file, int32_t index) {
    const qw_schema *known = file->known;
    qw_span label = qw_span_of(file->reader->params->label_column);
    const bool label_is_named = qw_span_skip(&label, "name:");
    qw_splitter splitter = qw_splitter_open(file->head.dialect, file->head.records[index].text);
    qw_field_text raw;
    for (int32_t field = 0; qw_splitter_next(&splitter, &raw); field++) {
        if (qw_text_meaning(raw.text) != QW_MEANS_WORD) continue;
        if (is_known_level(file, field, raw.text)) continue;
        if (label_is_named && is_listed(raw.text, label)) return true;
        for (int32_t i = 0; known && known->has_names && i < known->n_columns && field < 16; i++) {
            if (qw_names_alike(raw.text, qw_span_of(known->names[i]))) return true;
        }
    }
    return false;
}

static bool fits(const qw_sniffer *file, int32_t index) {
    const qw_file_head *lines = &file->head;
    const int64_t width = lines->widths[index];
    return width >= file->reader->n_filled_fields &&
           (width <= lines->width || profile_of(file, index).n_filled <= lines->width);
}

/* pandas numbers the columns that have no names, but 0,1,2 may as well be a row. */
static bool counts_columns(const qw_sniffer *file, int32_t index) {
    const profile row = profile_of(file, index);
    return row.n_counting >= 3 && row.n_counting == row.n_any_numbers &&
           row.n_counting + 1 >= row.n_filled && index == 0;
}

/* Whether such a record is a header, as far as training tells. */
static qw_toggle counting_header(const qw_sniffer *file) {
    enum { UNLIKELY_COUNT = 8 };
    const qw_schema *known = file->known;
    int64_t number;
    if (known && known->origin.lacks_header) return QW_TOGGLE_OFF;
    if (known && known->origin.label_name && known->n_columns > 0 &&
        qw_span_int64(qw_span_of(known->names[0]), &number))
        return QW_TOGGLE_ON;
    if (file->head.width >= UNLIKELY_COUNT) return QW_TOGGLE_ON;
    if (known && known->has_names && !qw_span_int64(qw_span_of(known->names[0]), &number))
        return QW_TOGGLE_OFF;
    return file->has_fractions ? QW_TOGGLE_ON : QW_TOGGLE_AUTO;
}

static bool is_header(const qw_sniffer *file, int32_t index) {
    const profile row = profile_of(file, index);
    if (!fits(file, index) || row.n_filled * 2 <= file->reader->n_filled_fields) return false;
    if (counts_columns(file, index))
        return row.n_words > 0 || counting_header(file) != QW_TOGGLE_OFF;
    if (row.n_rules == row.n_filled) return false;
    if (row.n_words > 0 && row.n_words >= row.n_numbers) return true;
    return (row.n_words > 0 || row.n_numbers == 0) && has_known_name(file, index);
}

/* A # also starts colours, tags and #N/A, so a record that could be a row is one. */
static bool is_comment(const qw_sniffer *file, int32_t index) {
    qw_span text = file->head.records[index].text;
    if (*text.at != '#') return false;
    const profile row = profile_of(file, index);
    if (!fits(file, index) || row.n_words > 0) return true;
    if (row.n_numbers > 0 || !qw_span_skip(&text, "# ")) return false;
    qw_field_text first;
    qw_splitter splitter = qw_splitter_open(file->head.dialect, file->head.records[index].text);
    qw_splitter_next(&splitter, &first);
    return !is_known_level(file, 0, first.text) &&
           *file->head.records[file->head.count - 1].text.at != '#';
}

/* Whether a record may stand above a header: a title, or a name and a value. */
static bool is_title(const qw_sniffer *file, int32_t index) {
    const profile row = profile_of(file, index);
    if (!fits(file, index)) return row.n_any_numbers * 2 <= row.n_filled + 1;
    return row.n_any_numbers < row.n_filled &&
           row.n_filled * 2 <= file->reader->n_filled_fields + 1;
}

/* The header's place among the records, or -1. */
static int32_t find_header(const qw_sniffer *file) {
    const qw_file_head *lines = &file->head;
    for (int32_t i = 0; i < QW_MIN(lines->count, MAX_TITLE_RECORDS); i++) {
        if (!is_header(file, i)) {
            if (is_title(file, i) || is_comment(file, i)) continue;
            break;
        }
        /* In a narrow table a title can pass for a header, but it stands apart or says less. */
        if (i + 1 == lines->count || !is_header(file, i + 1)) return i;
        const bool stands_apart = lines->records[i + 1].line > lines->records[i].line + 1 &&
                                  profile_of(file, i + 1).n_filled >= profile_of(file, i).n_filled;
        const bool says_less =
            is_title(file, i) && profile_of(file, i + 1).n_filled > profile_of(file, i).n_filled;
        if (!stands_apart && !says_less) return i;
    }
    return -1;
}

/* Without a header, only comments and titles that have no numbers are passed over. */
static int32_t find_first_record(const qw_sniffer *file) {
    int32_t index = 0;
    for (; index + 1 < file->head.count; index++) {
        if (is_comment(file, index) &&
            (!fits(file, index) || profile_of(file, index).n_numbers == 0))
            continue;
        const profile row = profile_of(file, index);
        const bool is_padded = row.n_words == 1 && file->head.width > 2;
        if (row.n_any_numbers > 0 || row.n_filled > 1 || (fits(file, index) && !is_padded)) break;
    }
    return index;
}

static qw_status take_names(qw_sniffer *file, qw_file_record header, qw_error *err) {
    qw_reader *reader = file->reader;
    qw_text *scratch = &reader->workers->scratch;
    qw_span_skip(&header.text, "# "); /* as NumPy writes a header */
    qw_splitter splitter = qw_splitter_open(reader->dialect, header.text);
    bool was_recoded = false;
    for (int32_t field = 0; field < reader->n_fields; field++) {
        qw_field_text raw = {.text = qw_span_of("")};
        qw_splitter_next(&splitter, &raw);
        const qw_status status = qw_reader_copy_text(
            qw_field_normal_form(raw, scratch), &reader->fields[field].name, &was_recoded, err);
        if (status == QW_ERROR_FORMAT) qw_reader_locate(reader, header.line, field, err);
        QW_CHECK(status);
        if (*reader->fields[field].name) {
            reader->n_filled_fields = QW_MAX(reader->n_filled_fields, field + 1);
        }
    }
    if (was_recoded) {
        qw_reader_warn(reader, header.line, -1,
                       "the names are not UTF-8, and are read as Windows-1252");
    }
    reader->has_header = true;
    return qw_text_check(scratch, err);
}

void qw_start_rows_at(const qw_sniffer *file, qw_file_record record, bool after_it) {
    qw_reader *reader = file->reader;
    qw_records rest =
        qw_records_open(reader->dialect, (qw_span){record.text.at, file->text.end}, record.line);
    if (after_it) qw_records_next(&rest, &record);
    reader->first_byte = reader->stream.start + (rest.rest.at - file->window.bytes);
    reader->first_line = rest.line;
}

/* What must not pass for the first row. */
static qw_status check_first_row(const qw_sniffer *file, int32_t index, qw_error *err) {
    const qw_reader *reader = file->reader;
    if (index >= file->head.count) return QW_OK;
    const int64_t line = file->head.records[index].line;
    const profile row = profile_of(file, index);
    if (row.n_numbers > 0) return QW_OK;
    if (row.n_words > 0 && !reader->has_header && !fits(file, index)) {
        return QW_FAIL_AT(reader, line, -1, err,
                          "this looks like a header of %lld names, but the rows have %lld fields",
                          (long long)file->head.widths[index], (long long)file->head.width);
    }
    const bool has_only_dashes =
        row.n_dashes == row.n_filled && row.n_marks > 0 && file->head.width > 1;
    if (reader->has_header &&
        (row.n_rules == row.n_filled || (has_only_dashes && !reader->dialect.keeps_empty_rows))) {
        qw_start_rows_at(file, file->head.records[index], true);
        return QW_OK;
    }
    if (reader->has_header && has_only_dashes) {
        return QW_FAIL_AT(
            reader, line, -1, err,
            "these dashes could be a row of units or a row of missing values. Remove the "
            "row, or write NA for each");
    }
    if (reader->has_header && row.n_words > 0 && row.n_marks > 1) {
        return QW_FAIL_AT(reader, line, -1, err,
                          "this looks like a second row of names or a row of units, with words "
                          "where the rows have numbers. Keep only one row of names");
    }
    return QW_OK;
}

qw_status qw_find_table(qw_sniffer *file, qw_error *err) {
    qw_reader *reader = file->reader;
    const qw_toggle mode = reader->params->header;
    const qw_file_head *lines = &file->head;
    QW_CHECK(study_rows(file, err));
    QW_CHECK(QW_CALLOC(&reader->fields, lines->width, err));
    reader->n_fields = (int32_t)lines->width;

    const int32_t header = find_header(file);
    int32_t first = header >= 0 && mode != QW_TOGGLE_OFF ? header : find_first_record(file);
    const qw_file_record record = lines->records[first];
    if (mode == QW_TOGGLE_OFF && header >= first && profile_of(file, header).n_words > 0 &&
        profile_of(file, header).n_numbers == 0) {
        return QW_FAIL_AT(reader, lines->records[header].line, -1, err,
                          "this looks like a header. Give header=true");
    }
    if (mode == QW_TOGGLE_AUTO && header == 0 && counts_columns(file, 0) &&
        profile_of(file, 0).n_numbers == profile_of(file, 0).n_filled &&
        profile_of(file, 0).n_filled == lines->width && counting_header(file) == QW_TOGGLE_AUTO) {
        return QW_FAIL_AT(reader, record.line, -1, err,
                          "this could be a row, or a header that numbers the columns. Give "
                          "header=true or header=false");
    }
    if (first > 0) {
        qw_reader_warn(reader, record.line, -1,
                       "the table starts here; \"%.*s\" and anything else above is left out",
                       QW_SPAN(lines->records[0].text));
    }
    if ((mode == QW_TOGGLE_AUTO && header >= 0) || (mode == QW_TOGGLE_ON && fits(file, first))) {
        QW_CHECK(take_names(file, record, err));
        if (mode == QW_TOGGLE_AUTO && profile_of(file, first).n_numbers > 0) {
            qw_reader_warn(reader, record.line, -1,
                           "this is taken for the header, though it has numbers. If it is a row, "
                           "give header=false");
        }
    } else if (mode == QW_TOGGLE_ON) {
        return QW_FAIL_AT(reader, record.line, -1, err,
                          "the header has %lld names, but the rows have %lld fields",
                          (long long)lines->widths[first], (long long)lines->width);
    }
    qw_start_rows_at(file, record, reader->has_header);
    /* Rows of bare delimiters at the very top are rows too, if any are. */
    if (!reader->has_header && first == 0)
        qw_start_rows_at(file, (qw_file_record){file->text, file->first_line}, false);
    return check_first_row(file, first + reader->has_header, err);
}
