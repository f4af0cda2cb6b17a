/* A file as UTF-8 text that threads can read anywhere. A pipe, a gzipped file, or one in UTF-16 or
 * UTF-32, is first copied to a temporary file that has no name. */
#ifndef QW_READER_STREAM_H
#define QW_READER_STREAM_H

#include "base/file.h"
#include "base/span.h"
#include "base/text.h"

typedef struct qw_stream {
    qw_input *input;
    int64_t start; /* past any byte-order mark */
    int64_t end;
} qw_stream;

/* Refuses archives, spreadsheets and other files that are not text, saying what they are. */
qw_status qw_stream_open(qw_stream *stream, const char *path, qw_error *err);
void qw_stream_close(qw_stream *stream);

/* Room for a part of a stream. All zeros is an empty one; qw_free() releases `bytes`. */
typedef struct qw_text_window {
    char *bytes;
    size_t capacity;
} qw_text_window;

/* Reads bytes `first` up to `last`, or up to the end of the stream. */
qw_status qw_stream_read(const qw_stream *stream, int64_t first, int64_t last,
                         qw_text_window *window, qw_span *out, qw_error *err);

bool qw_is_utf8(qw_span text);

/* Adds Windows-1252 text as UTF-8. False if it is not that either. */
bool qw_add_windows_text(qw_text *text, qw_span bytes);

#endif
