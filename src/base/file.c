#undef _GNU_SOURCE /* which would give another strerror_r */
#ifndef _XOPEN_SOURCE
#define _XOPEN_SOURCE 700 /* NOLINT: for realpath */
#endif
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/thread.h"

enum { MAX_TRANSFER_BYTES = 1 << 30, MAX_NAME_TRIES = 100 };

struct qw_input {
    int file;
    int64_t size_bytes;
    char *path;
};

struct qw_output {
    int file;
    char *path;
    char *temporary; /* NULL when writing directly, and once committed */
};

static qw_status fail_with_errno(const char *action, const char *path, qw_error *err) {
    char reason[256];
    if (strerror_r(errno, reason, sizeof reason) != 0) reason[0] = '\0';
    return QW_FAIL(err, QW_ERROR_FILE, "Could not %s %s: %s", action, path, reason);
}

static size_t transfer_size(size_t size_bytes) {
    return size_bytes < MAX_TRANSFER_BYTES ? size_bytes : MAX_TRANSFER_BYTES;
}

bool qw_file_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool qw_file_is_regular(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode);
}

qw_status qw_input_open(const char *path, qw_input **out, qw_error *err) {
    qw_status status = QW_OK;
    qw_input *input = NULL;
    *out = NULL;
    QW_CHECK(QW_CALLOC(&input, 1, err));
    struct stat info = {0};
    input->file = open(path, O_RDONLY | O_CLOEXEC);
    if (input->file < 0 || fstat(input->file, &info) != 0)
        QW_TRY(fail_with_errno("open", path, err));
    if (S_ISDIR(info.st_mode))
        QW_TRY(QW_FAIL(err, QW_ERROR_FILE, "Could not open %s: it is a folder", path));
    input->size_bytes = S_ISREG(info.st_mode) ? info.st_size : -1;
    QW_TRY(qw_string_copy(&input->path, path, err));
    *out = input;
    return QW_OK;
done:
    qw_input_close(input);
    return status;
}

void qw_input_close(qw_input *input) {
    if (!input) return;
    if (input->file >= 0) (void)close(input->file);
    qw_free(input->path);
    qw_free(input);
}

int64_t qw_input_size(const qw_input *input) {
    return input->size_bytes;
}

qw_status qw_input_read(qw_input *input, void *buffer, size_t size_bytes, size_t *n_read,
                        qw_error *err) {
    for (*n_read = 0; *n_read < size_bytes;) {
        const ssize_t count =
            read(input->file, (char *)buffer + *n_read, transfer_size(size_bytes - *n_read));
        if (count == 0) break;
        if (count < 0 && errno != EINTR) return fail_with_errno("read", input->path, err);
        if (count > 0) *n_read += (size_t)count;
    }
    return QW_OK;
}

qw_status qw_input_seek(qw_input *input, int64_t offset, qw_error *err) {
    if (lseek(input->file, offset, SEEK_SET) >= 0) return QW_OK;
    return fail_with_errno("go back in", input->path, err);
}

qw_status qw_input_read_at(const qw_input *input, int64_t offset, void *buffer, size_t size_bytes,
                           size_t *n_read, qw_error *err) {
    for (*n_read = 0; *n_read < size_bytes;) {
        const ssize_t count = pread(input->file, (char *)buffer + *n_read,
                                    transfer_size(size_bytes - *n_read), offset + (off_t)*n_read);
        if (count == 0) break;
        if (count < 0 && errno != EINTR) return fail_with_errno("read", input->path, err);
        if (count > 0) *n_read += (size_t)count;
    }
    return QW_OK;
}

qw_status qw_input_descriptor(const qw_input *input, int *out, qw_error *err) {
    *out = fcntl(input->file, F_DUPFD_CLOEXEC, 0);
    return *out >= 0 ? QW_OK : fail_with_errno("open", input->path, err);
}

qw_status qw_input_temporary(const char *path, qw_input **out, qw_error *err) {
    qw_status status = QW_OK;
    const char *folder = getenv("TMPDIR");
    qw_text name = {0};
    qw_text description = {0};
    QW_CHECK(QW_CALLOC(out, 1, err));
    (*out)->file = -1;
    if (!folder || !*folder) folder = "/tmp";
    qw_text_format(&name, "%s/quickwood-XXXXXX", folder);
    qw_text_format(&description, "a temporary copy of %s in %s", path, folder);
    QW_TRY(qw_text_take(&description, &(*out)->path, err));
    QW_TRY(qw_text_check(&name, err));
    (*out)->file = mkstemp(name.data);
    if ((*out)->file < 0) QW_TRY(fail_with_errno("write", (*out)->path, err));
    (void)unlink(name.data);
    (void)fcntl((*out)->file, F_SETFD, FD_CLOEXEC);
done:
    qw_text_free(&name);
    if (status != QW_OK) {
        qw_input_close(*out);
        *out = NULL;
    }
    return status;
}

qw_status qw_input_extend(qw_input *input, const void *bytes, size_t size_bytes, qw_error *err) {
    qw_output output = {.file = input->file, .path = input->path};
    QW_CHECK(qw_output_write(&output, bytes, size_bytes, err));
    input->size_bytes += (int64_t)size_bytes;
    return QW_OK;
}

