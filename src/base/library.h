/* Shared libraries that are loaded at run time, so that Quickwood starts without them. */
#ifndef QW_BASE_LIBRARY_H
#define QW_BASE_LIBRARY_H

#include <stdbool.h>

typedef struct qw_library qw_library;

/* NULL on failure, which qw_library_error() then explains on the same thread. */
qw_library *qw_library_open(const char *name_or_path);
/* NULL unless the process has loaded it already. */
qw_library *qw_library_open_if_loaded(const char *name);
/* `path` starts from the folder of the file that holds Quickwood itself. */
qw_library *qw_library_open_beside_us(const char *path);
const char *qw_library_error(void);
void qw_library_close(qw_library *library);

/* Sets the function pointer at `pointer`; to NULL, returning false, if there is no such symbol.
 * A NULL library stands for all that the process has loaded, except on Windows. */
bool qw_library_bind(qw_library *library, const char *symbol, void *pointer);

#endif
