/* What stat() says, in the words of base/path.h. */
#ifndef QW_BASE_POSIX_STATUS_H
#define QW_BASE_POSIX_STATUS_H

#include <sys/stat.h>

#include "base/path.h"

static inline qw_path_info qw_path_info_of(const struct stat *status) {
    const qw_path_kind other = S_ISDIR(status->st_mode) ? QW_PATH_FOLDER : QW_PATH_STREAM;
    return (qw_path_info){.kind = S_ISREG(status->st_mode) ? QW_PATH_FILE : other,
                          .size_bytes = status->st_size,
                          .identity = {(uint64_t)status->st_dev, status->st_ino}};
}

#endif
