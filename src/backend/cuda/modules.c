#include "backend/cuda/modules.h"

#include <string.h>

#include "base/log.h"
#include "base/switches.h"

enum { OLDEST_ARCHITECTURE = 60, FIRST_DRIVER_FOR_MACHINE_CODE = 12000 };

static bool suits(const qw_image *image, int32_t architecture) {
    const int64_t ptx = qw_switch("QUICKWOOD_PTX", 0);
    if (image->is_for_tests) return image->architecture == ptx;
    if (image->architecture > architecture) return false;
    if (image->kind == QW_IMAGE_MACHINE_CODE)
        return !ptx && image->architecture / 10 == architecture / 10 &&
               qw_driver_version() >= FIRST_DRIVER_FOR_MACHINE_CODE;
    return ptx <= 1 || image->architecture <= ptx;
}

/* The first from `image` on that suits the card, of `family` unless that is NULL. */
static const qw_image *next_image(const qw_image *image, const char *family, int32_t architecture) {
    for (; image->family; image++)
        if ((!family || strcmp(image->family, family) == 0) && suits(image, architecture))
            return image;
    return NULL;
}

qw_status qw_modules_best_image(int32_t architecture, const qw_image **out, qw_error *err) {
    *out = next_image(qw_images, NULL, architecture);
    if (*out) return QW_OK;
    if (architecture < OLDEST_ARCHITECTURE)
        return QW_FAIL(err, QW_ERROR_DEVICE,
                       "The card is too old: it has compute capability %d.%d, and Quickwood needs "
                       "6.0 (Pascal, 2016) or later. Use a newer card, or device_type=cpu",
                       architecture / 10, architecture % 10);
    return QW_FAIL(err, QW_ERROR_DEVICE,
                   "This build of Quickwood has no kernels for compute capability %d.%d with this "
                   "driver. Install the published wheel, or build again without setting "
                   "QUICKWOOD_CUDA_ARCHS",
                   architecture / 10, architecture % 10);
}

static qw_status explain_load(qw_cu_result result, const qw_image *image, qw_error *err) {
    if (image->kind == QW_IMAGE_EMULATED) return QW_FAIL(err, QW_ERROR_DEVICE, QW_NO_GPU_CODE);
    if (result == QW_CU_NO_JIT)
        return QW_FAIL(err, QW_ERROR_DEVICE,
                       "The driver cannot compile kernels for this card, because its "
                       "libnvidia-ptxjitcompiler is missing. Install the whole NVIDIA driver");
    const qw_status status = qw_driver_fail(result, "module_load", err);
    qw_error_prefix(err, "The \"%s\" kernels do not load", image->family);
    return status;
}

static qw_module loaded_module(const qw_modules *modules, const char *family) {
    for (int32_t i = 0; i < modules->count; i++)
        if (strcmp(modules->loaded[i].image->family, family) == 0) return modules->loaded[i];
    return (qw_module){0};
}

/* The lock is held over the load, so that threads do not compile the same PTX side by side. */
static qw_cu_result load_once(qw_modules *modules, const qw_image *image, qw_module *out) {
    qw_cu_result result = QW_CU_OK;
    qw_mutex_lock(&modules->lock);
    *out = loaded_module(modules, image->family);
    if (!out->image) {
        out->image = image;
        result = qw_cu.module_load(&out->handle, image->bytes);
        if (result == QW_CU_OK && modules->count < QW_MAX_FAMILIES)
            modules->loaded[modules->count++] = *out;
    }
    qw_mutex_unlock(&modules->lock);
    return result;
}

static qw_status load(qw_modules *modules, const char *family, int32_t verbosity, qw_module *out,
                      qw_error *err) {
    const int32_t architecture = modules->architecture;
    const qw_image *image = next_image(qw_images, family, architecture);
    if (!image) return QW_FAIL(err, QW_ERROR_DEVICE, "This build lacks the \"%s\" kernels", family);
    for (;;) {
        if (image->kind == QW_IMAGE_PTX && !atomic_exchange(&modules->has_announced, true))
            qw_log(verbosity, QW_LOG_INFO,
                   "The driver is compiling Quickwood's kernels for this card (compute capability "
                   "%d.%d) as they are needed. It keeps them, so only the first run waits",
                   architecture / 10, architecture % 10);
        const qw_cu_result result = load_once(modules, image, out);
        if (result == QW_CU_OK) return QW_OK;
        const qw_image *next = next_image(image + 1, family, architecture);
        if (!next || image->is_for_tests || result == QW_CU_OUT_OF_MEMORY)
            return explain_load(result, image, err);
        image = next;
    }
}

qw_status qw_modules_find(qw_modules *modules, const char *family, int32_t verbosity,
                          qw_module *out, qw_error *err) {
    qw_mutex_lock(&modules->lock);
    *out = loaded_module(modules, family);
    qw_mutex_unlock(&modules->lock);
    return out->image ? QW_OK : load(modules, family, verbosity, out, err);
}
