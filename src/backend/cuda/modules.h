/* Loading a card's kernels, a family at a time. */
#ifndef QW_BACKEND_CUDA_MODULES_H
#define QW_BACKEND_CUDA_MODULES_H

#include <stdatomic.h>

#include "backend/cuda/backend.h"
#include "backend/cuda/driver.h"
#include "backend/cuda/images.h"
#include "base/thread.h"

enum { QW_MAX_FAMILIES = 64 };

typedef struct qw_module {
    const qw_image *image;
    qw_cu_module *handle;
} qw_module;

typedef struct qw_modules {
    int32_t architecture;
    atomic_bool has_announced; /* that PTX is being compiled */
    qw_mutex lock;             /* guards what follows */
    int32_t count;
    qw_module loaded[QW_MAX_FAMILIES];
} qw_modules;

/* The image that a card tries first. Fails, with the remedy, if this build has none for it.
 * QUICKWOOD_PTX=1 passes over machine code, and QUICKWOOD_PTX=60 also over PTX newer than that.
 * An image for tests is taken if the number is its own, and then no other is tried. */
qw_status qw_modules_best_image(int32_t architecture, const qw_image **out, qw_error *err);

/* Needs the card's context. Modules stay loaded until the process ends. */
qw_status qw_modules_find(qw_modules *modules, const char *family, int32_t verbosity,
                          qw_module *out, qw_error *err);

#endif
