/* Windows' own declarations, and what the files of this folder share. */
#ifndef QW_BASE_WINDOWS_API_H
#define QW_BASE_WINDOWS_API_H

#undef _WIN32_WINNT
#define _WIN32_WINNT 0x0A00 /* Windows 10 */
#define WIN32_LEAN_AND_MEAN
#include <winsock2.h>
#include <ws2tcpip.h>

#include "base/path.h"

/* Others may read, write, rename and remove a file that we have open, as on other systems. */
enum { QW_SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE };

/* These give memory for qw_windows_free(), or NULL after setting the last error. */
wchar_t *qw_windows_wide(const char *text);
char *qw_windows_narrow(const wchar_t *text);
/* An absolute path, in the form that may be longer than MAX_PATH if it has to be. */
wchar_t *qw_windows_path(const char *path);
/* Keeps the last error. */
void qw_windows_free(void *memory);

/* CreateFileW(), which also knows the names in /dev. */
HANDLE qw_windows_open(const char *path, DWORD access, DWORD creation, DWORD flags,
                       void *security_descriptor);

qw_path_info qw_windows_describe(HANDLE file);

#endif
