#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT: for dladdr */
#endif
#include "base/library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

enum { MAX_PATH_BYTES = 4096 };

qw_library *qw_library_open(const char *name_or_path) {
    return dlopen(name_or_path, RTLD_NOW | RTLD_LOCAL);
}

qw_library *qw_library_open_if_loaded(const char *name) {
    return dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
}

qw_library *qw_library_open_beside_us(const char *path) {
    static const char ours = 0;
    Dl_info us;
    const char *slash = dladdr(&ours, &us) && us.dli_fname ? strrchr(us.dli_fname, '/') : NULL;
    if (!slash) return NULL;
    char whole[MAX_PATH_BYTES];
    (void)snprintf(whole, sizeof whole, "%.*s/%s", (int)(slash - us.dli_fname), us.dli_fname, path);
    return qw_library_open(whole);
}

const char *qw_library_error(void) {
    return dlerror();
}

void qw_library_close(qw_library *library) {
    (void)dlclose(library);
}

bool qw_library_bind(qw_library *library, const char *symbol, void *pointer) {
    void *address = dlsym(library ? library : RTLD_DEFAULT, symbol);
    memcpy(pointer, (const void *)&address, sizeof address);
    return address != NULL;
}
