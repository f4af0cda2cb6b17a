/* Host memory with a twin in a back end, for tables that are written, uploaded and soon replaced.
 * All zeros is an empty one. */
#ifndef QW_BACKEND_STAGING_H
#define QW_BACKEND_STAGING_H

#include "backend/backend.h"

typedef struct qw_staging {
    void *host;
    void *device;
    size_t size_bytes;
} qw_staging;

/* Makes both at least this large. Their contents are lost when they grow. */
qw_status qw_staging_reserve(qw_backend *backend, qw_staging *staging, size_t size_bytes,
                             qw_error *err);
qw_status qw_staging_upload(qw_backend *backend, const qw_staging *staging, size_t size_bytes,
                            qw_error *err);
void qw_staging_free(qw_backend *backend, qw_staging *staging);

#endif
