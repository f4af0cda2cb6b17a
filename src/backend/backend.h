/* The seam between the learner and a device.
 *
 * A back end is one queue of work on one device, used by one thread at a time. Its memory is
 * addressed by ordinary pointers, which the host may offset and pass on but must not follow; so one
 * argument struct describes a step to both devices. Calls take effect in order, and may return
 * before they have run; download() and wait() return after. Memory from one back end may be used by
 * another on the same device once the first has waited.
 *
 * The files of this folder:
 *
 *   choose                      which devices a job runs on
 *   gpu.h                       the one way into cuda/
 *   steps, bin, grow, predict   a back end's tables of calls, and what both devices share of them
 *   masks                       which columns of a path stop which rows, on the host
 *   resident.h                  whole rounds on a GPU, without the host
 *   array_ops, keys, gpu_input  work on arrays, sort keys and tables where they lie
 *   staging                     host memory with a twin on the device
 *   cpu/, cuda/                 the two back ends
 */
#ifndef QW_BACKEND_BACKEND_H
#define QW_BACKEND_BACKEND_H

#include "base/error.h"
#include "base/pool.h"

typedef struct qw_backend qw_backend;

typedef struct qw_memory_ops {
    /* Aligned to at least 64 bytes, not zeroed, and not NULL even for 0 bytes. */
    qw_status (*alloc)(qw_backend *backend, size_t size_bytes, void **out, qw_error *err);
    /* Safe while queued work still uses the memory. Accepts NULL. */
    void (*release)(qw_backend *backend, void *memory);
    size_t (*free_bytes)(qw_backend *backend);
    /* `from` may be reused as soon as this returns. */
    qw_status (*upload)(qw_backend *backend, void *to, const void *from, size_t size_bytes,
                        qw_error *err);
    qw_status (*download)(qw_backend *backend, void *to, const void *from, size_t size_bytes,
                          qw_error *err);
    /* Within the device, or from another device of the same kind. */
    qw_status (*copy)(qw_backend *backend, void *to, const void *from, size_t size_bytes,
                      qw_error *err);
    qw_status (*fill)(qw_backend *backend, void *to, uint8_t byte, size_t size_bytes,
                      qw_error *err);
    qw_status (*wait)(qw_backend *backend, qw_error *err);
    /* Makes later work wait for what the user has queued on a stream of this device. */
    qw_status (*follow)(qw_backend *backend, void *stream, qw_error *err);
    /* NULL where it cannot happen; see qw_backend_is_lost(). */
    bool (*is_lost)(const qw_backend *backend);
    void (*destroy)(qw_backend *backend);
} qw_memory_ops;

struct qw_backend {
    const qw_memory_ops *memory;
    const struct qw_bin_ops *bin;           /* backend/bin.h: values to bins */
    const struct qw_step_ops *steps;        /* backend/steps.h: passes over rows, sums and sorts */
    const struct qw_grow_ops *grow;         /* backend/grow.h: routing, histograms, split search */
    const struct qw_predict_ops *predict;   /* backend/predict.h */
    const struct qw_resident_ops *resident; /* backend/resident.h; NULL on the CPU */
    qw_pool *pool;                          /* host threads, on either kind */
    int32_t gpu;                            /* the device's number, or QW_CPU */
    char name[128];                         /* "cpu, 8 threads", "NVIDIA H100" */
};

enum { QW_CPU = -1 };

/* `verbosity` governs what the back end has to say, such as that kernels are being compiled. */
qw_status qw_backend_create(int32_t gpu, int32_t num_threads, int32_t verbosity, qw_backend **out,
                            qw_error *err);
void qw_backend_free(qw_backend *backend);

/* Whether another library has reset the device, which takes all the back end's memory with it. Its
 * calls then fail, and all that is left to do is to free it. Any thread may ask. Accepts NULL. */
bool qw_backend_is_lost(const qw_backend *backend);

/* Fails for a lost back end. It comes before its memory is handed to another. */
qw_status qw_backend_check(const qw_backend *backend, qw_error *err);

/* Typed forms of the memory calls: counts are in items, and checked for overflow. */
qw_status qw_backend_alloc(qw_backend *backend, void *out, size_t count, size_t size_bytes,
                           qw_error *err);
qw_status qw_backend_duplicate(qw_backend *backend, void *out, const void *host, size_t count,
                               size_t size_bytes, qw_error *err);

#define QW_DEVICE_ALLOC(backend, out, count, err) \
    qw_backend_alloc(backend, out, (size_t)(count), sizeof **(out), err)
/* Allocates and uploads. */
#define QW_DEVICE_DUPLICATE(backend, out, host, count, err) \
    qw_backend_duplicate(backend, out, host, (size_t)(count), sizeof **(out), err)
#define QW_DEVICE_FREE(backend, items) (backend)->memory->release(backend, (void *)(items))
#define QW_DEVICE_ZERO(backend, to, count, err) \
    (backend)->memory->fill(backend, to, 0, (size_t)(count) * sizeof *(to), err)
#define QW_DEVICE_COPY(backend, to, from, count, err) \
    (backend)->memory->copy(backend, to, from, (size_t)(count) * sizeof *(to), err)
#define QW_UPLOAD(backend, to, from, count, err) \
    (backend)->memory->upload(backend, to, from, (size_t)(count) * sizeof *(to), err)
#define QW_DOWNLOAD(backend, to, from, count, err) \
    (backend)->memory->download(backend, to, from, (size_t)(count) * sizeof *(to), err)

#endif
