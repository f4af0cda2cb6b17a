#include "base/handle.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/windows/api.h"

/* Virus scanners and indexers open a new file for a moment, and it cannot be replaced meanwhile. */
enum { N_REPLACING_TRIES = 40, REPLACING_PAUSE_MS = 50 };

qw_handle qw_handle_open_to_read(const char *path) {
    return (qw_handle)qw_windows_open(path, GENERIC_READ, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS,
                                      NULL);
}

qw_handle qw_handle_open_stream(const char *path) {
    return (qw_handle)qw_windows_open(path, GENERIC_WRITE, OPEN_EXISTING, 0, NULL);
}

static qw_handle note_clash(HANDLE file, bool *name_is_taken) {
    *name_is_taken = file == INVALID_HANDLE_VALUE && GetLastError() == ERROR_FILE_EXISTS;
    return (qw_handle)file;
}

/* Who may use the file, for qw_windows_free(). NULL if its drive keeps no such list. */
static void *access_list(const char *path) {
    wchar_t *name = qw_windows_path(path);
    DWORD size_bytes = 0;
    if (name) (void)GetFileSecurityW(name, DACL_SECURITY_INFORMATION, NULL, 0, &size_bytes);
    void *list = size_bytes ? malloc(size_bytes) : NULL;
    if (list && !GetFileSecurityW(name, DACL_SECURITY_INFORMATION, list, size_bytes, &size_bytes)) {
        free(list);
        list = NULL;
    }
    qw_windows_free(name);
    return list;
}

qw_handle qw_handle_create(const char *path, const char *like, bool *name_is_taken) {
    void *list = like ? access_list(like) : NULL;
    HANDLE file = qw_windows_open(path, GENERIC_WRITE, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, list);
    qw_windows_free(list);
    return note_clash(file, name_is_taken);
}

qw_handle qw_handle_create_scratch(const char *path, bool *name_is_taken) {
    const DWORD flags = FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE;
    return note_clash(
        qw_windows_open(path, GENERIC_READ | FILE_APPEND_DATA | DELETE, CREATE_NEW, flags, NULL),
        name_is_taken);
}

qw_path_info qw_handle_describe(qw_handle file) {
    return qw_windows_describe((HANDLE)file);
}

int64_t qw_handle_read(qw_handle file, int64_t offset, void *buffer, uint32_t size_bytes) {
    OVERLAPPED place = {.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
    for (DWORD count = 0;;) {
        if (!ReadFile((HANDLE)file, buffer, size_bytes, &count,
                      offset == QW_NEXT_BYTES ? NULL : &place))
            break;
        /* From a pipe, nothing is not the end: the other side wrote nothing. */
        if (count > 0 || GetFileType((HANDLE)file) != FILE_TYPE_PIPE) return count;
    }
    return GetLastError() == ERROR_HANDLE_EOF || GetLastError() == ERROR_BROKEN_PIPE ? 0 : -1;
}

int64_t qw_handle_write(qw_handle file, const void *bytes, uint32_t size_bytes) {
    DWORD count = 0;
    return WriteFile((HANDLE)file, bytes, size_bytes, &count, NULL) ? (int64_t)count : -1;
}

bool qw_handle_flush(qw_handle file) {
    return FlushFileBuffers((HANDLE)file) || GetLastError() == ERROR_INVALID_FUNCTION;
}

bool qw_handle_close(qw_handle file) {
    return CloseHandle((HANDLE)file);
}

static char *final_name(const char *path) {
    HANDLE file = qw_windows_open(path, 0, OPEN_EXISTING, 0, NULL);
    if (file == INVALID_HANDLE_VALUE) return NULL;
    const DWORD room = GetFinalPathNameByHandleW(file, NULL, 0, 0) + 1;
    wchar_t *wide = room > 1 ? calloc(room, sizeof *wide) : NULL;
    char *name =
        wide && GetFinalPathNameByHandleW(file, wide, room, 0) ? qw_windows_narrow(wide) : NULL;
    qw_windows_free(wide);
    (void)CloseHandle(file);
    return name;
}

/* Only a link is resolved, since some drives cannot tell a file's final name. */
char *qw_path_resolve(const char *path) {
    wchar_t *wide = qw_windows_path(path);
    const DWORD attributes = wide ? GetFileAttributesW(wide) : INVALID_FILE_ATTRIBUTES;
    qw_windows_free(wide);
    if (attributes == INVALID_FILE_ATTRIBUTES) return NULL;
    char *target = NULL;
    if (attributes & FILE_ATTRIBUTE_REPARSE_POINT && !(target = final_name(path))) return NULL;
    char *resolved = NULL;
    if (qw_string_copy(&resolved, target ? target : path, NULL) != QW_OK)
        SetLastError(ERROR_NOT_ENOUGH_MEMORY);
    qw_windows_free(target);
    return resolved;
}

static bool move(const wchar_t *from, const wchar_t *to) {
    for (int tries = 1; !MoveFileExW(from, to, MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH);
         tries++) {
        if (GetLastError() != ERROR_ACCESS_DENIED && GetLastError() != ERROR_SHARING_VIOLATION)
            return false;
        if (tries == N_REPLACING_TRIES) {
            SetLastError(ERROR_SHARING_VIOLATION); /* the right to write was checked before */
            return false;
        }
        Sleep(REPLACING_PAUSE_MS);
    }
    return true;
}

bool qw_path_replace(const char *from, const char *to) {
    wchar_t *old_name = qw_windows_path(from);
    wchar_t *new_name = old_name ? qw_windows_path(to) : NULL;
    const bool is_moved = new_name && move(old_name, new_name);
    qw_windows_free(old_name);
    qw_windows_free(new_name);
    return is_moved;
}

void qw_path_remove(const char *path) {
    wchar_t *name = qw_windows_path(path);
    if (name) (void)DeleteFileW(name);
    qw_windows_free(name);
}

void qw_temporary_folder(char out[QW_FOLDER_BYTES]) {
    wchar_t wide[MAX_PATH + 2] = L"";
    const DWORD length = GetTempPathW(ARRAYSIZE(wide), wide);
    if (length > 0 && length < ARRAYSIZE(wide)) wide[length - 1] = L'\0'; /* its backslash */
    out[0] = '\0';
    (void)WideCharToMultiByte(CP_UTF8, 0, wide, -1, out, QW_FOLDER_BYTES, NULL, NULL);
}
