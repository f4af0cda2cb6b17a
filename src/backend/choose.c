#include "backend/choose.h"

#include <stdatomic.h>

#include "backend/gpu.h"
#include "base/log.h"
#include "base/switches.h"
#include "math/portable.h"
#include "params/params.h"

/* Rough costs in seconds, fitted to bench/auto.py. They need only be right to within a factor of
 * two or so: near the point where the choice flips, both devices take about as long. */
#define CUDA_START_S 0.15
#define GPU_JOB_S 1e-3 /* a back end, its blocks, a launch and a wait */
#define GPU_BINNING_S 5e-3
#define GPU_WAVE_S 7e-5 /* a tree has about the square root of its leaves in waves */
#define RESIDENT_WAVE_S 3e-5
#define UPLOAD_LEAF_S 3e-8
#define UPLOAD_VALUE_S 2e-10
#define CPU_BIN_VALUE_S 1.5e-8  /* on one thread, like the next three */
#define CPU_LEVEL_VALUE_S 7e-10 /* a value's share of one level of a tree */
#define CPU_SEARCH_S 5e-7       /* one feature of one leaf */
#define CPU_STEP_S 2e-9         /* a row going down one level of a tree */
#define CPU_WAVE_S 2e-4         /* what threads lose by working together */
#define THREAD_YIELD 0.3        /* of each thread after the first */
#define THREADS_PER_SM 4.5      /* an SM does the work of this many */

/* A Dataset is built before the length of its training is known. Few trees are assumed, since
 * training can still move to the GPU but a needless start cannot be undone. */
enum { ASSUMED_TREES = 20, ASSUMED_LEAVES = 31, ROWS_PER_LEAF = 35, LARGEST_CARD_SMS = 160 };

typedef struct cost {
    double one_thread_s;    /* the work itself */
    double threads_extra_s; /* what sharing it among threads adds */
    double gpu_extra_s;     /* what a GPU of any size adds */
} cost;

static cost cost_of(const qw_job *job) {
    const double n_values = (double)job->n_values;
    const double n_rows = (double)QW_MAX(job->n_rows, 1);
    const double n_trees = (double)(job->n_trees > 0 ? job->n_trees : ASSUMED_TREES);
    double n_leaves = job->n_leaves > 0 ? job->n_leaves : ASSUMED_LEAVES;
    const double depth = 32 - __builtin_clz((unsigned)n_leaves);
    cost total = {.gpu_extra_s = GPU_JOB_S + n_values * UPLOAD_VALUE_S};
    if (job->kind == QW_JOB_PREDICT || job->kind == QW_JOB_EXPLAIN) {
        const double steps = job->kind == QW_JOB_PREDICT ? depth : n_leaves * depth * depth;
        total.one_thread_s = n_rows * n_trees * steps * CPU_STEP_S;
        total.gpu_extra_s += n_trees * n_leaves * UPLOAD_LEAF_S;
        return total;
    }
    n_leaves = QW_MIN(n_leaves, n_rows / ROWS_PER_LEAF);
    total.one_thread_s =
        n_trees * n_values * (depth * CPU_LEVEL_VALUE_S + n_leaves * CPU_SEARCH_S / n_rows);
    total.threads_extra_s = n_trees * sqrt(n_leaves) * CPU_WAVE_S;
    total.gpu_extra_s +=
        n_trees * (sqrt(n_leaves) + 1) * (job->is_resident ? RESIDENT_WAVE_S : GPU_WAVE_S);
    if (job->kind == QW_JOB_BIN) {
        total.one_thread_s += n_values * CPU_BIN_VALUE_S;
        total.gpu_extra_s += GPU_BINNING_S;
    }
    return total;
}

/* What a running GPU would save; negative if it would be slower. */
static double saving_s(cost work, int32_t n_threads, int32_t n_sms) {
    const double shared_s =
        work.one_thread_s / (1 + THREAD_YIELD * (n_threads - 1)) + work.threads_extra_s;
    const double gpu_s = work.gpu_extra_s + work.one_thread_s / (n_sms * THREADS_PER_SM);
    return QW_MIN(shared_s, work.one_thread_s) - gpu_s;
}

/* Starting CUDA is like buying instead of renting: no job of a long search may repay it alone, so
 * it is done once the savings passed up so far would have. Binning does not add to them, since
 * its estimate includes the training that will. */
static bool repays_starting(const qw_job *job, double saved_s) {
    static atomic_int_fast64_t passed_up_us;
    if (job->kind == QW_JOB_BIN) return saved_s >= CUDA_START_S;
    const int64_t saved_us = (int64_t)(1e6 * QW_MIN(saved_s, CUDA_START_S));
    return (double)(atomic_fetch_add(&passed_up_us, saved_us) + saved_us) >= 1e6 * CUDA_START_S;
}

/* The driver is not touched unless the largest card would be worth it. QUICKWOOD_AUTO_GPU=1 or 0
 * stands in for the estimate. */
