/* Asking about files by name. Paths are UTF-8 on Windows, and the system's own bytes elsewhere.
 * "/dev/stdin", "/dev/stdout" and "/dev/null" mean the same on every system. */
#ifndef QW_BASE_PATH_H
#define QW_BASE_PATH_H

#include <stdbool.h>
#include <stdint.h>

typedef struct qw_reason {
    char text[256];
} qw_reason;

/* Why this thread's last call of the system failed. */
qw_reason qw_last_reason(void);

typedef enum qw_path_kind {
    QW_PATH_MISSING,
    QW_PATH_FILE,
    QW_PATH_FOLDER,
    QW_PATH_STREAM, /* a pipe or a device */
} qw_path_kind;

typedef struct qw_path_info {
    qw_path_kind kind;
    int64_t size_bytes;
    uint64_t identity[3]; /* the same for all the names of a file */
} qw_path_info;

/* Follows links. */
qw_path_info qw_path_describe(const char *path);

/* Of a file or a folder that exists. */
bool qw_path_is_writable(const char *path);

/* The last part of a path, which follows its folder. */
const char *qw_path_name(const char *path);

/* Calls `visit` with each name in a folder, in no order. A folder that cannot be read has none. */
void qw_folder_list(const char *folder, void (*visit)(void *context, const char *name),
                    void *context);

#endif
