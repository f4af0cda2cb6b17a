/* Cutting a file into chunks of whole records, and going through them on all threads.
 *
 * Where a record starts depends on all the quotes before it. So each thread guesses that the first
 * line in its part starts a record, and afterwards the guesses are checked in order: a chunk that
 * does not begin where the one before it ended is scanned again. */

#include "base/log.h"
#include "base/memory.h"
#include "base/number.h"
#include "base/switches.h"
#include "math/portable.h"
#include "reader/reader.h"

enum {
    CHUNK_BYTES = 1 << 18,
    CHUNKS_PER_THREAD = 8, /* in a batch */
    MAX_BATCH_CHUNKS = 128,
    MAX_ROUND_CHUNKS = 1024, /* between two reports of progress */
    OVERRUN_BYTES = 1 << 13,
    MAX_GUESS_BYTES = 1 << 22,
    MAX_RECORD_BYTES = 1 << 28,
};

/* ---- Finding the chunks --------------------------------------------------------------------- */

typedef struct scan {
    qw_chunk chunk; /* with a start of -1 if it is not known */
    int64_t n_lines;
    int64_t last_column; /* LibSVM */
    bool has_commas;
} scan;

typedef struct scan_job {
    qw_reader *reader;
    int64_t chunk_bytes;
    scan *scans;
    int64_t first;
} scan_job;

/* Tests make chunks small, so that small files have many. */
static int64_t chunk_bytes(void) {
    const int64_t size_bytes = qw_switch("QUICKWOOD_CHUNK_BYTES", 0);
    return size_bytes > 0 ? QW_MIN(size_bytes, CHUNK_BYTES) : CHUNK_BYTES;
}

static void scan_entries(qw_span record, scan *out) {
    const qw_span entries = qw_span_cut(&record, '#');
    int64_t index = 0;
    for (const char *at = entries.at; at < entries.end; at++) {
        const uint8_t digit = (uint8_t)(*at - '0');
        if (*at == ':') {
            out->chunk.n_colons++;
            if (index < INT32_MAX) out->last_column = QW_MAX(out->last_column, index);
        }
        index = digit < 10 ? QW_MIN(index * 10 + digit, INT32_MAX) : 0;
    }
}

/* Counts the records that start in the first `n_bytes`. False if the text ends inside one. */
static bool scan_records(qw_records *records, int64_t n_bytes, bool is_all, scan *out) {
    const char *start = records->rest.at;
    qw_file_record record;
    while (records->rest.at - start < n_bytes && qw_records_next(records, &record)) {
        if (records->is_in_quotes || (records->is_cut && !is_all)) {
            out->n_lines = record.line;
            return false;
        }
        if (!qw_record_is_blank(records->dialect, record.text)) {
            out->chunk.n_rows++;
            if (records->dialect.is_libsvm) scan_entries(record.text, out);
        }
    }
    const size_t size_bytes = (size_t)(records->rest.at - start);
    out->n_lines = records->line;
    out->chunk.end = out->chunk.start + (int64_t)size_bytes;
    out->has_commas =
        memchr(start, records->dialect.delimiter == ',' ? '"' : ',', size_bytes) != NULL;
    return true;
}

/* Moves past the first line end. */
static void skip_line(qw_span *text) {
    while (text->at < text->end && *text->at != '\n' && *text->at != '\r') text->at++;
    if (!qw_span_skip(text, "\r\n") && text->at < text->end) text->at++;
}

/* Scans the records that start from `first` up to `last`. A guess begins with the first line that
 * does; otherwise one is known to start at `first`. */
static qw_status scan_chunk(const qw_reader *reader, qw_text_window *window, qw_chunk range,
                            bool is_guess, scan *out, qw_error *err) {
    const int64_t first = range.start - is_guess;
    for (int64_t overrun = OVERRUN_BYTES;; overrun *= 8) {
        const int64_t last = QW_MIN(QW_MAX(first, range.end) + overrun, reader->stream.end);
        const bool is_all = last == reader->stream.end;
        qw_span text;
        QW_CHECK(qw_stream_read(&reader->stream, first, last, window, &text, err));
        if (is_guess) skip_line(&text);
        const int64_t start = first + (text.at - window->bytes);
        qw_records records = qw_records_open(reader->dialect, text, 0);
        *out = (scan){.chunk.start = start, .last_column = -1};
        if (scan_records(&records, range.end - start, is_all, out)) return QW_OK;

        out->chunk.start = -1;
        if (!is_all && overrun < (is_guess ? MAX_GUESS_BYTES : MAX_RECORD_BYTES)) continue;
        if (is_guess) return QW_OK;
        return QW_FAIL_AT(reader, range.first_line + out->n_lines, -1, err, "%s",
                          records.is_in_quotes ? "a quote is opened and never closed"
                                               : "the line is longer than 256 MiB");
    }
}

