#include "base/file.h"

#include <stdatomic.h>
#include <string.h>

#include "base/handle.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/thread.h"

enum { MAX_TRANSFER_BYTES = 1 << 30, MAX_NAME_TRIES = 100 };

struct qw_input {
    qw_handle file;
    int64_t size_bytes;
    int64_t position;
    char *path;
};

struct qw_output {
    qw_handle file;
    char *path;
    char *temporary; /* NULL when writing directly, and once committed */
};

static qw_status fail_to(const char *action, const char *path, qw_error *err) {
    return QW_FAIL(err, QW_ERROR_FILE, "Could not %s %s: %s", action, path, qw_last_reason().text);
}

static qw_status fail_as_folder(const char *action, const char *path, qw_error *err) {
    return QW_FAIL(err, QW_ERROR_FILE, "Could not %s %s: it is a folder", action, path);
}

static uint32_t transfer_size(size_t size_bytes) {
    return size_bytes < MAX_TRANSFER_BYTES ? (uint32_t)size_bytes : MAX_TRANSFER_BYTES;
}

bool qw_file_exists(const char *path) {
    return qw_path_describe(path).kind != QW_PATH_MISSING;
}

bool qw_file_is_regular(const char *path) {
    return qw_path_describe(path).kind == QW_PATH_FILE;
}

qw_status qw_input_open(const char *path, qw_input **out, qw_error *err) {
    qw_status status = QW_OK;
    qw_input *input = NULL;
    *out = NULL;
    QW_CHECK(QW_CALLOC(&input, 1, err));
    input->file = qw_handle_open_to_read(path);
    if (input->file == QW_NO_HANDLE) QW_TRY(fail_to("open", path, err));
    const qw_path_info info = qw_handle_describe(input->file);
    if (info.kind == QW_PATH_MISSING) QW_TRY(fail_to("open", path, err));
    if (info.kind == QW_PATH_FOLDER) QW_TRY(fail_as_folder("open", path, err));
    input->size_bytes = info.kind == QW_PATH_FILE ? info.size_bytes : -1;
    QW_TRY(qw_string_copy(&input->path, path, err));
    *out = input;
    return QW_OK;
done:
    qw_input_close(input);
    return status;
}

void qw_input_close(qw_input *input) {
    if (!input) return;
    if (input->file != QW_NO_HANDLE) (void)qw_handle_close(input->file);
    qw_free(input->path);
    qw_free(input);
}

int64_t qw_input_size(const qw_input *input) {
    return input->size_bytes;
}

qw_status qw_input_read_at(const qw_input *input, int64_t offset, void *buffer, size_t size_bytes,
                           size_t *n_read, qw_error *err) {
    for (*n_read = 0; *n_read < size_bytes;) {
        const int64_t count = qw_handle_read(
            input->file, offset == QW_NEXT_BYTES ? offset : offset + (int64_t)*n_read,
            (char *)buffer + *n_read, transfer_size(size_bytes - *n_read));
        if (count == 0) break;
        if (count < 0) return fail_to("read", input->path, err);
        *n_read += (size_t)count;
    }
    return QW_OK;
}

qw_status qw_input_read(qw_input *input, void *buffer, size_t size_bytes, size_t *n_read,
                        qw_error *err) {
    const int64_t offset = input->size_bytes < 0 ? QW_NEXT_BYTES : input->position;
    QW_CHECK(qw_input_read_at(input, offset, buffer, size_bytes, n_read, err));
    input->position += (int64_t)*n_read;
    return QW_OK;
}

qw_status qw_input_seek(qw_input *input, int64_t offset, qw_error *err) {
    if (input->size_bytes < 0)
        return QW_FAIL(err, QW_ERROR_FILE, "Could not go back in %s: it is a pipe or a device",
                       input->path);
    input->position = offset;
    return QW_OK;
}

/* Where a file with a name of our own goes, and of what kind it is. */
typedef struct new_file {
    const char *start; /* of its path, which ends before `end` */
    const char *end;
    const char *like;
    bool is_scratch;
    const char *description;
} new_file;

