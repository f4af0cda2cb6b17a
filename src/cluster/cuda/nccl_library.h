/* The part of libnccl.so.2 that we use, as it has been since version 2.14. */
#ifndef QW_CLUSTER_CUDA_NCCL_LIBRARY_H
#define QW_CLUSTER_CUDA_NCCL_LIBRARY_H

#include "base/error.h"

enum { QW_NCCL_OK = 0, QW_NCCL_IN_PROGRESS = 7 };
enum { QW_NCCL_BYTE = 1, QW_NCCL_INT64 = 4, QW_NCCL_SUM = 0 };
enum { QW_NCCL_OLDEST = 21400 }; /* the first whose calls can be made not to block */

typedef struct qw_nccl_id {
    char bytes[128];
} qw_nccl_id;

typedef struct qw_nccl_config {
    size_t size_bytes;
    uint32_t magic;
    uint32_t version;
    int is_blocking;
} qw_nccl_config;

#define QW_NCCL_MAGIC 0xCAFEBEEFU

typedef int qw_nccl_reduce_fn(const void *from, void *to, size_t count, int type, int operation,
                              void *communicator, void *stream);

typedef struct qw_nccl_library {
    int version;
    int (*GetVersion)(int *version);
    const char *(*GetErrorString)(int result);
    const char *(*GetLastError)(void *communicator); /* may be NULL */
    int (*GetUniqueId)(qw_nccl_id *id);
    int (*CommInitRankConfig)(void **communicator, int size, qw_nccl_id id, int rank,
                              qw_nccl_config *config);
    int (*CommGetAsyncError)(void *communicator, int *result);
    int (*CommAbort)(void *communicator);
    qw_nccl_reduce_fn *AllReduce;
    qw_nccl_reduce_fn *ReduceScatter;
    int (*Broadcast)(const void *from, void *to, size_t count, int type, int root,
                     void *communicator, void *stream);
} qw_nccl_library;

/* Takes the file that QUICKWOOD_NCCL names (none if that is 0), else the copy that the process has
 * loaded, else pip's beside this library, else the system's. NULL if there is none to use, and then
 * `why` says so. Once found, it stays for the life of the process. */
const qw_nccl_library *qw_nccl_library_load(qw_error *why);

#endif
