#include <stdlib.h>

#include "check.h"

void check_needs_gpu(void) {
    int32_t n_gpus = 0;
    if (qw_gpu_count(&n_gpus, ERR) == QW_OK) return;
    CHECK_THAT(!getenv("QUICKWOOD_TEST_GPU"), "%s", check_error.message);
    check_skip(check_error.message);
}
