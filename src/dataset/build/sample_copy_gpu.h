/* Copies of rows that lie on a GPU, kept there as one table. All zeros is an empty one. */
#ifndef QW_DATASET_BUILD_SAMPLE_COPY_GPU_H
#define QW_DATASET_BUILD_SAMPLE_COPY_GPU_H

#include "backend/bin.h"

typedef struct qw_gpu_sample_copy {
    qw_backend *backend; /* borrowed; NULL while it is empty */
    qw_table table;      /* dense, or CSR */
    int64_t capacity;    /* of the table's stored values, if it is sparse */
} qw_gpu_sample_copy;

/* Whether rows on a GPU are on the same one, and of the kind and type of those that it has. */
bool qw_gpu_sample_copy_accepts(const qw_gpu_sample_copy *gpu_copy, const qw_source *source);

/* `backend` is on the rows' GPU, and is done with them on return. There will never be more than
 * `max_rows`. On failure none is added. */
qw_status qw_gpu_sample_copy_add(qw_gpu_sample_copy *gpu_copy, qw_sample_part part,
                                 int64_t max_rows, qw_backend *backend, qw_error *err);

/* Gives a host table whose `values`, `offsets` and `indices` are the caller's, even on failure. */
qw_status qw_gpu_sample_copy_download(const qw_gpu_sample_copy *gpu_copy, qw_table *out,
                                      qw_error *err);
void qw_gpu_sample_copy_clear(qw_gpu_sample_copy *gpu_copy);

#endif
