/* Finding, from the head of a file, its dialect, its header and where its rows start. */
#include "base/memory.h"
#include "base/number.h"
#include "math/portable.h"
#include "reader/reader.h"

enum {
    HEAD_BYTES = 1 << 16,
    MAX_HEAD_BYTES = 1 << 28,
    MAX_HEAD_RECORDS = 200,
    MIN_HEAD_RECORDS = 8,
    MAX_TITLE_RECORDS = 50,
};

/* The first records that are not blank, under one dialect. */
typedef struct head {
    qw_dialect dialect;
    qw_file_record records[MAX_HEAD_RECORDS];
    int64_t widths[MAX_HEAD_RECORDS];
    int32_t count;
    int64_t width;     /* the most common */
    int32_t n_fitting; /* records of that width */
} head;

typedef struct sniffer {
    qw_reader *reader;
    const qw_schema *known;
    qw_text_window window;
    qw_span text;
    int64_t first_line;
    bool is_all;
    head head;
    bool *is_numeric; /* for each field, in the later rows */
} sniffer;

static void split_head(const sniffer *file, char delimiter, head *out) {
    out->dialect = (qw_dialect){.delimiter = delimiter};
    out->count = 0;
    qw_records records = qw_records_open(out->dialect, file->text, file->first_line);
    qw_file_record record;
    while (out->count < MAX_HEAD_RECORDS && qw_records_next(&records, &record)) {
        if (records.is_cut && !file->is_all && out->count > 0) break;
        if (qw_record_is_blank(out->dialect, record.text)) continue;
        out->widths[out->count] = qw_splitter_count(qw_splitter_open(out->dialect, record.text));
        out->records[out->count++] = record;
    }
    out->width = 0;
    out->n_fitting = 0;
    for (int32_t i = 0; i < out->count; i++) {
        /* In a short file, titles may outnumber the rows. */
        int32_t n_fitting = 0;
        for (int32_t j = i; j < out->count; j++) n_fitting += out->widths[j] == out->widths[i];
        const bool ends_file = i > 0 && out->width == 1 && out->widths[i] > 1 &&
                               n_fitting == out->count - i && n_fitting > 1;
        if (n_fitting < out->n_fitting && !ends_file) continue;
        if (n_fitting == out->n_fitting && out->widths[i] < out->width) continue;
        out->width = out->widths[i];
        out->n_fitting = n_fitting;
    }
}

static qw_status read_head(sniffer *file, qw_error *err) {
    const qw_stream *stream = &file->reader->stream;
    for (int64_t size = HEAD_BYTES;; size *= 8) {
        QW_CHECK(qw_stream_read(stream, stream->start, stream->start + size, &file->window,
                                &file->text, err));
        file->is_all = stream->start + size >= stream->end;
        split_head(file, ',', &file->head);
        if (file->is_all || file->head.count >= MIN_HEAD_RECORDS || size >= MAX_HEAD_BYTES) break;
    }
    if (file->head.count > 0) return QW_OK;
    return QW_FAIL(err, QW_ERROR_FORMAT, "%s is empty", file->reader->path);
}

/* ---- The dialect ---------------------------------------------------------------------------- */

/* A number at most, and then an index:value entry. */
static bool starts_as_libsvm(qw_span line, bool *has_entry, bool *has_query) {
    double value;
    int64_t index;
    line = qw_span_trim(qw_span_cut(&line, '#'));
    const char *stop = qw_scan_double(line.at, line.end, &value);
    if (line.at == line.end || stop == line.end) return true;
    if (stop && qw_is_space(*stop)) line = qw_span_trim((qw_span){stop, line.end});
    const qw_span key = qw_span_cut(&line, ':');
    stop = qw_scan_double(line.at, line.end, &value);
    *has_query = qw_span_is(key, "qid");
    *has_entry = *has_query ||
                 (stop && (stop == line.end || qw_is_space(*stop)) && qw_span_int64(key, &index));
    return *has_entry;
}

/* With header=true, LightGBM lets a first line of names stand above LibSVM rows. */
static bool is_libsvm(const sniffer *file) {
    bool has_entry = false;
    const head *lines = &file->head;
    for (int32_t i = file->reader->params->header == QW_TOGGLE_ON; i < lines->count; i++) {
        const qw_span line = lines->records[i].text;
        if (!starts_as_libsvm(line, &has_entry, &file->reader->has_query_ids) || has_entry) break;
    }
    return has_entry;
}

static int64_t count_numbers(const head *lines, int32_t index) {
    qw_splitter splitter = qw_splitter_open(lines->dialect, lines->records[index].text);
    int64_t count = 0;
    for (qw_field_text raw; qw_splitter_next(&splitter, &raw);) {
        count += qw_means_value(qw_text_meaning(raw.text));
    }
    return count;
}

