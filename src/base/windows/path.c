#include <string.h>

#include "base/windows/api.h"

static HANDLE duplicate_stream(DWORD which) {
    HANDLE self = GetCurrentProcess();
    HANDLE copy = NULL;
    if (DuplicateHandle(self, GetStdHandle(which), self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS))
        return copy;
    return INVALID_HANDLE_VALUE;
}

static wchar_t *system_name(const char *path) {
    return qw_windows_path(strcmp(path, "/dev/null") == 0 ? "NUL" : path);
}

HANDLE qw_windows_open(const char *path, DWORD access, DWORD creation, DWORD flags,
                       void *security_descriptor) {
    if (strcmp(path, "/dev/stdin") == 0) return duplicate_stream(STD_INPUT_HANDLE);
    if (strcmp(path, "/dev/stdout") == 0) return duplicate_stream(STD_OUTPUT_HANDLE);
    SECURITY_ATTRIBUTES security = {sizeof security, security_descriptor, FALSE};
    wchar_t *name = system_name(path);
    if (!name) return INVALID_HANDLE_VALUE;
    HANDLE file = CreateFileW(name, access, QW_SHARE_ALL, &security, creation, flags, NULL);
    qw_windows_free(name);
    return file;
}

/* Some network drives give all files one index, so the time of the last change counts too. */
qw_path_info qw_windows_describe(HANDLE file) {
    BY_HANDLE_FILE_INFORMATION found;
    if (GetFileType(file) != FILE_TYPE_DISK) return (qw_path_info){.kind = QW_PATH_STREAM};
    if (!GetFileInformationByHandle(file, &found)) return (qw_path_info){0};
    const FILETIME changed = found.ftLastWriteTime;
    return (qw_path_info){
        .kind = found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? QW_PATH_FOLDER : QW_PATH_FILE,
        .size_bytes = (int64_t)found.nFileSizeHigh << 32 | found.nFileSizeLow,
        .identity = {found.dwVolumeSerialNumber,
                     (uint64_t)found.nFileIndexHigh << 32 | found.nFileIndexLow,
                     (uint64_t)changed.dwHighDateTime << 32 | changed.dwLowDateTime}};
}

/* Opening a named pipe to ask about it would use up its connection. */
static bool is_device(const char *path) {
    wchar_t *name = system_name(path);
    const bool found = name && wcsncmp(name, L"\\\\.\\", 4) == 0 && name[4] && name[5] != L':';
    qw_windows_free(name);
    return found;
}

static HANDLE open_file_or_folder(const char *path, DWORD access) {
    return qw_windows_open(path, access, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
}

qw_path_info qw_path_describe(const char *path) {
    if (is_device(path)) return (qw_path_info){.kind = QW_PATH_STREAM};
    HANDLE file = open_file_or_folder(path, FILE_READ_ATTRIBUTES);
    if (file == INVALID_HANDLE_VALUE) return (qw_path_info){0};
    const qw_path_info info = qw_windows_describe(file);
    (void)CloseHandle(file);
    return info;
}

/* Of a folder, the right to write data is that to add a file. */
bool qw_path_is_writable(const char *path) {
    if (is_device(path)) return true;
    HANDLE file = open_file_or_folder(path, FILE_WRITE_DATA);
    return file != INVALID_HANDLE_VALUE && CloseHandle(file);
}

const char *qw_path_name(const char *path) {
    const char *name = path[0] && path[1] == ':' ? path + 2 : path;
    for (const char *slash; (slash = strpbrk(name, "/\\"));) name = slash + 1;
    return name;
}

void qw_folder_list(const char *folder, void (*visit)(void *context, const char *name),
                    void *context) {
    union {
        FILE_FULL_DIR_INFO first;
        char bytes[8192];
    } entries;
    HANDLE listing = open_file_or_folder(folder, FILE_LIST_DIRECTORY);
    if (listing == INVALID_HANDLE_VALUE) return;
    while (GetFileInformationByHandleEx(listing, FileFullDirectoryInfo, &entries, sizeof entries)) {
        for (size_t at = 0, step = 1; step; at += step) {
            const FILE_FULL_DIR_INFO *entry = (const void *)(entries.bytes + at);
            char name[4 * MAX_PATH] = "";
            if (WideCharToMultiByte(CP_UTF8, 0, entry->FileName, (int)entry->FileNameLength / 2,
                                    name, sizeof name - 1, NULL, NULL))
                visit(context, name);
            step = entry->NextEntryOffset;
        }
    }
    (void)CloseHandle(listing);
}
