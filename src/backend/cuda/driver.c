#include "backend/cuda/driver.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/images.h"
#include "base/library.h"
#include "base/memory.h"
#include "base/thread.h"

enum { OLDEST_DRIVER = 11000 };

qw_driver qw_cu;

static const struct {
    const char *name;
    const char *symbol;
    size_t offset;
} calls[] = {
#define CALL(name, symbol, parameters) {#name, #symbol, offsetof(qw_driver, name)},
#include "backend/cuda/driver.def"
#undef CALL
};

static qw_once once = QW_ONCE_INIT;
static qw_status start_status;
static qw_error start_error;
static atomic_int version;
static atomic_bool is_started;
static atomic_bool is_starting;
static bool is_forked;

static qw_status fail_forked(qw_error *err) {
    return QW_FAIL(err, QW_ERROR_DEVICE,
                   "This process was forked after CUDA had started, so it cannot use a GPU. Start "
                   "worker processes with the \"spawn\" or \"forkserver\" method, or set "
                   "device_type=cpu in them");
}

static qw_status fail_no_device(qw_error *err) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (!visible)
        return QW_FAIL(err, QW_ERROR_DEVICE,
                       "The NVIDIA driver finds no GPU. Check that nvidia-smi lists one; a "
                       "container must be started with access to it (docker run --gpus all)");
    return QW_FAIL(err, QW_ERROR_DEVICE,
                   "No GPU is visible because CUDA_VISIBLE_DEVICES is %s%.200s%s. Unset it, or set "
                   "it to a number that nvidia-smi lists, before the process starts",
                   *visible ? "\"" : "empty", visible, *visible ? "\"" : "");
}

static qw_status explain_start(qw_cu_result result, qw_error *err) {
    switch (result) {
    case QW_CU_NOT_INITIALIZED: return fail_forked(err); /* another library started it */
    case QW_CU_NO_DEVICE:
    case QW_CU_INVALID_DEVICE: return fail_no_device(err);
    case QW_CU_STUB_LIBRARY:
        return QW_FAIL(err, QW_ERROR_DEVICE,
                       "The " QW_CUDA_FILE
                       " that was found is the CUDA toolkit's stub library, not a "
                       "driver. Take the toolkit's stubs folder off LD_LIBRARY_PATH, and install "
                       "the NVIDIA driver if it is missing");
    case QW_CU_DRIVER_MISMATCH:
        return QW_FAIL(err, QW_ERROR_DEVICE,
                       "The NVIDIA driver's library and kernel module are of different versions. "
                       "Restart the machine if the driver was just updated");
    default:
        (void)qw_driver_fail(result, "init", err);
        qw_error_prefix(err, "CUDA does not start; check that nvidia-smi works");
        return QW_ERROR_DEVICE;
    }
}

/* Returns the first needed symbol that the library lacks, or NULL. */
static const char *bind_calls(qw_library *library) {
    const char *missing = NULL;
    for (size_t i = 0; i < QW_COUNT_OF(calls); i++) {
        const bool is_bound =
            qw_library_bind(library, calls[i].symbol, (char *)&qw_cu + calls[i].offset);
        if (!is_bound && !missing && calls[i].offset < offsetof(qw_driver, launch_as))
            missing = calls[i].symbol;
    }
    return missing;
}

static qw_status start_from(const char *path, qw_error *err) {
    qw_library *library = qw_library_open(path);
    if (!library && qw_images[0].kind == QW_IMAGE_EMULATED) /* no driver would help */
        return QW_FAIL(err, QW_ERROR_DEVICE, QW_NO_GPU_CODE);
    if (!library)
        return QW_FAIL(err, QW_ERROR_DEVICE,
                       "No NVIDIA driver was found (%s). GPU training needs an NVIDIA card and its "
                       "driver, version 525 or later, but no CUDA toolkit; a container must be "
                       "started with access to the card (docker run --gpus all)",
                       qw_library_error());
    const char *missing = bind_calls(library);
    int found = 0;
    const qw_cu_result result = qw_cu.version ? qw_cu.version(&found) : QW_CU_OK;
    version = found;
    if (result == QW_CU_OK && found > 0 && found < OLDEST_DRIVER)
        return QW_FAIL(err, QW_ERROR_DEVICE,
                       "The NVIDIA driver is too old: it supports CUDA %d.%d, and Quickwood needs "
                       "11.0. Update it to version 525 or later",
                       found / 1000, found % 1000 / 10);
    if (missing)
        return QW_FAIL(err, QW_ERROR_DEVICE,
                       "%s lacks %s, so it is not a complete NVIDIA driver. Install the driver "
                       "again, version 525 or later",
                       path, missing);
    const qw_cu_result started = result == QW_CU_OK ? qw_cu.init(0) : result;
    return started == QW_CU_OK ? QW_OK : explain_start(started, err);
}

