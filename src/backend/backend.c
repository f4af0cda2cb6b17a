#include "backend/backend.h"

#include <string.h>

#include "backend/cpu/backend.h"
#include "backend/gpu.h"
#include "base/memory.h"

qw_status qw_backend_create(int32_t gpu, int32_t num_threads, int32_t verbosity, qw_backend **out,
                            qw_error *err) {
    return gpu == QW_CPU ? qw_cpu_backend_create(num_threads, out, err)
                         : qw_gpus.create(gpu, num_threads, verbosity, out, err);
}

void qw_backend_free(qw_backend *backend) {
    if (backend) backend->memory->destroy(backend);
}

bool qw_backend_is_lost(const qw_backend *backend) {
    return backend && backend->memory->is_lost && backend->memory->is_lost(backend);
}

qw_status qw_backend_check(const qw_backend *backend, qw_error *err) {
    if (!qw_backend_is_lost(backend)) return QW_OK;
    return QW_FAIL(err, QW_ERROR_DEVICE,
                   "GPU %d was reset, as numba.cuda.close() does, and the data on it is gone. "
                   "Build the Dataset again",
                   backend->gpu);
}

qw_status qw_backend_alloc(qw_backend *backend, void *out, size_t count, size_t size_bytes,
                           qw_error *err) {
    void *memory = NULL;
    qw_status status = qw_size_mul(count, size_bytes, &size_bytes, err);
    if (status == QW_OK) status = backend->memory->alloc(backend, size_bytes, &memory, err);
    memcpy(out, &memory, sizeof memory);
    return status;
}

qw_status qw_backend_duplicate(qw_backend *backend, void *out, const void *host, size_t count,
                               size_t size_bytes, qw_error *err) {
    void *memory = NULL;
    qw_status status = qw_backend_alloc(backend, &memory, count, size_bytes, err);
    if (status == QW_OK)
        status = backend->memory->upload(backend, memory, host, count * size_bytes, err);
    if (status != QW_OK) {
        QW_DEVICE_FREE(backend, memory);
        memory = NULL;
    }
    memcpy(out, &memory, sizeof memory);
    return status;
}
