#define _GNU_SOURCE /* for dladdr */
#include "cluster/cuda/nccl_library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FILE_NAME "libnccl.so.2"
enum { MAX_PATH_BYTES = 4096, MAX_LEVELS_UP = 2 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static qw_nccl_library library;

/* pip puts it in site-packages/nvidia/nccl/lib, and us in or under site-packages/quickwood. */
static void *open_beside_us(void) {
    Dl_info us;
    if (!dladdr(&library, &us) || !us.dli_fname || !strrchr(us.dli_fname, '/')) return NULL;
    const int folder_bytes = (int)(strrchr(us.dli_fname, '/') - us.dli_fname);
    void *handle = NULL;
    for (int levels = 1; levels <= MAX_LEVELS_UP && !handle; levels++) {
        char path[MAX_PATH_BYTES];
        (void)snprintf(path, sizeof path, "%.*s%.*s/nvidia/nccl/lib/" FILE_NAME, folder_bytes,
                       us.dli_fname, levels * (int)strlen("/.."), "/../..");
        handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    }
    return handle;
}

static void *open_file(const char *chosen) {
    if (chosen) return dlopen(chosen, RTLD_NOW | RTLD_LOCAL);
    void *handle = dlopen(FILE_NAME, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
    if (!handle) handle = open_beside_us();
    return handle ? handle : dlopen(FILE_NAME, RTLD_NOW | RTLD_LOCAL);
}

static bool bind_function(void *handle, const char *name, void *function) {
    void *address = dlsym(handle, name);
    memcpy(function, (const void *)&address, sizeof address);
    return address != NULL;
}

static void load(const char *chosen, qw_error *why) {
    void *handle = open_file(chosen);
    if (!handle) {
        qw_error_set(why, "it cannot be loaded (%s)", dlerror());
        return;
    }
    qw_nccl_library found = {0};
#define BIND(name) bind_function(handle, "nccl" #name, (void *)&found.name)
    if (BIND(GetVersion) && BIND(GetErrorString) && BIND(GetUniqueId) && BIND(CommInitRankConfig) &&
        BIND(CommGetAsyncError) && BIND(CommAbort) && BIND(AllReduce) && BIND(ReduceScatter) &&
        BIND(Broadcast) && found.GetVersion(&found.version) == QW_NCCL_OK &&
        found.version >= QW_NCCL_OLDEST) {
        library = found;
        return;
    }
    qw_error_set(why, "the " FILE_NAME " that was found is not NCCL 2.14 or later");
    (void)dlclose(handle);
}

const qw_nccl_library *qw_nccl_library_load(qw_error *why) {
    const char *chosen = getenv("QUICKWOOD_NCCL");
    if (chosen && strcmp(chosen, "0") == 0) {
        qw_error_set(why, "QUICKWOOD_NCCL is 0");
        return NULL;
    }
    pthread_mutex_lock(&lock);
    if (library.version == 0) load(chosen && chosen[0] ? chosen : NULL, why);
    const bool is_loaded = library.version != 0;
    pthread_mutex_unlock(&lock);
    return is_loaded ? &library : NULL;
}