static bool is_worth_a_gpu(const qw_params *params, const qw_job *job, int32_t gpu) {
    const int64_t forced = qw_switch("QUICKWOOD_AUTO_GPU", -1);
    if (forced >= 0) return forced > 0;
    const cost work = cost_of(job);
    if (saving_s(work, 1, LARGEST_CARD_SMS) <= 0) return false; /* spares counting the CPUs */

    const int32_t n_threads = qw_thread_count(params->num_threads);
    const double best_s = saving_s(work, n_threads, LARGEST_CARD_SMS);
    if (best_s <= 0 || (!qw_gpus.is_warm(gpu) && !repays_starting(job, best_s))) return false;

    /* A card that cannot be asked is worth trying, so that the caller hears why not. */
    int32_t n_sms = 0;
    return qw_gpus.count_sms(gpu, &n_sms, NULL) != QW_OK || saving_s(work, n_threads, n_sms) > 0;
}

static bool names_gpus(const qw_params *params) {
    return params->gpu_device_id >= 0 || params->gpu_device_id_list.count > 0 ||
           params->num_gpu > 1;
}

/* torchrun numbers the processes that it starts on a machine, and each takes its own cards. They
 * wrap around, since a launcher may also show each process only its own. */
static int64_t first_gpu(const qw_params *params, int32_t count) {
    const int64_t local_rank = params->num_machines > 1 ? qw_switch("LOCAL_RANK", 0) : 0;
    int32_t n_gpus = 0;
    if (local_rank <= 0 || qw_gpu_count(&n_gpus, NULL) != QW_OK || n_gpus < count) return 0;
    return local_rank % (n_gpus / count) * count;
}

static qw_status list_gpus(const qw_params *params, const qw_job *job, qw_devices *out,
                           qw_error *err) {
    const qw_param_int_list *list = &params->gpu_device_id_list;
    const int32_t count = list->count > 0 ? list->count : params->num_gpu;
    if (list->count > 0 && params->num_gpu > 1 && params->num_gpu != list->count)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "num_gpu is %d, but gpu_device_id_list names %d",
                       params->num_gpu, list->count);
    if (count > QW_MAX_GPUS)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "%d GPUs were asked for; the most is %d", count,
                       QW_MAX_GPUS);
    int64_t first = params->gpu_device_id;
    if (first < 0)
        first = job->place.on_gpu && count == 1 ? job->place.gpu : first_gpu(params, count);
    for (int32_t i = 0; i < count; i++)
        out->gpus[i] = list->count > 0 ? list->items[i] : (int32_t)QW_MIN(first + i, INT32_MAX);
    out->count = count;
    return QW_OK;
}

static qw_status check_gpus(const qw_devices *devices, qw_error *err) {
    for (int32_t i = 0; i < devices->count; i++) QW_CHECK(qw_gpus.check(devices->gpus[i], err));
    return QW_OK;
}

static void use_cpu(qw_devices *devices) {
    devices->count = 1;
    devices->gpus[0] = QW_CPU;
}

qw_status qw_devices_choose(const qw_params *params, const qw_job *job, qw_devices *out,
                            qw_error *err) {
    *out = (qw_devices){.count = 1, .gpus = {QW_CPU}};
    if (job->place.on_gpu && job->kind != QW_JOB_TRAIN) {
        out->gpus[0] = job->place.gpu;
        return check_gpus(out, err);
    }
    if (params->device_type == QW_DEVICE_CPU) return QW_OK;
    QW_CHECK(list_gpus(params, job, out, err));

    /* Naming cards for training asks for them. Prediction only takes note of which. */
    const bool is_training = job->kind == QW_JOB_BIN || job->kind == QW_JOB_TRAIN;
    out->is_automatic =
        params->device_type == QW_DEVICE_AUTO && !(is_training && names_gpus(params));
    qw_error why;
    if (!out->is_automatic) {
        QW_CHECK(check_gpus(out, err));
    } else if (!job->place.on_gpu && !is_worth_a_gpu(params, job, out->gpus[0])) {
        use_cpu(out);
    } else if (check_gpus(out, &why) != QW_OK) {
        /* A machine without a driver is not meant to have a GPU, so that is not news. */
        if (job->kind == QW_JOB_TRAIN)
            qw_log(params->verbosity, qw_gpus.has_driver() ? QW_LOG_INFO : QW_LOG_DEBUG,
                   "Training on the CPU. %s", why.message);
        use_cpu(out);
    }
    if (job->kind != QW_JOB_TRAIN) out->count = 1;
    return QW_OK;
}

bool qw_devices_fall_back(qw_devices *devices, qw_status status, const qw_error *err) {
    if (!devices->is_automatic || devices->gpus[0] == QW_CPU) return false;
    if (status != QW_ERROR_MEMORY && status != QW_ERROR_DEVICE) return false;
    qw_log(QW_ALWAYS, QW_LOG_WARNING, "Using the CPU instead of GPU %d, with the same results. %s",
           devices->gpus[0], err ? err->message : "The GPU failed");
    use_cpu(devices);
    return true;
}