/* Of the delimiters that split most records alike: tabs, or else the one that gives most numbers,
 * which tells 1;2,5 from 1,2,a;b. */
static char choose_delimiter(sniffer *file) {
    static const char candidates[] = {'\t', ';', '|', ','};
    int32_t n_fitting[sizeof candidates] = {0};
    int64_t n_numbers[sizeof candidates] = {0};
    int32_t most_fitting = 0;
    head *lines = &file->head;
    for (size_t c = 0; c < sizeof candidates; c++) {
        split_head(file, candidates[c], lines);
        if (lines->width < 2) continue;
        n_fitting[c] = lines->n_fitting;
        most_fitting = QW_MAX(most_fitting, lines->n_fitting);
        for (int32_t i = 0; i < lines->count; i++) {
            if (lines->widths[i] == lines->width) n_numbers[c] += count_numbers(lines, i);
        }
    }
    int best = -1;
    for (int c = 0; c < (int)sizeof candidates && best != 0; c++) {
        if (n_fitting[c] == 0 || n_fitting[c] * 4 < most_fitting * 3) continue;
        if (best < 0 || n_numbers[c] > n_numbers[best] ||
            (n_numbers[c] == n_numbers[best] && n_fitting[c] > n_fitting[best])) {
            best = c;
        }
    }
    if (best >= 0) return candidates[best];
    split_head(file, ' ', lines);
    const bool has_columns = lines->width > 1 && lines->n_fitting * 4 >= lines->count * 3 &&
                             count_numbers(lines, lines->count - 1) * 2 > lines->width;
    return has_columns ? ' ' : '\t';
}

/* Excel takes a first line of sep=; as an instruction. */
static char declared_delimiter(sniffer *file) {
    qw_records lines = qw_records_open((qw_dialect){.is_libsvm = true}, file->text, 1);
    qw_file_record first;
    if (!qw_records_next(&lines, &first)) return 0;
    if (qw_span_skip(&first.text, "\"") && first.text.at < first.text.end) first.text.end--;
    if (!qw_span_skip(&first.text, "sep=") || qw_span_size(first.text) != 1) return 0;
    if (!strchr("\t;|, :~^", *first.text.at)) return 0;
    file->text = lines.rest;
    file->first_line++;
    return *first.text.at;
}

/* ---- The header ----------------------------------------------------------------------------- */

/* How a record compares with the later rows. */
typedef struct profile {
    int64_t n_filled;
    int64_t n_numbers; /* these three count only the fields that are numeric there */
    int64_t n_words;
    int64_t n_marks; /* whatever is written there, such as a dash */
    int64_t n_any_numbers;
    int64_t n_counting; /* fields that hold their own position, from 0 */
} profile;

static profile profile_of(const sniffer *file, int32_t index) {
    const head *lines = &file->head;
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
        out.n_words += is_numeric && kind == QW_MEANS_WORD;
        out.n_marks += is_numeric && raw.text.at < raw.text.end;
        out.n_counting += qw_span_int64(raw.text, &number) && number == out.n_counting;
    }
    return out;
}

/* Also finds how many fields are in use. */
static qw_status study_rows(sniffer *file, qw_error *err) {
    const head *lines = &file->head;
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
            if (is_later) balance[field] += qw_means_value(kind) - (kind == QW_MEANS_WORD);
        }
    }
    for (int32_t field = 0; field < lines->width; field++) {
        file->is_numeric[field] = balance[field] > 0;
    }
    qw_free(balance);
    return QW_OK;
}

static bool has_known_name(const sniffer *file, int32_t index) {
    const qw_schema *known = file->known;
    qw_span label = qw_span_of(file->reader->params->label_column);
    const bool label_is_named = qw_span_skip(&label, "name:");
    qw_splitter splitter = qw_splitter_open(file->head.dialect, file->head.records[index].text);
    qw_field_text raw;
    for (int32_t field = 0; qw_splitter_next(&splitter, &raw); field++) {
        if (qw_text_meaning(raw.text) != QW_MEANS_WORD) continue;
        if (label_is_named && qw_names_alike(raw.text, label)) return true;
        for (int32_t i = 0; known && known->has_names && i < known->n_columns && field < 16; i++) {
            if (qw_names_alike(raw.text, qw_span_of(known->names[i]))) return true;
        }
    }
    return false;
}

static bool fits(const sniffer *file, int32_t index) {
    const head *lines = &file->head;
    const int64_t width = lines->widths[index];
    return width >= file->reader->n_filled_fields &&
           (width <= lines->width || profile_of(file, index).n_filled <= lines->width);
}

