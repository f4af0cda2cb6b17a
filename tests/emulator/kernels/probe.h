/* Kernels that test the driver layer, the dialect of device.cuh and the emulator's strictness. */
#ifndef QW_EMULATOR_KERNELS_PROBE_H
#define QW_EMULATOR_KERNELS_PROBE_H

#include "math/portable.h"

typedef struct probe_args {
    const int32_t *in;
    int64_t *out;
    int64_t count;
    int32_t mode;
} probe_args;

/* What probe_dialect writes for each thread. */
enum {
    PROBE_SHUFFLE,
    PROBE_SHUFFLE_XOR,
    PROBE_SHUFFLE_UP,
    PROBE_BALLOT,
    PROBE_SUM,
    PROBE_SUM_64,
    PROBE_MIN,
    PROBE_MAX_UNSIGNED,
    PROBE_MAX_DOUBLE,
    PROBE_SCAN,
    PROBE_BLOCK_SUM,
    PROBE_BLOCK_MAX,
    PROBE_BYTE_PERM,
    PROBE_BITS,
    PROBE_ROUND,
    PROBE_N_RESULTS
};

/* What probe_misbehave does. */
enum {
    PROBE_READS_IN,
    PROBE_SPLITS_BARRIER,
    PROBE_SPLITS_WARP,
    PROBE_MISALIGNS,
    PROBE_OVERRUNS_DYNAMIC_SHARED,
    PROBE_OVERRUNS_STATIC_SHARED,
    PROBE_FORGETS_BARRIER,
};

#endif
