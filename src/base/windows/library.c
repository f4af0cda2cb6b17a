#include "base/library.h"

#include <stdio.h>
#include <string.h>

#include "base/windows/api.h"

enum { MAX_PATH_BYTES = 4096 };

static _Thread_local char failure[512];

/* A bare name is looked for in the system's folder and the program's. The working folder and PATH
 * are left out, since a file there could be anyone's. */
qw_library *qw_library_open(const char *name_or_path) {
    const bool is_bare = qw_path_name(name_or_path) == name_or_path;
    wchar_t *name = is_bare ? qw_windows_wide(name_or_path) : qw_windows_path(name_or_path);
    const DWORD places =
        LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | (is_bare ? 0 : LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR);
    DWORD mode = 0;
    (void)SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode); /* or a damaged file opens a dialog */
    HMODULE library = name ? LoadLibraryExW(name, NULL, places) : NULL;
    if (!library)
        (void)snprintf(failure, sizeof failure, "%s: %s", name_or_path, qw_last_reason().text);
    (void)SetThreadErrorMode(mode, NULL);
    qw_windows_free(name);
    return (qw_library *)library;
}

qw_library *qw_library_open_if_loaded(const char *name) {
    HMODULE library = NULL;
    return GetModuleHandleExA(0, name, &library) ? (qw_library *)library : NULL;
}

qw_library *qw_library_open_beside_us(const char *path) {
    static const wchar_t ours = 0;
    const DWORD flags =
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    HMODULE us = NULL;
    wchar_t wide[MAX_PATH_BYTES];
    if (!GetModuleHandleExW(flags, &ours, &us) || !GetModuleFileNameW(us, wide, MAX_PATH_BYTES))
        return NULL;
    char *own = qw_windows_narrow(wide);
    if (!own) return NULL;
    char whole[MAX_PATH_BYTES];
    (void)snprintf(whole, sizeof whole, "%.*s%s", (int)(qw_path_name(own) - own), own, path);
    qw_windows_free(own);
    return qw_library_open(whole);
}

const char *qw_library_error(void) {
    return failure;
}

void qw_library_close(qw_library *library) {
    (void)FreeLibrary((HMODULE)library);
}

bool qw_library_bind(qw_library *library, const char *symbol, void *pointer) {
    const FARPROC address = library ? GetProcAddress((HMODULE)library, symbol) : NULL;
    memcpy(pointer, (const void *)&address, sizeof address);
    return address != NULL;
}