static bool is_header(const sniffer *file, int32_t index) {
    const profile row = profile_of(file, index);
    if (!fits(file, index) || row.n_filled * 2 <= file->reader->n_filled_fields) return false;
    /* pandas numbers the columns that have no names. */
    const bool counts = row.n_counting >= 3 && row.n_counting == row.n_any_numbers &&
                        row.n_counting + 1 >= row.n_filled && index == 0;
    if (counts || (row.n_words > 0 && row.n_words >= row.n_numbers)) return true;
    return (row.n_words > 0 || row.n_numbers == 0) && has_known_name(file, index);
}

/* Whether a record may stand above a header: a title, or a name and a value. */
static bool is_title(const sniffer *file, int32_t index) {
    const profile row = profile_of(file, index);
    if (!fits(file, index)) return row.n_any_numbers * 2 <= row.n_filled + 1;
    return row.n_any_numbers < row.n_filled &&
           row.n_filled * 2 <= file->reader->n_filled_fields + 1;
}

/* The header's place among the records, or -1. */
static int32_t find_header(const sniffer *file) {
    const head *lines = &file->head;
    for (int32_t i = 0; i < QW_MIN(lines->count, MAX_TITLE_RECORDS); i++) {
        if (!is_header(file, i)) {
            if (is_title(file, i) || *lines->records[i].text.at == '#') continue;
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
static int32_t find_first_record(const sniffer *file) {
    int32_t index = 0;
    for (; index + 1 < file->head.count; index++) {
        if (*file->head.records[index].text.at == '#' && profile_of(file, index).n_numbers == 0) {
            continue;
        }
        const profile row = profile_of(file, index);
        const bool is_padded = row.n_words == 1 && file->head.width > 2;
        if (row.n_any_numbers > 0 || row.n_filled > 1 || (fits(file, index) && !is_padded)) break;
    }
    return index;
}

static qw_status take_names(sniffer *file, qw_file_record header, qw_error *err) {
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

static void start_rows_at(const sniffer *file, qw_file_record record, bool after_it) {
    qw_reader *reader = file->reader;
    qw_records rest =
        qw_records_open(reader->dialect, (qw_span){record.text.at, file->text.end}, record.line);
    if (after_it) qw_records_next(&rest, &record);
    reader->first_byte = reader->stream.start + (rest.rest.at - file->window.bytes);
    reader->first_line = rest.line;
}

/* What must not pass for the first row. */
static qw_status check_first_row(const sniffer *file, int32_t index, qw_error *err) {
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
    if (reader->has_header && row.n_words > 1) {
        return QW_FAIL_AT(reader, line, -1, err,
                          "this looks like a second row of names or a row of units, with words "
                          "where the rows have numbers. Keep only one row of names");
    }
    if (reader->has_header && row.n_marks > 1) {
        qw_reader_warn(
            reader, line, -1,
            "this row has no number where the others do. If it is a row of units, remove it");
    }
    return QW_OK;
}

static qw_status find_table(sniffer *file, qw_error *err) {
    qw_reader *reader = file->reader;
    const qw_toggle mode = reader->params->header;
    const head *lines = &file->head;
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
    start_rows_at(file, record, reader->has_header);
    /* Rows of bare delimiters at the very top are rows too, if any are. */
    if (!reader->has_header && first == 0)
        start_rows_at(file, (qw_file_record){file->text, file->first_line}, false);
    return check_first_row(file, first + reader->has_header, err);
}

static qw_status find_layout(sniffer *file, qw_error *err) {
    qw_reader *reader = file->reader;
    QW_CHECK(read_head(file, err));
    char delimiter = reader->dialect.delimiter;
    if (!delimiter) delimiter = declared_delimiter(file);
    if (!delimiter && is_libsvm(file)) {
        reader->dialect = (qw_dialect){.delimiter = ' ', .is_libsvm = true};
        start_rows_at(file, file->head.records[0], reader->params->header == QW_TOGGLE_ON);
        return QW_OK;
    }
    if (!delimiter) delimiter = choose_delimiter(file);
    reader->dialect.delimiter = delimiter;
    split_head(file, delimiter, &file->head);
    if (file->head.count == 0) return QW_FAIL(err, QW_ERROR_FORMAT, "%s is empty", reader->path);
    return find_table(file, err);
}

qw_status qw_reader_sniff(qw_reader *reader, const qw_schema *known, qw_error *err) {
    sniffer *file;
    QW_CHECK(QW_CALLOC(&file, 1, err));
    file->reader = reader;
    file->known = known;
    file->first_line = 1;
    const qw_status status = find_layout(file, err);
    qw_free(file->window.bytes);
    qw_free(file->is_numeric);
    qw_free(file);
    return status;
}
