#undef _GNU_SOURCE /* which would give another strerror_r */
#include "base/path.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/posix/status.h"

qw_reason qw_last_reason(void) {
    qw_reason reason;
    if (strerror_r(errno, reason.text, sizeof reason.text) != 0) reason.text[0] = '\0';
    return reason;
}

qw_path_info qw_path_describe(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? qw_path_info_of(&status) : (qw_path_info){0};
}

bool qw_path_is_writable(const char *path) {
    return access(path, W_OK) == 0;
}

const char *qw_path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

void qw_folder_list(const char *folder, void (*visit)(void *context, const char *name),
                    void *context) {
    DIR *listing = opendir(folder);
    if (!listing) return;
    for (const struct dirent *entry; (entry = readdir(listing));) visit(context, entry->d_name);
    (void)closedir(listing);
}
