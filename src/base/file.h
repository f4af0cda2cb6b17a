/* Files. Failures name the path and the system's reason. */
#ifndef QW_BASE_FILE_H
#define QW_BASE_FILE_H

#include "base/error.h"

typedef struct qw_input qw_input;
typedef struct qw_output qw_output;

bool qw_file_exists(const char *path);
bool qw_file_is_regular(const char *path);

qw_status qw_input_open(const char *path, qw_input **out, qw_error *err);
void qw_input_close(qw_input *input);

/* -1 if it is not a regular file, and so can be read only once. */
int64_t qw_input_size(const qw_input *input);

/* Reads fewer than `size_bytes` only at the end of the file. */
qw_status qw_input_read(qw_input *input, void *buffer, size_t size_bytes, size_t *n_read,
                        qw_error *err);
qw_status qw_input_seek(qw_input *input, int64_t offset, qw_error *err);

/* Reads from a place in a regular file. Several threads may do so at once. */
qw_status qw_input_read_at(const qw_input *input, int64_t offset, void *buffer, size_t size_bytes,
                           size_t *n_read, qw_error *err);

/* An empty file without a name, in the temporary folder, to take a copy of `path` by extending. */
qw_status qw_input_temporary(const char *path, qw_input **out, qw_error *err);
qw_status qw_input_extend(qw_input *input, const void *bytes, size_t size_bytes, qw_error *err);

/* The whole file, followed by a NUL that `*size_bytes` does not count. */
qw_status qw_file_read(const char *path, char **out, size_t *size_bytes, qw_error *err);

/* Output goes to a temporary file, which takes the path's place when it is committed; closing it
 * before that leaves any earlier file as it was. A pipe or a device is written directly. */
qw_status qw_output_open(const char *path, qw_output **out, qw_error *err);
qw_status qw_output_write(qw_output *output, const void *bytes, size_t size_bytes, qw_error *err);
qw_status qw_output_commit(qw_output *output, qw_error *err);
void qw_output_close(qw_output *output);

/* All four steps at once. */
qw_status qw_file_write(const char *path, const void *bytes, size_t size_bytes, qw_error *err);

#endif