static qw_status create(new_file wanted, qw_handle *out, char **name, qw_error *err) {
    static atomic_uint n_made;
    for (int tries = 1;; tries++) {
        qw_text text = {0};
        bool is_taken = false;
        /* The clock's digits keep others who may write in the folder from guessing the name. */
        qw_text_format(&text, "%.*s.quickwood-%lld-%u-%llx.tmp", (int)(wanted.end - wanted.start),
                       wanted.start, (long long)qw_process_id(), n_made++,
                       (unsigned long long)(qw_seconds() * 1e9) & 0xFFFFFFFF);
        QW_CHECK(qw_text_take(&text, name, err));
        *out = wanted.is_scratch ? qw_handle_create_scratch(*name, &is_taken)
                                 : qw_handle_create(*name, wanted.like, &is_taken);
        if (*out != QW_NO_HANDLE) return QW_OK;
        const bool retry = is_taken && tries < MAX_NAME_TRIES;
        const qw_status status = retry ? QW_OK : fail_to("write", wanted.description, err);
        qw_free(*name);
        *name = NULL;
        QW_CHECK(status);
    }
}

qw_status qw_input_temporary(const char *path, qw_input **out, qw_error *err) {
    qw_status status = QW_OK;
    char folder[QW_FOLDER_BYTES];
    char *name = NULL;
    qw_text description = {0};
    QW_CHECK(QW_CALLOC(out, 1, err));
    (*out)->file = QW_NO_HANDLE;
    qw_temporary_folder(folder);
    qw_text_format(&description, "a temporary copy of %s in %s", path, folder);
    QW_TRY(qw_text_take(&description, &(*out)->path, err));
    char *slash = folder + strlen(folder);
    *slash = '/';
    const new_file wanted = {folder, slash + 1, .is_scratch = true, .description = (*out)->path};
    status = create(wanted, &(*out)->file, &name, err);
done:
    qw_free(name);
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

/* The temporary file is in the folder of the output, so that renaming it is atomic. A file that is
 * replaced keeps its permissions, and a link to it stays a link. */
static qw_status open_output(qw_output *output, const char *path, qw_error *err) {
    /* Standard output may be a file that the shell opened for appending, or a socket. */
    const qw_path_kind kind =
        strcmp(path, "/dev/stdout") == 0 ? QW_PATH_STREAM : qw_path_describe(path).kind;
    if (kind == QW_PATH_FOLDER) return fail_as_folder("write", path, err);
    if (kind == QW_PATH_FILE) {
        output->path = qw_path_is_writable(path) ? qw_path_resolve(path) : NULL;
        if (!output->path) return fail_to("write", path, err);
    } else {
        QW_CHECK(qw_string_copy(&output->path, path, err));
    }
    if (kind == QW_PATH_STREAM) {
        output->file = qw_handle_open_stream(path);
        return output->file != QW_NO_HANDLE ? QW_OK : fail_to("write", path, err);
    }
    const new_file wanted = {output->path, qw_path_name(output->path),
                             .like = kind == QW_PATH_FILE ? output->path : NULL,
                             .description = output->path};
    return create(wanted, &output->file, &output->temporary, err);
}

qw_status qw_output_open(const char *path, qw_output **out, qw_error *err) {
    QW_CHECK(QW_CALLOC(out, 1, err));
    (*out)->file = QW_NO_HANDLE;
    const qw_status status = open_output(*out, path, err);
    if (status != QW_OK) {
        qw_output_close(*out);
        *out = NULL;
    }
    return status;
}

qw_status qw_output_write(qw_output *output, const void *bytes, size_t size_bytes, qw_error *err) {
    for (size_t n_written = 0; n_written < size_bytes;) {
        const int64_t count = qw_handle_write(output->file, (const char *)bytes + n_written,
                                              transfer_size(size_bytes - n_written));
        if (count < 0) return fail_to("write", output->path, err);
        n_written += (size_t)count;
    }
    return QW_OK;
}

qw_status qw_output_commit(qw_output *output, qw_error *err) {
    if (output->temporary && !qw_handle_flush(output->file))
        return fail_to("write", output->path, err);
    const qw_handle file = output->file;
    output->file = QW_NO_HANDLE;
    if (!qw_handle_close(file) ||
        (output->temporary && !qw_path_replace(output->temporary, output->path)))
        return fail_to("write", output->path, err);
    qw_free(output->temporary);
    output->temporary = NULL;
    return QW_OK;
}

void qw_output_close(qw_output *output) {
    if (!output) return;
    if (output->file != QW_NO_HANDLE) (void)qw_handle_close(output->file);
    if (output->temporary) qw_path_remove(output->temporary);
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