qw_status qw_file_read(const char *path, char **out, size_t *size_bytes, qw_error *err) {
    qw_status status = QW_OK;
    qw_input *input = NULL;
    char *bytes = NULL;
    size_t capacity = 0;
    *out = NULL;
    *size_bytes = 0;
    QW_CHECK(qw_input_open(path, &input, err));
    const size_t expected_bytes = input->size_bytes > 0 ? (size_t)input->size_bytes : 0;
    do { /* until a read falls short, which leaves room for the NUL */
        size_t n_read = 0;
        QW_TRY(QW_RESERVE(&bytes, &capacity, (capacity ? capacity : expected_bytes) + 1, err));
        QW_TRY(qw_input_read(input, bytes + *size_bytes, capacity - *size_bytes, &n_read, err));
        *size_bytes += n_read;
    } while (*size_bytes == capacity);
    bytes[*size_bytes] = '\0';
    *out = bytes;
    bytes = NULL;
done:
    qw_free(bytes);
    qw_input_close(input);
    return status;
}

/* Creates a file in the folder of the output's path, so that renaming it is atomic. */
static qw_status open_temporary(qw_output *output, qw_error *err) {
    static atomic_uint n_made;
    const char *slash = strrchr(output->path, '/');
    const int folder_length = slash ? (int)(slash + 1 - output->path) : 0;
    for (int tries = 1;; tries++) {
        qw_text text = {0};
        char *name = NULL;
        qw_text_format(&text, "%.*s.quickwood-%ld-%u.tmp", folder_length, output->path,
                       (long)qw_process_id(), n_made++);
        QW_CHECK(qw_text_take(&text, &name, err));
        output->file = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (output->file >= 0) {
            output->temporary = name;
            return QW_OK;
        }
        const bool retry = errno == EEXIST && tries < MAX_NAME_TRIES;
        const qw_status status = retry ? QW_OK : fail_with_errno("write", output->path, err);
        qw_free(name);
        QW_CHECK(status);
    }
}

/* A file that is replaced keeps its permissions, and a link to it stays a link. */
static qw_status open_output(qw_output *output, const char *path, qw_error *err) {
    /* Standard output may be a file that the shell opened for appending, or a socket. */
    if (strcmp(path, "/dev/stdout") == 0) {
        QW_CHECK(qw_string_copy(&output->path, path, err));
        output->file = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
        return output->file >= 0 ? QW_OK : fail_with_errno("write", path, err);
    }
    struct stat info;
    const bool exists = stat(path, &info) == 0;
    if (exists && S_ISREG(info.st_mode)) {
        output->path = access(path, W_OK) == 0 ? realpath(path, NULL) : NULL;
        if (!output->path) return fail_with_errno("write", path, err);
        QW_CHECK(open_temporary(output, err));
        (void)fchmod(output->file, info.st_mode & 0777);
        return QW_OK;
    }
    QW_CHECK(qw_string_copy(&output->path, path, err));
    if (!exists) return open_temporary(output, err);
    output->file = open(path, O_WRONLY | O_CLOEXEC);
    return output->file >= 0 ? QW_OK : fail_with_errno("write", path, err);
}

qw_status qw_output_open(const char *path, qw_output **out, qw_error *err) {
    QW_CHECK(QW_CALLOC(out, 1, err));
    (*out)->file = -1;
    const qw_status status = open_output(*out, path, err);
    if (status != QW_OK) {
        qw_output_close(*out);
        *out = NULL;
    }
    return status;
}

qw_status qw_output_write(qw_output *output, const void *bytes, size_t size_bytes, qw_error *err) {
    for (size_t n_written = 0; n_written < size_bytes;) {
        const ssize_t count = write(output->file, (const char *)bytes + n_written,
                                    transfer_size(size_bytes - n_written));
        if (count < 0 && errno != EINTR) return fail_with_errno("write", output->path, err);
        if (count > 0) n_written += (size_t)count;
    }
    return QW_OK;
}

qw_status qw_output_commit(qw_output *output, qw_error *err) {
    if (output->temporary && fsync(output->file) != 0 && errno != EINVAL)
        return fail_with_errno("write", output->path, err);
    const int file = output->file;
    output->file = -1;
    if (close(file) != 0 || (output->temporary && rename(output->temporary, output->path) != 0))
        return fail_with_errno("write", output->path, err);
    qw_free(output->temporary);
    output->temporary = NULL;
    return QW_OK;
}

void qw_output_close(qw_output *output) {
    if (!output) return;
    if (output->file >= 0) (void)close(output->file);
    if (output->temporary) (void)unlink(output->temporary);
    qw_free(output->temporary);
    qw_free(output->path);
    qw_free(output);
}

qw_status qw_file_write(const char *path, const void *bytes, size_t size_bytes, qw_error *err) {
    qw_output *output = NULL;
    QW_CHECK(qw_output_open(path, &output, err));
    qw_status status = qw_output_write(output, bytes, size_bytes, err);
    if (status == QW_OK) status = qw_output_commit(output, err);
    qw_output_close(output);
    return status;
}
