#include "base/wire.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"
#include "math/values.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "arrays are written as they lie in memory");

enum { BUFFER_BYTES = 1 << 16, STEP_BYTES = 1 << 22, SLICES = 16 };

/* ---- The checksum --------------------------------------------------------------------------- */

/* Table k is for a byte that k more bytes follow. */
static uint32_t crc_tables[SLICES][256];

static void fill_crc_tables(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int32_t bit = 1; bit <= 8 * SLICES; bit++) {
            crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320U : 0);
            if (bit % 8 == 0) crc_tables[bit / 8 - 1][byte] = crc;
        }
    }
}

uint32_t qw_crc32(uint32_t crc, const void *bytes, size_t size_bytes) {
    static qw_once once = QW_ONCE_INIT;
    qw_once_run(&once, fill_crc_tables);
    const uint8_t *at = bytes;
    crc = ~crc;
    for (; size_bytes >= SLICES; size_bytes -= SLICES, at += SLICES) {
        const uint32_t first = crc ^ QW_LOAD_AS(uint32_t, at);
        crc = 0;
#pragma GCC unroll 16
        for (int32_t i = SLICES - 1; i >= 0; i--)
            crc ^= crc_tables[SLICES - 1 - i][i < 4 ? first >> 8 * i & 255 : at[i]];
    }
    while (size_bytes--) crc = crc >> 8 ^ crc_tables[0][(crc ^ *at++) & 255];
    return ~crc;
}

/* ---- Writing -------------------------------------------------------------------------------- */

qw_status qw_writer_flush(qw_writer *writer) {
    if (writer->status == QW_OK) writer->status = qw_text_check(&writer->buffer, writer->err);
    if (writer->status != QW_OK || !writer->file) return writer->status;
    writer->status =
        qw_output_write(writer->file, writer->buffer.data, writer->buffer.size_bytes, writer->err);
    writer->buffer.size_bytes = 0;
    return writer->status;
}

void qw_write_bytes(qw_writer *writer, const void *bytes, size_t size_bytes) {
    for (size_t done = 0; writer->status == QW_OK && done < size_bytes; done += STEP_BYTES) {
        const size_t step = QW_MIN(size_bytes - done, (size_t)STEP_BYTES);
        writer->crc = qw_crc32(writer->crc, (const char *)bytes + done, step);
        qw_text_append(&writer->buffer, (const char *)bytes + done, step);
        if (writer->buffer.size_bytes >= BUFFER_BYTES && qw_writer_flush(writer) == QW_OK &&
            done > 0)
            writer->status =
                qw_progress("Writing rows", (int64_t)done, (int64_t)size_bytes, writer->err);
    }
}

void qw_write_int(qw_writer *writer, int64_t value) {
    qw_write_bytes(writer, &value, sizeof value);
}

void qw_write_string(qw_writer *writer, const char *text) {
    qw_write_int(writer, (int64_t)strlen(text));
    qw_write_bytes(writer, text, strlen(text));
}

/* ---- Reading -------------------------------------------------------------------------------- */

qw_cursor qw_cursor_of_memory(const void *bytes, size_t size_bytes, qw_error *err) {
    return (qw_cursor){
        .at = bytes, .n_ready = size_bytes, .left_bytes = (int64_t)size_bytes, .err = err};
}

qw_cursor qw_cursor_of_file(qw_input *file, qw_error *err) {
    qw_cursor cursor = {.file = file, .left_bytes = qw_input_size(file), .err = err};
    cursor.status = QW_MALLOC(&cursor.buffer, STEP_BYTES, err);
    return cursor;
}

bool qw_read_expect(qw_cursor *cursor, bool holds, const char *what) {
    if (cursor->status == QW_OK && !holds)
        cursor->status = QW_FAIL(cursor->err, QW_ERROR_FORMAT, "The data is damaged: bad %s", what);
    return cursor->status == QW_OK;
}

bool qw_read_has(qw_cursor *cursor, int64_t count, int64_t size_bytes, const char *what) {
    if (cursor->status == QW_OK && size_bytes > 0 && count > cursor->left_bytes / size_bytes)
        cursor->status = QW_FAIL(cursor->err, QW_ERROR_FORMAT,
                                 "The data is damaged or cut short: it ends before its %s", what);
    return cursor->status == QW_OK;
}

static void advance(qw_cursor *cursor, size_t size_bytes) {
    cursor->at += size_bytes;
    cursor->n_ready -= size_bytes;
    cursor->left_bytes -= (int64_t)size_bytes;
}

static void refill(qw_cursor *cursor) {
    cursor->at = cursor->buffer;
    cursor->status =
        qw_input_read(cursor->file, cursor->buffer, STEP_BYTES, &cursor->n_ready, cursor->err);
    if (!qw_read_expect(cursor, cursor->n_ready > 0, "length")) return;
    const int64_t total = qw_input_size(cursor->file);
    cursor->status = qw_progress("Loading", total - cursor->left_bytes, total, cursor->err);
}

void qw_read_bytes(qw_cursor *cursor, void *out, size_t size_bytes) {
    qw_read_has(cursor, (int64_t)size_bytes, 1, "end");
    for (size_t done = 0; cursor->status == QW_OK && done < size_bytes;) {
        if (cursor->n_ready == 0) {
            refill(cursor);
            continue;
        }
        const size_t step = QW_MIN(size_bytes - done, cursor->n_ready);
        memcpy((uint8_t *)out + done, cursor->at, step);
        cursor->crc = qw_crc32(cursor->crc, cursor->at, step);
        advance(cursor, step);
        done += step;
    }
}

int64_t qw_read_int(qw_cursor *cursor, int64_t least, int64_t most, const char *what) {
    int64_t value = least;
    if (qw_read_has(cursor, 1, sizeof value, what)) qw_read_bytes(cursor, &value, sizeof value);
    return qw_read_expect(cursor, value >= least && value <= most, what) ? value : least;
}

char *qw_read_string(qw_cursor *cursor, const char *what) {
    const int64_t size = qw_read_int(cursor, 0, INT32_MAX, what);
    char *text = NULL;
    if (qw_read_has(cursor, size, 1, what))
        cursor->status = QW_CALLOC(&text, size + 1, cursor->err);
    if (!text) return NULL;
    qw_read_bytes(cursor, text, (size_t)size);
    if (qw_read_expect(cursor, (int64_t)strlen(text) == size, what)) return text;
    qw_free(text);
    return NULL;
}

const void *qw_read_in_place(qw_cursor *cursor, int64_t count, int64_t size_bytes,
                             const char *what) {
    const void *array = cursor->at;
    if (!qw_read_has(cursor, count, size_bytes, what)) return NULL;
    advance(cursor, (size_t)(count * size_bytes));
    return array;
}
