/* The back ends that work on a Dataset while it is built, one for each device that is needed. */
#ifndef QW_DATASET_BUILD_BACKENDS_H
#define QW_DATASET_BUILD_BACKENDS_H

#include "backend/choose.h"
#include "backend/gpu_input.h"
#include "params/params.h"

/* The cards that get rows, as many that give them, and the CPU. */
enum { QW_MAX_BACKENDS = 2 * QW_MAX_GPUS + 1 };

typedef struct qw_backends {
    const qw_params *params;
    qw_backend *items[QW_MAX_BACKENDS]; /* the first is the CPU's */
    int32_t count;
} qw_backends;

qw_status qw_backends_start(qw_backends *backends, const qw_params *params, qw_error *err);

/* Accepts all zeros. */
void qw_backends_end(qw_backends *backends);

/* Starts the device's back end if there is none yet. */
qw_status qw_backends_get(qw_backends *backends, int32_t gpu, qw_backend **out, qw_error *err);

/* Waits for all the back ends, even if one fails. */
qw_status qw_backends_wait(qw_backends *backends, qw_error *err);

static inline qw_pool *qw_backends_pool(const qw_backends *backends) {
    return backends->items[0]->pool;
}

/* The checks that an open table on a GPU needs there; CSC becomes CSR there too. The source is
 * released with qw_source_free_window(), also after a failure. */
qw_status qw_backends_prepare(qw_backends *backends, qw_source *source, const qw_table *table,
                              qw_error *err);

/* The device that a source lies on. */
static inline int32_t qw_source_device(const qw_source *source) {
    return source->place.on_gpu ? source->place.gpu : QW_CPU;
}

#endif
