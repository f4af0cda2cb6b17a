/* What a bug report needs to say about the machine. */
#include <string.h>

#include "backend/cpu/backend.h"
#include "backend/cuda/card.h"
#include "base/text.h"

static void add_image(qw_text *text, const qw_image *image) {
    if (image->kind == QW_IMAGE_EMULATED)
        qw_text_add(text, "none (this build has no GPU code)");
    else
        qw_text_format(text, "%s_%d", image->kind == QW_IMAGE_PTX ? "compute" : "sm",
                       image->architecture);
}

static void add_images(qw_text *text) {
    qw_text_add(text, "Kernel images:");
    for (const qw_image *image = qw_images;
         image->family && strcmp(image->family, qw_images[0].family) == 0; image++) {
        qw_text_add(text, " ");
        add_image(text, image);
    }
    qw_text_add(text, "\n");
}

static void add_gpu(qw_text *text, int32_t gpu) {
    qw_error why;
    qw_gpu_info info;
    const qw_image *image = NULL;
    qw_text_format(text, "GPU %d: ", gpu);
    if (qw_gpu_describe(gpu, &info, &why) == QW_OK) {
        qw_text_format(text, "%s, compute capability %d.%d, %lld MiB, ", info.name,
                       info.architecture / 10, info.architecture % 10,
                       (long long)(info.memory_bytes >> 20));
        if (qw_modules_best_image(info.architecture, &image, &why) == QW_OK) {
            qw_text_add(text, "runs ");
            add_image(text, image);
            qw_cuda_limits limits;
            if (qw_card_limits(gpu, &limits, NULL) == QW_OK && limits.launch_rows > 0)
                qw_text_add(text, ", in short launches for its watchdog");
            qw_text_add(text, "\n");
            return;
        }
    }
    qw_text_format(text, "cannot be used. %s.\n", why.message);
}

qw_status qw_system_report(char **out, qw_error *err) {
    qw_text text = {0};
    qw_error why;
    int32_t n_gpus = 0;
    qw_text_format(&text, "Quickwood %s\nCPU threads: %d%s\n", QW_VERSION, qw_thread_count(0),
                   qw_cpu_has_avx2() ? ", with AVX2" : "");
    if (QW_HAS_CUDA) add_images(&text);
    const qw_status status = qw_gpu_count(&n_gpus, &why);
    const int32_t version = qw_driver_version();
    if (version) qw_text_format(&text, "Driver: CUDA %d.%d\n", version / 1000, version % 1000 / 10);
    if (status != QW_OK) qw_text_format(&text, "No GPU can be used. %s.\n", why.message);
    for (int32_t gpu = 0; gpu < n_gpus; gpu++) add_gpu(&text, gpu);
    return qw_text_take(&text, out, err);
}
