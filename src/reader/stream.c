#include "reader/stream.h"

#include <string.h>

#include "base/gzip.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/recode.h"
#include "dataset/file/format.h"
#include "math/portable.h"

enum { BLOCK_BYTES = 1 << 16, MAGIC_BYTES = 512, TAR_MAGIC_AT = 257 };

typedef struct signature {
    const char *bytes;
    size_t size_bytes;
    const char *meaning;
} signature;

#define SIGNATURE(bytes, meaning) \
    { bytes, sizeof(bytes) - 1, meaning }

static const signature foreign_files[] = {
    SIGNATURE("\x1F\x8B", "compressed with gzip twice: unpack it first"),
    SIGNATURE("BZh91AY", "compressed with bzip2: unpack it first"),
    SIGNATURE("\xFD"
              "7zXZ",
              "compressed with xz: unpack it first"),
    SIGNATURE("\x28\xB5\x2F\xFD", "compressed with zstd: unpack it first"),
    SIGNATURE("PK\x03\x04", "a ZIP archive or a spreadsheet: unpack it, or save it as CSV"),
    SIGNATURE("\xD0\xCF\x11\xE0", "a spreadsheet: save it as CSV"),
    SIGNATURE("PAR1\x15", "a Parquet file: load it in Python, or save it as CSV"),
    SIGNATURE("ARROW1\0", "an Arrow file: load it in Python, or save it as CSV"),
    SIGNATURE("\x93NUMPY", "a NumPy file: load it in Python, or save it as CSV"),
    SIGNATURE("tree\nversion=", "a model"),
    SIGNATURE(QW_DATASET_MAGIC, "a saved Dataset, which has only bins: use the text it came from"),
    SIGNATURE("______LightGBM_Binary", "a binary Dataset of LightGBM: use the text it came from"),
};

static const signature byte_order_marks[] = {
    SIGNATURE("\xFF\xFE\0\0", "UTF-32LE"),
    SIGNATURE("\0\0\xFE\xFF", "UTF-32BE"),
    SIGNATURE("\xFF\xFE", "UTF-16LE"),
    SIGNATURE("\xFE\xFF", "UTF-16BE"),
};

static const char *match(const signature *list, size_t count, qw_span start) {
    for (size_t i = 0; i < count; i++) {
        if (qw_span_size(start) < list[i].size_bytes) continue;
        if (memcmp(start.at, list[i].bytes, list[i].size_bytes) == 0) return list[i].meaning;
    }
    return NULL;
}

/* NULL for UTF-8. Without a mark, UTF-16 shows by the zeros in its first two characters. */
static const char *find_encoding(qw_span start) {
    const char *marked = match(byte_order_marks, QW_COUNT_OF(byte_order_marks), start);
    const char *at = start.at;
    if (marked || qw_span_size(start) < 4) return marked;
    if (at[0] && !at[1] && at[2] && !at[3]) return "UTF-16LE";
    return !at[0] && at[1] && !at[2] && at[3] ? "UTF-16BE" : NULL;
}

typedef struct copy {
    const char *path;
    const char *encoding; /* NULL to copy the bytes as they are */
    qw_input *to;
    char bytes[BLOCK_BYTES];
    qw_text converted;
    size_t n_held;
} copy;

/* Passes on what is held, except for a character that is not yet whole. */
static qw_status pass_on(copy *job, bool is_last, qw_error *err) {
    if (!job->encoding) {
        const size_t size_bytes = job->n_held;
        job->n_held = 0;
        return qw_input_extend(job->to, job->bytes, size_bytes, err);
    }
    qw_span rest = {job->bytes, job->bytes + job->n_held};
    job->converted.size_bytes = 0;
    const qw_recode_result result = qw_recode(job->encoding, &rest, &job->converted);
    if (result == QW_UNKNOWN_ENCODING) {
        return QW_FAIL(err, QW_ERROR_FORMAT,
                       "%s is %s, which this system's C library cannot convert: save it as UTF-8",
                       job->path, job->encoding);
    }
    if (result == QW_NOT_IN_ENCODING || (result == QW_RECODED_BUT_END && is_last)) {
        return QW_FAIL(err, QW_ERROR_FORMAT, "%s starts as %s, but is damaged or cut short",
                       job->path, job->encoding);
    }
    QW_CHECK(qw_text_check(&job->converted, err));
    job->n_held = qw_span_size(rest);
    memmove(job->bytes, rest.at, job->n_held);
    return qw_input_extend(job->to, job->converted.data, job->converted.size_bytes, err);
}

static qw_status copy_rest(copy *job, qw_input *from, qw_error *err) {
    QW_CHECK(qw_input_temporary(job->path, &job->to, err));
    for (bool is_last = false; !is_last;) {
        const size_t room = BLOCK_BYTES - job->n_held;
        size_t n_read;
        QW_CHECK(qw_progress("reading", qw_input_size(job->to), 0, err));
        QW_CHECK(qw_input_read(from, job->bytes + job->n_held, room, &n_read, err));
        job->n_held += n_read;
        is_last = n_read < room;
        QW_CHECK(pass_on(job, is_last, err));
    }
    return QW_OK;
}

