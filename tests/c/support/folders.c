#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT: for nftw */
#endif
#include "folders.h"

#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "check.h"

const char *folder_create(void) {
    static char path[64];
    (void)snprintf(path, sizeof path, "/tmp/quickwood-test-XXXXXX");
    CHECK(mkdtemp(path));
    return path;
}

int folder_count_entries(const char *folder) {
    DIR *entries = opendir(folder);
    CHECK(entries);
    int count = -2; /* for . and .. */
    while (readdir(entries)) count++;
    CHECK(closedir(entries) == 0);
    return count;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info;
    (void)kind;
    (void)place;
    return remove(path);
}

void folder_remove(const char *folder) {
    CHECK(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}
