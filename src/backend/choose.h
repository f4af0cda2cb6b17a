/* Where a job runs: the meaning of device_type, gpu_device_id, gpu_device_id_list and num_gpu.
 * Results are the same everywhere, so under `auto` the choice is one of speed alone. */
#ifndef QW_BACKEND_CHOOSE_H
#define QW_BACKEND_CHOOSE_H

#include "backend/backend.h"

struct qw_params;

enum { QW_MAX_GPUS = 64 };

typedef enum qw_job_kind {
    QW_JOB_BIN, /* building a Dataset, which training will follow */
    QW_JOB_TRAIN,
    QW_JOB_PREDICT,
    QW_JOB_EXPLAIN, /* SHAP values */
} qw_job_kind;

typedef struct qw_job {
    qw_job_kind kind;
    int64_t n_rows;
    int64_t n_values; /* rows x columns, or the stored values of sparse data */
    int64_t n_trees;  /* to grow or to apply; 0 if unknown */
    int32_t n_leaves; /* of a typical tree; 0 if unknown */
    qw_place place;   /* where the rows are now */
    bool is_resident; /* a GPU can run its rounds without the host */
} qw_job;

typedef struct qw_devices {
    int32_t count;             /* at least 1; more only for QW_JOB_TRAIN */
    int32_t gpus[QW_MAX_GPUS]; /* for qw_backend_create(); the CPU is the one entry QW_CPU */
    bool is_automatic;         /* the user did not ask for a GPU, so the CPU may take over */
} qw_devices;

/* Fails if the parameters demand a GPU that cannot be had, and says why. CUDA is not started for a
 * job that stays on the CPU by request or by its size. Rows that are on a GPU are binned and
 * predicted there whatever the parameters say; they train there unless another device is named. */
qw_status qw_devices_choose(const struct qw_params *params, const qw_job *job, qw_devices *out,
                            qw_error *err);

/* Call this when work on `devices` has failed. If the choice was automatic and the GPU lacked
 * memory or failed, it warns at any verbosity, changes `devices` to the CPU and returns true: free
 * what was built and try again. */
bool qw_devices_fall_back(qw_devices *devices, qw_status status, const qw_error *err);

#endif