/* Replaces the stream's input, of which `start` has been read, with a temporary copy. */
static qw_status use_copy(qw_stream *stream, const char *path, qw_span start, qw_error *err) {
    copy *job = NULL;
    QW_CHECK(QW_CALLOC(&job, 1, err));
    job->path = path;
    job->encoding = find_encoding(start);
    job->n_held = qw_span_size(start);
    memcpy(job->bytes, start.at, job->n_held);
    const qw_status status = copy_rest(job, stream->input, err);
    qw_input_close(stream->input);
    stream->input = job->to;
    qw_text_free(&job->converted);
    qw_free(job);
    return status;
}

static qw_status read_start(qw_stream *stream, char *magic, qw_span *out, qw_error *err) {
    size_t n_read;
    if (qw_input_size(stream->input) >= 0) QW_CHECK(qw_input_seek(stream->input, 0, err));
    QW_CHECK(qw_input_read(stream->input, magic, MAGIC_BYTES, &n_read, err));
    *out = (qw_span){magic, magic + n_read};
    return QW_OK;
}

static qw_status use_unpacked(qw_stream *stream, const char *path, qw_span start, qw_error *err) {
    qw_input *unpacked = NULL;
    if (qw_input_size(stream->input) < 0) QW_CHECK(use_copy(stream, path, start, err));
    const qw_status status = qw_gzip_unpack(stream->input, path, &unpacked, err);
    qw_input_close(stream->input);
    stream->input = unpacked;
    return status;
}

static qw_status check_is_text(const char *path, qw_span start, qw_error *err) {
    static const signature archives[] = {SIGNATURE("ustar\0", "a tar archive: unpack it first"),
                                         SIGNATURE("ustar  \0", "a tar archive: unpack it first")};
    const char *foreign = match(foreign_files, QW_COUNT_OF(foreign_files), start);
    if (!foreign && qw_span_size(start) > TAR_MAGIC_AT)
        foreign =
            match(archives, QW_COUNT_OF(archives), (qw_span){start.at + TAR_MAGIC_AT, start.end});
    if (!foreign) return QW_OK;
    return QW_FAIL(err, QW_ERROR_FORMAT, "%s is not CSV, TSV or LibSVM text, but %s", path,
                   foreign);
}

qw_status qw_stream_open(qw_stream *stream, const char *path, qw_error *err) {
    char magic[MAGIC_BYTES];
    qw_span start;
    QW_CHECK(qw_input_open(path, &stream->input, err));
    QW_CHECK(read_start(stream, magic, &start, err));
    if (qw_span_size(start) >= 2 && memcmp(magic, "\x1F\x8B", 2) == 0) {
        QW_CHECK(use_unpacked(stream, path, start, err));
        QW_CHECK(read_start(stream, magic, &start, err));
    }
    QW_CHECK(check_is_text(path, start, err));
    if (find_encoding(start) || qw_input_size(stream->input) < 0) {
        QW_CHECK(use_copy(stream, path, start, err));
        QW_CHECK(read_start(stream, magic, &start, err));
    }
    while (qw_span_skip(&start, "\xEF\xBB\xBF")) stream->start += 3;
    stream->end = qw_input_size(stream->input);
    return QW_OK;
}

void qw_stream_close(qw_stream *stream) {
    qw_input_close(stream->input);
}

qw_status qw_stream_read(const qw_stream *stream, int64_t first, int64_t last,
                         qw_text_window *window, qw_span *out, qw_error *err) {
    const size_t size_bytes = (size_t)QW_MAX(QW_MIN(last, stream->end) - first, 0);
    size_t n_read;
    QW_CHECK(QW_RESERVE(&window->bytes, &window->capacity, size_bytes + 1, err));
    QW_CHECK(qw_input_read_at(stream->input, first, window->bytes, size_bytes, &n_read, err));
    if (n_read < size_bytes) return QW_FAIL(err, QW_ERROR_FILE, "The file shrank as it was read");
    *out = (qw_span){window->bytes, window->bytes + size_bytes};
    return QW_OK;
}

bool qw_is_utf8(qw_span text) {
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    while (text.at < text.end) {
        const uint8_t lead = (uint8_t)*text.at++;
        if (lead < 0x80) continue;
        const int n_more = lead >= 0xF0 ? 3 : 1 + (lead >= 0xE0);
        uint32_t code = lead & (0x3FU >> n_more);
        if (lead < 0xC2 || lead > 0xF4 || text.end - text.at < n_more) return false;
        for (int i = 0; i < n_more; i++, text.at++) {
            if ((*text.at & 0xC0) != 0x80) return false;
            code = code << 6 | (*text.at & 0x3FU);
        }
        if (code < least[n_more] || code > 0x10FFFF || (code >> 11) == 0x1B) return false;
    }
    return true;
}

bool qw_add_windows_text(qw_text *text, qw_span bytes) {
    return qw_recode("WINDOWS-1252", &bytes, text) == QW_RECODED;
}