static void note_fork(void) {
    is_forked = is_starting || is_started;
}

/* Forks are watched from before the start, in which another thread may hold the driver's locks. */
static void start(void) {
    static const char *const files[] = {QW_CUDA_FILES};
    if (!qw_process_on_fork(NULL, NULL, note_fork)) {
        start_status = QW_FAIL(&start_error, QW_ERROR_MEMORY, "Out of host memory starting CUDA");
        return;
    }
    is_starting = true;
    start_status = start_from(files[0], &start_error);
    for (size_t i = 1; start_status != QW_OK && i < QW_COUNT_OF(files); i++)
        if (start_from(files[i], NULL) == QW_OK) start_status = QW_OK;
    is_started = start_status == QW_OK;
    is_starting = false;
}

qw_status qw_driver_start(qw_error *err) {
    if (!QW_HAS_CUDA)
        return QW_FAIL(err, QW_ERROR_DEVICE,
                       "There is no GPU for Quickwood on " QW_SYSTEM_NAME
                       ": it needs an NVIDIA card, under Linux or Windows. Leave device_type out, "
                       "or set it to cpu, which gives the same trees");
    if (is_forked) return fail_forked(err);
    qw_once_run(&once, start);
    if (start_status != QW_OK && err) *err = start_error;
    return start_status;
}

/* Until cuInit, and again after a fork, the driver refuses even to count its devices. */
static bool is_started_by_another_library(void) {
    qw_library *library = QW_HAS_CUDA ? qw_library_open_if_loaded(QW_CUDA_FILE) : NULL;
    if (!library) return false;
    qw_driver theirs;
    int count = 0;
    const bool answers =
        qw_library_bind(library, "cuDeviceGetCount", (void *)&theirs.device_count) &&
        theirs.device_count(&count) == QW_CU_OK;
    qw_library_close(library);
    return answers;
}

bool qw_driver_is_started(void) {
    return !is_forked && (is_started || is_started_by_another_library());
}

bool qw_driver_is_forked(void) {
    return is_forked;
}

int32_t qw_driver_version(void) {
    return version;
}

static const char *remedy(qw_cu_result result) {
    if (result == QW_CU_DEVICE_UNAVAILABLE)
        return ". The GPU may be in exclusive mode and held by another process: see nvidia-smi";
    if (result == QW_CU_ILLEGAL_ADDRESS || result == QW_CU_LAUNCH_TIMEOUT ||
        result == QW_CU_ASSERT || (result >= QW_CU_STACK_ERROR && result <= QW_CU_LAUNCH_FAILED))
        return ". CUDA cannot use this GPU again until the process is restarted";
    return "";
}

qw_status qw_driver_fail(qw_cu_result result, const char *call, qw_error *err) {
    const char *name = NULL;
    const char *text = NULL;
    if (qw_cu.error_name(result, &name) != QW_CU_OK) name = "unknown to it";
    if (qw_cu.error_string(result, &text) != QW_CU_OK) text = "an error";
    for (size_t i = 0; i < QW_COUNT_OF(calls); i++)
        if (strcmp(calls[i].name, call) == 0) call = calls[i].symbol;
    return QW_FAIL(err, result == QW_CU_OUT_OF_MEMORY ? QW_ERROR_MEMORY : QW_ERROR_DEVICE,
                   "The GPU driver reports %s in %s (error %d, %s)%s", text, call, (int)result,
                   name, remedy(result));
}
