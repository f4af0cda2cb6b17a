#include "reader/totals.h"

#include <math.h>
#include <stdatomic.h>

#include "base/memory.h"
#include "input/text_scan.h"

typedef struct caption_search {
    const qw_reader *reader;
    _Atomic(int64_t) line; /* of a row that was searched */
    _Atomic(bool) has_caption;
} caption_search;

static qw_status find_captions(void *context, qw_reader_thread *worker, qw_chunk_rows *cursor) {
    static const char *const captions[] = {"total",  "totals", "grand total", "sum",   "average",
                                           "mean",   "summe",  "gesamt",      "somme", "totale",
                                           "totaal", "Итого",  "合計",        "合计",  "합계"};
    (void)worker;
    caption_search *search = context;
    for (qw_file_record record; qw_chunk_next(cursor, &record);) {
        qw_splitter splitter = qw_splitter_open(search->reader->dialect, record.text);
        search->line = record.line;
        for (qw_field_text raw; qw_splitter_next(&splitter, &raw);)
            if (qw_is_among(qw_span_cut(&raw.text, ':'), captions, QW_COUNT_OF(captions)))
                search->has_caption = true;
    }
    return QW_OK;
}

/* "Total" and "Average" may be levels, so the label must be the rounded sum too, or the mean if no
 * other row has such a caption. Without one it takes a sum that chance would hardly give. */
qw_status qw_reader_check_totals(qw_reader *reader, const double *labels, qw_error *err) {
    enum { MIN_ROWS = 3, MIN_TERMS = 10 };
    const int64_t n_above = reader->n_rows - 1;
    double sum = 0;
    double greatest = 0;
    int64_t n_terms = 0;
    bool is_repeated = false;
    if (reader->dialect.is_libsvm || n_above < MIN_ROWS) return QW_OK;
    const double last = labels[n_above];
    for (int64_t i = 0; i < n_above; i++) {
        sum += labels[i];
        greatest = fmax(greatest, fabs(labels[i]));
        n_terms += labels[i] != 0;
        is_repeated |= labels[i] == last;
    }
    const bool is_sum = fabs(last - sum) < 0.005 * fabs(sum);
    const bool is_mean = !is_repeated && fabs(last * (double)n_above - sum) < 0.005 * fabs(sum);
    if (!is_sum && !is_mean) return QW_OK;

    caption_search row = {.reader = reader};
    const qw_selection last_only = {n_above, reader->n_rows, NULL};
    QW_CHECK(qw_reader_visit(reader, last_only, find_captions, &row, err));
    const bool is_plain =
        fabs(last - sum) < 1e-6 * fabs(sum) && n_terms >= MIN_TERMS && fabs(last) > 3 * greatest;
    if (!row.has_caption && !is_plain) return QW_OK;
    caption_search above = {.reader = reader};
    if (!is_sum)
        QW_CHECK(
            qw_reader_visit(reader, (qw_selection){0, n_above, NULL}, find_captions, &above, err));
    if (above.has_caption) return QW_OK;
    return QW_FAIL_AT(reader, row.line, -1, err,
                      "this is a row of totals: its label is the %s of those above. Remove it",
                      is_sum ? "sum" : "mean");
}
