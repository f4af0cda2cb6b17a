/* The way into this folder: backend/gpu.h, for CUDA. */
#include "backend/gpu.h"

#include "backend/cuda/card.h"

static qw_status create(int32_t gpu, int32_t num_threads, int32_t verbosity, qw_backend **out,
                        qw_error *err) {
    QW_CHECK(qw_cuda_backend_create(gpu, num_threads, verbosity, out, err));
    (*out)->bin = &qw_cuda_bin_ops;
    (*out)->steps = &qw_cuda_step_ops;
    (*out)->grow = &qw_cuda_grow_ops;
    (*out)->predict = &qw_cuda_predict_ops;
    (*out)->resident = &qw_cuda_resident_ops;
    return QW_OK;
}

static qw_status count_sms(int32_t gpu, int32_t *out, qw_error *err) {
    qw_cuda_limits limits;
    QW_CHECK(qw_card_limits(gpu, &limits, err));
    *out = limits.n_sms;
    return QW_OK;
}

static bool has_driver(void) {
    return qw_driver_version() != 0;
}

const qw_gpu_ops qw_gpus = {
    .create = create,
    .check = qw_card_check,
    .count_sms = count_sms,
    .is_warm = qw_card_is_warm,
    .has_driver = has_driver,
};
