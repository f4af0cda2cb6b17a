#ifndef _XOPEN_SOURCE
#define _XOPEN_SOURCE 700 /* NOLINT: for realpath */
#endif
#include "base/handle.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/posix/status.h"

qw_handle qw_handle_open_to_read(const char *path) {
    return open(path, O_RDONLY | O_CLOEXEC);
}

qw_handle qw_handle_open_stream(const char *path) {
    if (strcmp(path, "/dev/stdout") == 0) return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    return open(path, O_WRONLY | O_CLOEXEC);
}

static int create(const char *path, int use, mode_t permissions, bool *name_is_taken) {
    const int file = open(path, use | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
    *name_is_taken = file < 0 && errno == EEXIST;
    return file;
}

qw_handle qw_handle_create(const char *path, const char *like, bool *name_is_taken) {
    struct stat status;
    const bool is_copied = like && stat(like, &status) == 0;
    const mode_t permissions = is_copied ? status.st_mode & 0777 : 0666;
    const int file = create(path, O_WRONLY, permissions, name_is_taken);
    if (file >= 0 && is_copied) (void)fchmod(file, permissions); /* whatever the umask */
    return file;
}

qw_handle qw_handle_create_scratch(const char *path, bool *name_is_taken) {
    const int file = create(path, O_RDWR | O_APPEND, 0600, name_is_taken);
    if (file >= 0) (void)unlink(path);
    return file;
}

qw_path_info qw_handle_describe(qw_handle file) {
    struct stat status;
    return fstat((int)file, &status) == 0 ? qw_path_info_of(&status) : (qw_path_info){0};
}

int64_t qw_handle_read(qw_handle file, int64_t offset, void *buffer, uint32_t size_bytes) {
    for (;;) {
        const ssize_t count = offset == QW_NEXT_BYTES
                                  ? read((int)file, buffer, size_bytes)
                                  : pread((int)file, buffer, size_bytes, offset);
        if (count >= 0 || errno != EINTR) return count;
    }
}

int64_t qw_handle_write(qw_handle file, const void *bytes, uint32_t size_bytes) {
    const ssize_t count = write((int)file, bytes, size_bytes);
    return count < 0 && errno == EINTR ? 0 : count;
}

bool qw_handle_flush(qw_handle file) {
    return fsync((int)file) == 0 || errno == EINVAL;
}

bool qw_handle_close(qw_handle file) {
    return close((int)file) == 0;
}

char *qw_path_resolve(const char *path) {
    return realpath(path, NULL);
}

bool qw_path_replace(const char *from, const char *to) {
    return rename(from, to) == 0;
}

void qw_path_remove(const char *path) {
    (void)unlink(path);
}

void qw_temporary_folder(char out[QW_FOLDER_BYTES]) {
    const char *chosen = getenv("TMPDIR");
    (void)snprintf(out, QW_FOLDER_BYTES, "%s", chosen && *chosen ? chosen : "/tmp");
}
