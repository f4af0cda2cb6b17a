/* Between UTF-8 and the UTF-16 in which Windows has its names and messages. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "base/windows/api.h"

static void *allocate(size_t size_bytes) {
    void *memory = malloc(size_bytes);
    if (!memory) SetLastError(ERROR_NOT_ENOUGH_MEMORY);
    return memory;
}

void qw_windows_free(void *memory) {
    const DWORD cause = GetLastError();
    free(memory);
    SetLastError(cause);
}

wchar_t *qw_windows_wide(const char *text) {
    const int length = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, NULL, 0);
    wchar_t *wide = length ? allocate((size_t)length * sizeof *wide) : NULL;
    if (wide) (void)MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, length);
    return wide;
}

char *qw_windows_narrow(const wchar_t *text) {
    const int length = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *narrow = length ? allocate((size_t)length) : NULL;
    if (narrow) (void)WideCharToMultiByte(CP_UTF8, 0, text, -1, narrow, length, NULL, NULL);
    return narrow;
}

/* C:\a becomes \\?\C:\a, and \\server\a becomes \\?\UNC\server\a. */
static void lift_limit(wchar_t *path) {
    const bool is_shared = path[0] == L'\\';
    if (is_shared && (path[2] == L'?' || path[2] == L'.')) return;
    const wchar_t *prefix = is_shared ? L"\\\\?\\UNC" : L"\\\\?\\";
    wmemmove(path + wcslen(prefix), path + is_shared, wcslen(path + is_shared) + 1);
    wmemcpy(path, prefix, wcslen(prefix));
}

wchar_t *qw_windows_path(const char *path) {
    enum { PREFIX_LENGTH = 8 };
    wchar_t *given = qw_windows_wide(path);
    const DWORD room = given ? GetFullPathNameW(given, 0, NULL, NULL) : 0;
    wchar_t *whole = room ? allocate((room + PREFIX_LENGTH) * sizeof *whole) : NULL;
    if (whole) {
        whole[0] = L'\0'; /* in case another thread changes the working folder meanwhile */
        const DWORD length = GetFullPathNameW(given, room, whole, NULL);
        if (length >= MAX_PATH && length < room) lift_limit(whole);
    }
    qw_windows_free(given);
    return whole;
}

/* The commonest failures read as they do on other systems. */
static const char *usual_words(DWORD cause) {
    switch (cause) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND: return "No such file or directory";
    case ERROR_ACCESS_DENIED: return "Permission denied";
    case ERROR_DISK_FULL: return "No space left on device";
    case ERROR_SHARING_VIOLATION: return "Another program has it open";
    case ERROR_NO_UNICODE_TRANSLATION: return "The name is not UTF-8";
    case WSAEADDRINUSE: return "Address already in use";
    case WSAEADDRNOTAVAIL: return "Cannot assign requested address";
    default: return NULL;
    }
}

qw_reason qw_last_reason(void) {
    const DWORD cause = GetLastError();
    const DWORD flags =
        FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    qw_reason reason;
    wchar_t wide[sizeof reason.text];
    DWORD length = FormatMessageW(flags, NULL, cause, 0, wide, ARRAYSIZE(wide), NULL);
    while (length > 0 && wcschr(L" .\r\n", wide[length - 1])) wide[--length] = L'\0';
    if (usual_words(cause))
        (void)snprintf(reason.text, sizeof reason.text, "%s", usual_words(cause));
    else if (!length || !WideCharToMultiByte(CP_UTF8, 0, wide, -1, reason.text, sizeof reason.text,
                                             NULL, NULL))
        (void)snprintf(reason.text, sizeof reason.text, "Windows error %lu", cause);
    return reason;
}
