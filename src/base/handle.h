/* The system's open files, for file.c. None passes to a program that is started. After a failure,
 * qw_last_reason() says why. */
#ifndef QW_BASE_HANDLE_H
#define QW_BASE_HANDLE_H

#include <stddef.h>

#include "base/path.h"

typedef intptr_t qw_handle;
enum { QW_NO_HANDLE = -1, QW_NEXT_BYTES = -1 };

qw_handle qw_handle_open_to_read(const char *path);
qw_handle qw_handle_open_stream(const char *path); /* to write */

/* A new file, with the permissions of the file `like` unless that is NULL. */
qw_handle qw_handle_create(const char *path, const char *like, bool *name_is_taken);

/* A new file to append to and read, which is gone once it is closed, or the process has ended. */
qw_handle qw_handle_create_scratch(const char *path, bool *name_is_taken);

qw_path_info qw_handle_describe(qw_handle file);

/* These give the bytes moved, which may be fewer than were asked for, or -1. Reading gives 0 at
 * the end. `offset` is QW_NEXT_BYTES for a stream; with any other, threads may read at once. */
int64_t qw_handle_read(qw_handle file, int64_t offset, void *buffer, uint32_t size_bytes);
int64_t qw_handle_write(qw_handle file, const void *bytes, uint32_t size_bytes);

bool qw_handle_flush(qw_handle file); /* to the disk */
bool qw_handle_close(qw_handle file);

/* The path without links, for qw_free(); or NULL. */
char *qw_path_resolve(const char *path);

/* Whoever opens `to` finds the old file or the new one, whole. */
bool qw_path_replace(const char *from, const char *to);
void qw_path_remove(const char *path);

enum { QW_FOLDER_BYTES = 4096 };
void qw_temporary_folder(char out[QW_FOLDER_BYTES]);

#endif
