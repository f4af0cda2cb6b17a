#include "base/gzip.h"

#include "base/handle.h"
#include "base/log.h"
#include "base/memory.h"

/* Declared here, like the GPU driver's functions, so that a build needs only the zlib that every
 * system has, and not its headers. */
struct gzFile_s;
struct gzFile_s *gzdopen(int descriptor, const char *mode);
int gzread(struct gzFile_s *file, void *buffer, unsigned size_bytes);
const char *gzerror(struct gzFile_s *file, int *code);
int gzclose_r(struct gzFile_s *file);

enum { ZLIB_OUT_OF_MEMORY = -4, BLOCK_BYTES = 1 << 18 };

static qw_status unpack(struct gzFile_s *file, const char *path, char *block, qw_input *to,
                        qw_error *err) {
    int code = 0;
    for (int n_read; (n_read = gzread(file, block, BLOCK_BYTES)) > 0;) {
        QW_CHECK(qw_progress("unpacking", qw_input_size(to), 0, err));
        QW_CHECK(qw_input_extend(to, block, (size_t)n_read, err));
    }
    (void)gzerror(file, &code);
    if (code == 0) return QW_OK;
    if (code == ZLIB_OUT_OF_MEMORY)
        return QW_FAIL(err, QW_ERROR_MEMORY, "Out of memory unpacking %s", path);
    return QW_FAIL(err, QW_ERROR_FORMAT, "%s is compressed with gzip, but is damaged or cut short",
                   path);
}

qw_status qw_gzip_unpack(qw_input *packed, const char *path, qw_input **out, qw_error *err) {
    char *block;
    int descriptor;
    QW_CHECK(qw_input_temporary(path, out, err));
    QW_CHECK(qw_input_descriptor(packed, &descriptor, err));
    struct gzFile_s *file = gzdopen(descriptor, "rb");
    if (!file) {
        qw_descriptor_close(descriptor);
        return QW_FAIL(err, QW_ERROR_MEMORY, "Out of memory unpacking %s", path);
    }
    qw_status status = QW_MALLOC(&block, BLOCK_BYTES, err);
    if (status == QW_OK) status = unpack(file, path, block, *out, err);
    qw_free(block);
    (void)gzclose_r(file);
    return status;
}
