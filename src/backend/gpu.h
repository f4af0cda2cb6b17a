/* All that the rest of the core asks of GPUs before it has a back end. backend/cuda/ answers. */
#ifndef QW_BACKEND_GPU_H
#define QW_BACKEND_GPU_H

#include "backend/backend.h"

typedef struct qw_gpu_ops {
    qw_status (*create)(int32_t gpu, int32_t num_threads, int32_t verbosity, qw_backend **out,
                        qw_error *err);

    /* These two start the driver, but take no memory on the card. The first fails, saying why, if
     * the card is not there or cannot run this build's kernels. */
    qw_status (*check)(int32_t gpu, qw_error *err);
    qw_status (*count_sms)(int32_t gpu, int32_t *out, qw_error *err);

    /* Whether the process uses the card already, through any library. Starts nothing. */
    bool (*is_warm)(int32_t gpu);
    /* Whether an attempt to start has found a driver, even one that does not work. */
    bool (*has_driver)(void);
} qw_gpu_ops;

extern const qw_gpu_ops qw_gpus;

#endif
