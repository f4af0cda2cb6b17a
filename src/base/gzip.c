/* gzread() would be shorter, but it can take a file that is cut short for a whole one. */
#include "base/gzip.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/platform.h"

/* Declared here, like the GPU driver's functions, so that a build needs only the zlib that every
 * system has, and not its headers. zlib checks the size and the major version. */
typedef struct zlib_stream {
    const unsigned char *next_in;
    unsigned avail_in;
    qw_zlib_number total_in;
    unsigned char *next_out;
    unsigned avail_out;
    qw_zlib_number total_out;
    void *own_pointers[5];
    int data_type;
    qw_zlib_number own_numbers[2];
} zlib_stream;

int inflateInit2_(zlib_stream *stream, int window_bits, const char *version, int size_bytes);
int inflate(zlib_stream *stream, int flush);
int inflateReset(zlib_stream *stream);
int inflateEnd(zlib_stream *stream);

enum { ZLIB_OK = 0, ZLIB_END = 1, ZLIB_OUT_OF_MEMORY = -4, GZIP_WINDOW = 16 + 15 };
enum { BLOCK_BYTES = 1 << 18 };

static qw_status fail_with(int code, const char *path, qw_error *err) {
    if (code == ZLIB_OUT_OF_MEMORY)
        return QW_FAIL(err, QW_ERROR_MEMORY, "Out of memory unpacking %s", path);
    return QW_FAIL(err, QW_ERROR_FORMAT, "%s is compressed with gzip, but is damaged or cut short",
                   path);
}

/* A file is one or more members, each of which may be padded with zeros. */
static qw_status unpack(zlib_stream *stream, qw_input *from, const char *path,
                        unsigned char *blocks, qw_input *to, qw_error *err) {
    for (int code = ZLIB_OK;;) {
        if (stream->avail_in == 0) {
            size_t n_read = 0;
            QW_CHECK(qw_input_read(from, blocks, BLOCK_BYTES, &n_read, err));
            if (n_read == 0) return code == ZLIB_END ? QW_OK : fail_with(code, path, err);
            stream->next_in = blocks;
            stream->avail_in = (unsigned)n_read;
        }
        if (code == ZLIB_END && *stream->next_in == 0) {
            stream->next_in++;
            stream->avail_in--;
            continue;
        }
        if (code == ZLIB_END) (void)inflateReset(stream);
        stream->next_out = blocks + BLOCK_BYTES;
        stream->avail_out = BLOCK_BYTES;
        code = inflate(stream, 0);
        if (code != ZLIB_OK && code != ZLIB_END) return fail_with(code, path, err);
        QW_CHECK(qw_progress("unpacking", qw_input_size(to), 0, err));
        QW_CHECK(qw_input_extend(to, blocks + BLOCK_BYTES, BLOCK_BYTES - stream->avail_out, err));
    }
}

qw_status qw_gzip_unpack(qw_input *packed, const char *path, qw_input **out, qw_error *err) {
    zlib_stream stream = {0};
    unsigned char *blocks = NULL;
    QW_CHECK(qw_input_temporary(path, out, err));
    QW_CHECK(qw_input_seek(packed, 0, err));
    const int code = inflateInit2_(&stream, GZIP_WINDOW, "1", sizeof stream);
    if (code != ZLIB_OK) return fail_with(code, path, err);
    qw_status status = QW_MALLOC(&blocks, 2 * BLOCK_BYTES, err);
    if (status == QW_OK) status = unpack(&stream, packed, path, blocks, *out, err);
    qw_free(blocks);
    (void)inflateEnd(&stream);
    return status;
}