static qw_chunk nominal_range(const scan_job *job, int64_t index) {
    const int64_t start = job->reader->first_byte + index * job->chunk_bytes;
    return (qw_chunk){.start = start, .end = start + job->chunk_bytes};
}

/* A guess that fails is made again in order, which then reports why. */
static void guess_task(void *context, int64_t task, int32_t thread) {
    const scan_job *job = context;
    const int64_t index = job->first + task;
    if (index == 0 || scan_chunk(job->reader, &job->reader->workers[thread].window,
                                 nominal_range(job, index), true, &job->scans[task], NULL)) {
        job->scans[task].chunk.start = -1;
    }
}

/* `next` has the start, line and row of the chunk to come. */
static qw_status accept(scan_job *job, int64_t task, qw_chunk *next, qw_error *err) {
    qw_reader *reader = job->reader;
    scan *found = &job->scans[task];
    next->end = nominal_range(job, job->first + task).end;
    if (next->start >= next->end) return QW_OK;
    if (found->chunk.start != next->start) {
        QW_CHECK(scan_chunk(reader, &reader->workers->window, *next, false, found, err));
    }
    found->chunk.first_line = next->first_line;
    found->chunk.first_row = next->first_row;
    if (found->chunk.n_rows > 0) reader->chunks[reader->n_chunks++] = found->chunk;
    reader->has_commas |= found->has_commas;
    reader->n_columns = (int32_t)QW_MAX(reader->n_columns, found->last_column + 1);
    next->start = found->chunk.end;
    next->first_line += found->n_lines;
    next->first_row += found->chunk.n_rows;
    return QW_OK;
}

qw_status qw_reader_find_chunks(qw_reader *reader, qw_error *err) {
    qw_status status = QW_OK;
    scan_job job = {.reader = reader, .chunk_bytes = chunk_bytes()};
    const int64_t n_parts = qw_divide_up(reader->stream.end - reader->first_byte, job.chunk_bytes);
    qw_chunk next = {.start = reader->first_byte, .first_line = reader->first_line};
    QW_TRY(QW_CALLOC(&reader->chunks, n_parts, err));
    QW_TRY(QW_CALLOC(&job.scans, QW_MIN(n_parts, MAX_ROUND_CHUNKS), err));
    for (; job.first < n_parts; job.first += MAX_ROUND_CHUNKS) {
        const int64_t n_tasks = QW_MIN(n_parts - job.first, MAX_ROUND_CHUNKS);
        QW_TRY(qw_progress("counting rows", next.start, reader->stream.end, err));
        qw_pool_run(reader->pool, n_tasks, guess_task, &job);
        for (int64_t task = 0; task < n_tasks; task++) QW_TRY(accept(&job, task, &next, err));
    }
    reader->n_rows = next.first_row;
done:
    qw_free(job.scans);
    return status;
}

/* ---- Going through them --------------------------------------------------------------------- */

static int64_t selected_row(qw_selection rows, int64_t index) {
    return rows.list ? rows.list[index] : index;
}

/* The first selected row that is not before `row`. */
static int64_t first_from(qw_selection rows, int64_t row) {
    while (rows.first < rows.last) {
        const int64_t middle = rows.first + (rows.last - rows.first) / 2;
        if (selected_row(rows, middle) < row) {
            rows.first = middle + 1;
        } else {
            rows.last = middle;
        }
    }
    return rows.first;
}

const qw_chunk *qw_reader_chunk_of(const qw_reader *reader, qw_selection rows, int64_t index) {
    const int64_t row = selected_row(rows, index);
    const qw_chunk *chunk = reader->chunks;
    for (int64_t count = reader->n_chunks; count > 1; count -= count / 2) {
        if (chunk[count / 2].first_row <= row) chunk += count / 2;
    }
    return chunk;
}

