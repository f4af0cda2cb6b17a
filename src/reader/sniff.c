/* Finding, from the head of a file, its dialect. */
#include "base/memory.h"
#include "base/number.h"
#include "math/portable.h"
#include "reader/sniffer.h"

enum {
    HEAD_BYTES = 1 << 16,
    MAX_HEAD_BYTES = 1 << 28,
    MIN_HEAD_RECORDS = 8,
};

static void split_head(const qw_sniffer *file, char delimiter, qw_file_head *out) {
    out->dialect = (qw_dialect){.delimiter = delimiter};
    out->count = 0;
    qw_records records = qw_records_open(out->dialect, file->text, file->first_line);
    qw_file_record record;
    while (out->count < QW_MAX_HEAD_RECORDS && qw_records_next(&records, &record)) {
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

static qw_status read_head(qw_sniffer *file, qw_error *err) {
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

/* Several labels with commas between them. They are refused, but as LibSVM. */
static const char *scan_labels(qw_span line) {
    double value;
    const char *stop = qw_scan_double(line.at, line.end, &value);
    while (stop && stop < line.end && *stop == ',')
        stop = qw_scan_double(stop + 1, line.end, &value);
    return stop;
}

/* A number at most, and then an index:value entry. */
static bool starts_as_libsvm(qw_span line, bool *has_entry, bool *has_query) {
    double value;
    int64_t index;
    line = qw_span_trim(qw_span_cut(&line, '#'));
    const char *stop = scan_labels(line);
    if (line.at == line.end || stop == line.end) return true;
    if (stop && qw_is_space(*stop)) line = qw_span_trim((qw_span){stop, line.end});
    const qw_span key = qw_span_cut(&line, ':');
    stop = qw_scan_double(line.at, line.end, &value);
    *has_query = qw_span_is(key, "qid");
    *has_entry = *has_query ||
                 (stop && (stop == line.end || qw_is_space(*stop)) && qw_span_int64(key, &index));
    return *has_entry;
}

/* 9:30 is also an entry. A table shows by rows of one width, in which all that has a colon is a
 * time, and by tabs or by other values after those. */
static bool is_table_of_times(qw_sniffer *file, char delimiter) {
    const qw_file_head *lines = &file->head;
    bool is_table = delimiter == '\t';
    split_head(file, delimiter, &file->head);
    if (lines->width < 2 || lines->n_fitting + 1 < lines->count) return false;
    for (int32_t i = lines->count > 1; i < lines->count; i++) {
        qw_splitter splitter = qw_splitter_open(lines->dialect, lines->records[i].text);
        qw_field_text raw;
        for (int32_t field = 0; qw_splitter_next(&splitter, &raw); field++) {
            const bool has_colon = memchr(raw.text.at, ':', qw_span_size(raw.text));
            if (has_colon && qw_text_meaning(raw.text) != QW_MEANS_TIME) return false;
            is_table |= field > 0 && !has_colon;
        }
    }
    return is_table;
}

/* With header=true, LightGBM lets a first line of names stand above LibSVM rows. */
static bool is_libsvm(qw_sniffer *file) {
    bool has_entry = false;
    const qw_file_head *lines = &file->head;
    for (int32_t i = file->reader->params->header == QW_TOGGLE_ON; i < lines->count; i++) {
        const qw_span line = lines->records[i].text;
        if (!starts_as_libsvm(line, &has_entry, &file->reader->has_query_ids) || has_entry) break;
    }
    if (!has_entry || is_table_of_times(file, '\t') || is_table_of_times(file, ' ')) return false;
    split_head(file, ',', &file->head);
    return true;
}

static int64_t count_numbers(const qw_file_head *lines, int32_t index) {
    qw_splitter splitter = qw_splitter_open(lines->dialect, lines->records[index].text);
    int64_t count = 0;
    for (qw_field_text raw; qw_splitter_next(&splitter, &raw);) {
        count += qw_means_value(qw_text_meaning(raw.text));
    }
    return count;
}

/* Of the delimiters that split most records alike: tabs, or else the one that gives most numbers,
 * which tells 1;2,5 from 1,2,a;b. */
static char choose_delimiter(qw_sniffer *file) {
    static const char candidates[] = {'\t', ';', '|', ','};
    int32_t n_fitting[sizeof candidates] = {0};
    int64_t n_numbers[sizeof candidates] = {0};
    int32_t most_fitting = 0;
    qw_file_head *lines = &file->head;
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
static char declared_delimiter(qw_sniffer *file) {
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

static qw_status find_layout(qw_sniffer *file, qw_error *err) {
    qw_reader *reader = file->reader;
    QW_CHECK(read_head(file, err));
    char delimiter = reader->dialect.delimiter;
    if (!delimiter) delimiter = declared_delimiter(file);
    if (!delimiter && is_libsvm(file)) {
        reader->dialect = (qw_dialect){.delimiter = ' ', .is_libsvm = true};
        qw_start_rows_at(file, file->head.records[0], reader->params->header == QW_TOGGLE_ON);
        return QW_OK;
    }
    if (!delimiter) delimiter = choose_delimiter(file);
    reader->dialect.delimiter = delimiter;
    split_head(file, delimiter, &file->head);
    if (file->head.count == 0) return QW_FAIL(err, QW_ERROR_FORMAT, "%s is empty", reader->path);
    QW_CHECK(qw_find_table(file, err));
    reader->dialect.keeps_blank_lines = reader->dialect.keeps_empty_rows && reader->n_fields == 1;
    return QW_OK;
}

qw_status qw_reader_sniff(qw_reader *reader, const qw_schema *known, qw_error *err) {
    qw_sniffer *file;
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
