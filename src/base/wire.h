/* Writing and reading bytes, for saved Datasets and for what ranks send each other.
 *
 * Integers take 8 bytes, and everything is little-endian. Both sides remember their first failure
 * and do nothing after it, so that callers need to test only before they rely on a value. */
#ifndef QW_BASE_WIRE_H
#define QW_BASE_WIRE_H

#include "base/file.h"
#include "base/text.h"

/* CRC-32 as zlib and PNG have it; it starts at 0. */
uint32_t qw_crc32(uint32_t crc, const void *bytes, size_t size_bytes);

typedef struct qw_writer {
    qw_output *file; /* NULL to keep everything in `buffer` */
    qw_text buffer;
    uint32_t crc; /* of all that was written */
    qw_status status;
    qw_error *err;
} qw_writer;

void qw_write_bytes(qw_writer *writer, const void *bytes, size_t size_bytes);
void qw_write_int(qw_writer *writer, int64_t value);

/* Its length, then its bytes. */
void qw_write_string(qw_writer *writer, const char *text);

/* Empties the buffer into the file, if there is one, and returns the first failure. */
qw_status qw_writer_flush(qw_writer *writer);

typedef struct qw_cursor {
    qw_input *file; /* NULL if all is in memory already */
    const uint8_t *at;
    size_t n_ready; /* bytes from `at` on */
    uint8_t *buffer;
    int64_t left_bytes; /* in all */
    uint32_t crc;       /* of all that was read */
    qw_status status;
    qw_error *err;
} qw_cursor;

qw_cursor qw_cursor_of_memory(const void *bytes, size_t size_bytes, qw_error *err);

/* The caller frees its `buffer`. */
qw_cursor qw_cursor_of_file(qw_input *file, qw_error *err);

/* Records that the content is malformed, unless `holds`. Returns whether all is still well. */
bool qw_read_expect(qw_cursor *cursor, bool holds, const char *what);

/* Whether `count` items of this size are left to read, so that allocating them is safe. */
bool qw_read_has(qw_cursor *cursor, int64_t count, int64_t size_bytes, const char *what);

/* After a failure, what is read holds nothing of use: integers are `least`, and strings NULL. */
void qw_read_bytes(qw_cursor *cursor, void *out, size_t size_bytes);
int64_t qw_read_int(qw_cursor *cursor, int64_t least, int64_t most, const char *what);

/* The string is the caller's. */
char *qw_read_string(qw_cursor *cursor, const char *what);

/* Passes over an array in memory and returns where it is, at any alignment. It is not in `crc`. */
const void *qw_read_in_place(qw_cursor *cursor, int64_t count, int64_t size_bytes,
                             const char *what);

#endif
