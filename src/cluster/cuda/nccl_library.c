#include "cluster/cuda/nccl_library.h"

#include <stdlib.h>
#include <string.h>

#include "base/library.h"
#include "base/thread.h"

#define FILE_NAME "libnccl.so.2"
#define PIP_PATH "nvidia/nccl/lib/" FILE_NAME

static qw_mutex lock = QW_MUTEX_INIT;
static qw_nccl_library library;

/* pip puts it in site-packages/nvidia/nccl/lib, and us in or under site-packages/quickwood. */
static qw_library *open_file(const char *chosen) {
    if (chosen) return qw_library_open(chosen);
    qw_library *handle = qw_library_open_if_loaded(FILE_NAME);
    if (!handle) handle = qw_library_open_beside_us("../" PIP_PATH);
    if (!handle) handle = qw_library_open_beside_us("../../" PIP_PATH);
    return handle ? handle : qw_library_open(FILE_NAME);
}

static void load(const char *chosen, qw_error *why) {
    qw_library *handle = open_file(chosen);
    if (!handle) {
        qw_error_set(why, "it cannot be loaded (%s)", qw_library_error());
        return;
    }
    qw_nccl_library found = {0};
#define BIND(name) qw_library_bind(handle, "nccl" #name, (void *)&found.name)
    if (BIND(GetVersion) && BIND(GetErrorString) && BIND(GetUniqueId) && BIND(CommInitRankConfig) &&
        BIND(CommGetAsyncError) && BIND(CommAbort) && BIND(AllReduce) && BIND(ReduceScatter) &&
        BIND(Broadcast) && found.GetVersion(&found.version) == QW_NCCL_OK &&
        found.version >= QW_NCCL_OLDEST) {
        (void)BIND(GetLastError);
        library = found;
        return;
    }
    qw_error_set(why, "the " FILE_NAME " that was found is not NCCL 2.14 or later");
    qw_library_close(handle);
}

const qw_nccl_library *qw_nccl_library_load(qw_error *why) {
    const char *chosen = getenv("QUICKWOOD_NCCL");
    const char *network = getenv("NCCL_SOCKET_IFNAME");
    if (!QW_HAS_NCCL || (chosen && strcmp(chosen, "0") == 0)) {
        qw_error_set(why,
                     QW_HAS_NCCL ? "QUICKWOOD_NCCL is 0" : "there is none for " QW_SYSTEM_NAME);
        return NULL;
    }
    if (!(chosen && chosen[0]) && !(network && network[0])) {
        qw_error_set(why,
                     "it opens ports that the token does not guard, and does not encrypt. To use "
                     "it, name a trusted network in NCCL_SOCKET_IFNAME: lo on one machine");
        return NULL;
    }
    qw_mutex_lock(&lock);
    if (library.version == 0) load(chosen && chosen[0] ? chosen : NULL, why);
    const bool is_loaded = library.version != 0;
    qw_mutex_unlock(&lock);
    return is_loaded ? &library : NULL;
}
