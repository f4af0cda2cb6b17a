#include "backend/staging.h"

#include "base/memory.h"

qw_status qw_staging_reserve(qw_backend *backend, qw_staging *staging, size_t size_bytes,
                             qw_error *err) {
    if (staging->device && size_bytes <= staging->size_bytes) return QW_OK;
    if (size_bytes < 2 * staging->size_bytes) size_bytes = 2 * staging->size_bytes;
    qw_staging_free(backend, staging);
    QW_CHECK(qw_alloc_aligned(&staging->host, size_bytes, 1, err));
    QW_CHECK(qw_backend_alloc(backend, &staging->device, size_bytes, 1, err));
    staging->size_bytes = size_bytes;
    return QW_OK;
}

qw_status qw_staging_upload(qw_backend *backend, const qw_staging *staging, size_t size_bytes,
                            qw_error *err) {
    return backend->memory->upload(backend, staging->device, staging->host, size_bytes, err);
}

void qw_staging_free(qw_backend *backend, qw_staging *staging) {
    qw_free(staging->host);
    QW_DEVICE_FREE(backend, staging->device);
    *staging = (qw_staging){0};
}
