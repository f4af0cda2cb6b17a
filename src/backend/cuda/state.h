/* The inside of a CUDA back end, for the files that implement backend.h. */
#ifndef QW_BACKEND_CUDA_STATE_H
#define QW_BACKEND_CUDA_STATE_H

#include "backend/cuda/card.h"
#include "backend/cuda/profile.h"

/* The driver writes an upload of up to this size into the stream's commands. */
enum { QW_INLINE_UPLOAD_BYTES = 64 << 10, QW_KERNEL_SLOTS = 512 };

typedef struct qw_kernel_slot {
    const char *name; /* NULL while the slot is free */
    qw_cu_function *function;
    size_t most_shared_bytes; /* dynamic */
    bool starts_early;        /* see qw_take_turn() in kernels/device.cuh */
} qw_kernel_slot;

typedef struct qw_cuda {
    qw_backend base;
    qw_card *card;
    qw_cuda_queue *queue;
    qw_profile *profile; /* NULL unless asked for */
    qw_cuda_limits limits;
    int32_t verbosity;
    bool is_abandoned; /* its stream has stalled for good, so nothing may wait for it */
    int32_t depth;     /* of qw_cuda_enter() */
    bool pushed;       /* by the outermost of them */
    qw_kernel_slot kernels[QW_KERNEL_SLOTS]; /* a hash table, by the address of the name */
    _Alignas(16) char small_upload[QW_INLINE_UPLOAD_BYTES];
} qw_cuda;

static inline qw_cuda *qw_cuda_of(qw_backend *backend) {
    return (qw_cuda *)backend;
}

/* Leaves the context and passes on a status: return qw_cuda_left(backend, work(...)). */
static inline qw_status qw_cuda_left(qw_backend *backend, qw_status status) {
    qw_cuda_leave(backend);
    return status;
}

/* These need the context. The second makes later work on `stream` wait for what `leader` holds. */
qw_status qw_cuda_drain(qw_cuda *cuda, qw_error *err);
qw_status qw_cuda_order(qw_cuda *cuda, qw_cu_stream *stream, qw_cu_stream *leader, qw_error *err);

qw_status qw_cuda_upload(qw_backend *backend, void *to, const void *from, size_t size_bytes,
                         qw_error *err);
qw_status qw_cuda_download(qw_backend *backend, void *to, const void *from, size_t size_bytes,
                           qw_error *err);

#endif
