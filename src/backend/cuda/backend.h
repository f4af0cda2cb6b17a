/* The CUDA back end, as its launchers see it. Memory comes from backend/backend.h.
 *
 * Callers never enter a context: each call makes the device's primary context current and puts the
 * caller's back. Everything runs in order on the back end's own stream. */
#ifndef QW_BACKEND_CUDA_BACKEND_H
#define QW_BACKEND_CUDA_BACKEND_H

#include "backend/backend.h"
#include "backend/cuda/grow_args.h"

extern const struct qw_bin_ops qw_cuda_bin_ops;
extern const struct qw_step_ops qw_cuda_step_ops;
extern const struct qw_grow_ops qw_cuda_grow_ops;
extern const struct qw_predict_ops qw_cuda_predict_ops;
extern const struct qw_resident_ops qw_cuda_resident_ops;

/* Sets up memory and threads; qw_backend_create() adds the tables above. */
qw_status qw_cuda_backend_create(int32_t gpu, int32_t num_threads, int32_t verbosity,
                                 qw_backend **out, qw_error *err);

/* ---- Limits --------------------------------------------------------------------------------- */

typedef struct qw_cuda_limits {
    int32_t architecture; /* 90 for compute capability 9.0 */
    int32_t n_sms;
    int32_t threads_per_sm;
    int32_t shared_bytes_per_block; /* static and dynamic together; at least 48 KB */
    int32_t shared_bytes_per_sm;
    int32_t l2_bytes;
    int32_t is_integrated; /* its memory is the host's, as on GB10 */
    int32_t cooperates;    /* whether it has cooperative launches */
    int64_t launch_rows;   /* the most work in a launch, or 0: see qw_steps_launch_rows() */
    size_t memory_bytes;
} qw_cuda_limits;

/* QUICKWOOD_SHARED_KB lowers the shared memory, so that a large card can stand for a small one. */
const qw_cuda_limits *qw_cuda_limits_of(const qw_backend *backend);

/* ---- Kernels -------------------------------------------------------------------------------- */

/* The kernel `name` of kernels/`family`.cu, which is loaded when first needed. Both are string
 * literals: a launch finds the kernel by the address of its name. */
typedef struct qw_kernel {
    const char *family;
    const char *name;
} qw_kernel;

/* QW_KERNEL_OF(route, qw_route_rows) is the kernel qw_route_rows of kernels/route.cu. */
#define QW_KERNEL_OF(family, name) ((qw_kernel){#family, #name})

typedef struct qw_grid {
    int64_t n_blocks;    /* gridDim.x; with none, nothing is launched */
    int32_t n_blocks_y;  /* gridDim.y, up to 65535; 0 means 1 */
    int32_t n_threads;   /* blockDim.x, a multiple of 32; blocks have one dimension */
    size_t shared_bytes; /* dynamic; asking for over 48 KB needs no further step */
    bool waits_first;    /* an eager kernel must not start before the one before it has ended */
    bool is_cooperative; /* the driver makes all blocks resident at once, or fails */
} qw_grid;

/* Queues a kernel. `args` is its one argument, of at most 4 KB, and may be reused at once. */
qw_status qw_cuda_launch(qw_backend *backend, qw_kernel kernel, qw_grid grid, const void *args,
                         size_t size_bytes, qw_error *err);

#define QW_LAUNCH(backend, kernel, grid, args, err) \
    qw_cuda_launch(backend, kernel, grid, args, sizeof *(args), err)

/* A grid for a kernel that loops with QW_FOR_EACH: a thread an item, up to a few per resident
 * thread of the card. */
qw_grid qw_cuda_grid(const qw_backend *backend, int64_t n_items, int32_t n_threads);

/* How many blocks of the grid's threads and shared bytes the whole card runs at once: the size of a
 * grid of persistent blocks. Only those of a cooperative grid may wait for one another. */
qw_status qw_cuda_resident_blocks(qw_backend *backend, qw_kernel kernel, qw_grid grid, int64_t *out,
                                  qw_error *err);

/* Marks the end of the work queued so far, and waits for the last mark. */
qw_status qw_cuda_mark(qw_backend *backend, qw_error *err);
qw_status qw_cuda_await_mark(qw_backend *backend, qw_error *err);

/* ---- Pinned memory -------------------------------------------------------------------------- */

/* Host memory that kernels read and write through the same pointer; not zeroed. The host sees their
 * writes after wait(), which makes this the quickest way to return a few results. Pinning is slow,
 * so blocks are reused. `out` is the address of a pointer of any type. */
qw_status qw_cuda_pinned_alloc(qw_backend *backend, void *out, size_t count, size_t size_bytes,
                               qw_error *err);

/* Safe while queued work still uses the memory. Accepts NULL. */
void qw_cuda_pinned_free(qw_backend *backend, void *memory);

/* Copies from pinned memory or to it with a kernel. The card's copy engines serve all streams in
 * order, so a transfer that waits for one run's long launch would hold up those of the others. */
qw_status qw_cuda_move(qw_backend *backend, const qw_move_args *args, qw_error *err);

#define QW_PINNED_ALLOC(backend, out, count, err) \
    qw_cuda_pinned_alloc(backend, out, (size_t)(count), sizeof **(out), err)

/* ---- Streaming rows to the card ------------------------------------------------------------- */

/* Writes items `first` to `first + count - 1`, one after another, at `to`, which is pinned memory
 * aligned as the items' size allows. It runs as a task of the back end's pool. */
typedef void qw_gather_fn(void *context, void *to, int64_t first, int64_t count, int32_t thread);

/* Queues the kernels that read those items, which start at `chunk` in device memory. The chunk
 * is overwritten once they have run. It runs on the caller's thread, for each chunk in order. */
typedef qw_status qw_consume_fn(void *context, const void *chunk, int64_t first, int64_t count,
                                qw_error *err);

typedef struct qw_feed {
    int64_t n_items;
    size_t item_bytes;
    int64_t chunk_items; /* for each call of `consume` but the last; 0 for about 16 MB */
    qw_gather_fn *gather;
    qw_consume_fn *consume;
    void *context;
    bool is_copy; /* gathering is no more than a memcpy() */
} qw_feed;

/* Passes host items through kernels without ever holding them all on the card. Gathering, copying
 * and the kernels of successive chunks overlap, unless `consume` waits or downloads. Returns once
 * all is gathered and queued. `consume` may use the back end freely, but not start another feed. */
qw_status qw_cuda_feed(qw_backend *backend, const qw_feed *feed, qw_error *err);

/* An upload whose source is `gather`: the items land one after another at `to`. `consume` and
 * `chunk_items` are not read. */
qw_status qw_cuda_gather(qw_backend *backend, void *to, const qw_feed *feed, qw_error *err);

/* The same, while the work that is queued still runs. None of that may use `to`. */
qw_status qw_cuda_gather_meanwhile(qw_backend *backend, void *to, const qw_feed *feed,
                                   qw_error *err);

/* ---- For libraries that work on the back end's stream, such as NCCL ------------------------- */

/* A CUstream and a CUcontext. backend/cuda/driver.h has the calls. */
void *qw_cuda_stream(const qw_backend *backend);
void *qw_cuda_context(const qw_backend *backend);

/* Between these two the back end's context is current on the calling thread. They may nest. */
qw_status qw_cuda_enter(qw_backend *backend, qw_error *err);
void qw_cuda_leave(qw_backend *backend);

/* Whether all queued work has run, without waiting for it. */
qw_status qw_cuda_poll(qw_backend *backend, bool *is_idle, qw_error *err);

#endif
