/* The environment variables that tests and tuning use. Each name starts with QUICKWOOD_.
 *
 *   PROFILE=1        logs each kernel's calls and time as a Dataset, trainer or predictor is freed
 *   AUTO_GPU=1, 0    `auto` takes a GPU at any size, or never for host data
 *   RESIDENT=0, 2    a GPU runs rounds by itself never, or at any size that fits
 *   SIMD=0           the CPU's plain histograms and full search, which are the reference in tests
 *   PTX=1, 60        runs PTX instead of machine code, or the oldest PTX. In a build for
 *                    `make test-gpu-families`, 75, 86 and 120 run those families'
 *   SHARED_KB=N      limits a block's shared memory: 48 as on a P100, 64 as on a T4, 99 as on an L4
 *                    or a gaming card
 *   LAUNCH_ROWS=N    the most rows' work in a launch, as under a watchdog; 0 lifts the limit
 *   PATTERN_BYTES=N  the memory for each part of a SHAP background, by default 32 MB
 *   WAVE_WIDTH=N     the most splits that are made at once
 *   DIVIDE_BYTES=N   the size from which ranks divide histograms by feature
 *   CHUNK_KB=N       smaller chunks of GPU work
 *   CHUNK_BYTES=N    smaller chunks of text files */
#ifndef QW_BASE_SWITCHES_H
#define QW_BASE_SWITCHES_H

#include <stdint.h>
#include <stdlib.h>

/* The variable as a number, or `otherwise` if it is not one. */
static inline int64_t qw_switch(const char *name, int64_t otherwise) {
    const char *text = getenv(name);
    char *end = NULL;
    const int64_t value = text ? strtoll(text, &end, 10) : 0;
    return text && end != text && !*end ? value : otherwise;
}

/* A time-out in seconds: `usual_s`, unless QUICKWOOD_TIME_OUT_S gives one. */
static inline int64_t qw_time_out_switch(int64_t usual_s) {
    const int64_t seconds = qw_switch("QUICKWOOD_TIME_OUT_S", 0);
    return seconds > 0 ? seconds : usual_s;
}

#endif
