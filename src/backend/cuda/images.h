/* The compiled kernels, which tools/build_kernels.py embeds in the library. */
#ifndef QW_BACKEND_CUDA_IMAGES_H
#define QW_BACKEND_CUDA_IMAGES_H

#include <stdbool.h>

typedef enum qw_image_kind {
    QW_IMAGE_MACHINE_CODE, /* runs on cards of its major version, from its minor up */
    QW_IMAGE_PTX,          /* the driver compiles it for any card from its architecture up */
    QW_IMAGE_EMULATED,     /* only the family's name, which is all that the emulator needs */
} qw_image_kind;

typedef struct qw_image {
    const char *family;
    qw_image_kind kind;
    int architecture;
    bool is_for_tests; /* PTX that runs only if QUICKWOOD_PTX names it; no wheel has any */
    const char *bytes;
} qw_image;

/* Best first within a family: those for tests, machine code and then PTX, newer before older. Every
 * family has the same targets. The last entry's family is NULL. */
extern const qw_image qw_images[];

/* For a build with QUICKWOOD_CUDA_ARCHS=none, whose images are all QW_IMAGE_EMULATED. */
#define QW_NO_GPU_CODE                                                                      \
    "This build of Quickwood has no GPU code. Install the published wheel, or build again " \
    "without QUICKWOOD_CUDA_ARCHS=none"

#endif
