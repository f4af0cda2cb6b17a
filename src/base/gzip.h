/* Unpacking gzip, which zlib does. */
#ifndef QW_BASE_GZIP_H
#define QW_BASE_GZIP_H

#include "base/file.h"

/* Unpacks all of a regular file into a temporary one, which is the caller's even on failure. `path`
 * is for messages. */
qw_status qw_gzip_unpack(qw_input *packed, const char *path, qw_input **out, qw_error *err);

#endif