bool qw_reader_next_batch(const qw_reader *reader, qw_selection *rows, int64_t max_rows,
                          qw_selection *batch) {
    if (rows->first >= rows->last) return false;
    const int64_t n_chunks =
        QW_MIN((int64_t)qw_pool_size(reader->pool) * CHUNKS_PER_THREAD, MAX_BATCH_CHUNKS);
    const int64_t last_chunk =
        qw_reader_chunk_of(reader, *rows, rows->first) - reader->chunks + n_chunks;
    *batch = *rows;
    if (last_chunk < reader->n_chunks) {
        batch->last = first_from(*rows, reader->chunks[last_chunk].first_row);
    }
    batch->last = batch->first + QW_MIN(batch->last - batch->first, QW_MAX(max_rows, 1));
    rows->first = batch->last;
    return true;
}

bool qw_chunk_next(qw_chunk_rows *cursor, qw_file_record *out) {
    qw_selection *left = &cursor->left;
    while (left->first < left->last && qw_records_next(&cursor->records, out)) {
        if (qw_record_is_blank(cursor->records.dialect, out->text)) continue;
        if (cursor->row++ < selected_row(*left, left->first)) continue;
        left->first++;
        return true;
    }
    return false;
}

typedef struct visit_job {
    qw_reader *reader;
    qw_selection rows;
    const qw_chunk *chunks;
    qw_visit_fn *visit;
    void *context;
} visit_job;

static qw_status visit_chunk(const visit_job *job, const qw_chunk *chunk,
                             qw_reader_thread *worker) {
    const qw_reader *reader = job->reader;
    qw_chunk_rows cursor = {.chunk = chunk, .left = job->rows, .row = chunk->first_row};
    qw_span text;
    cursor.left.first = first_from(job->rows, chunk->first_row);
    cursor.left.last = first_from(job->rows, chunk->first_row + chunk->n_rows);
    if (cursor.left.first == cursor.left.last) return QW_OK;
    QW_CHECK(qw_stream_read(&reader->stream, chunk->start, chunk->end, &worker->window, &text,
                            &worker->error));
    cursor.records = qw_records_open(reader->dialect, text, chunk->first_line);
    QW_CHECK(job->visit(job->context, worker, &cursor));
    QW_CHECK(qw_text_check(&worker->scratch, &worker->error));
    if (cursor.left.first == cursor.left.last) return QW_OK;
    return QW_FAIL(&worker->error, QW_ERROR_FILE, "%s changed as it was read", reader->path);
}

/* Tasks start in order, so a thread's first failure is its earliest. */
static void visit_task(void *context, int64_t task, int32_t thread) {
    const visit_job *job = context;
    qw_reader_thread *worker = &job->reader->workers[thread];
    if (worker->status != QW_OK) return;
    worker->failed_chunk = task;
    worker->status = visit_chunk(job, &job->chunks[task], worker);
}

static qw_status earliest_failure(qw_reader *reader, qw_error *err) {
    const qw_reader_thread *earliest = NULL;
    for (int32_t i = 0; i < qw_pool_size(reader->pool); i++) {
        const qw_reader_thread *worker = &reader->workers[i];
        if (worker->status == QW_OK) continue;
        if (!earliest || worker->failed_chunk < earliest->failed_chunk) earliest = worker;
    }
    return earliest ? QW_FAIL(err, earliest->status, "%s", earliest->error.message) : QW_OK;
}

qw_status qw_reader_visit(qw_reader *reader, qw_selection rows, qw_visit_fn *visit, void *context,
                          qw_error *err) {
    visit_job job = {.reader = reader, .visit = visit, .context = context};
    while (qw_reader_next_batch(reader, &rows, INT64_MAX, &job.rows)) {
        job.chunks = qw_reader_chunk_of(reader, job.rows, job.rows.first);
        const qw_chunk *last = qw_reader_chunk_of(reader, job.rows, job.rows.last - 1);
        QW_CHECK(qw_progress("reading", job.chunks->start, reader->stream.end, err));
        qw_pool_run(reader->pool, last - job.chunks + 1, visit_task, &job);
        QW_CHECK(earliest_failure(reader, err));
    }
    return QW_OK;
}
