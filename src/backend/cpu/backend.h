/* The CPU back end. Its memory is the host's, and each call is complete when it returns. */
#ifndef QW_BACKEND_CPU_BACKEND_H
#define QW_BACKEND_CPU_BACKEND_H

#include "backend/backend.h"

extern const struct qw_bin_ops qw_cpu_bin_ops;
extern const struct qw_step_ops qw_cpu_step_ops;
extern const struct qw_grow_ops qw_cpu_grow_ops;
extern const struct qw_predict_ops qw_cpu_predict_ops;

qw_status qw_cpu_backend_create(int32_t num_threads, qw_backend **out, qw_error *err);

/* Vector code is chosen when the program runs. NEON is part of every aarch64, so needs no test.
 * QUICKWOOD_SIMD=0 selects the plain code, for tests. */
bool qw_cpu_uses_vectors(void);
bool qw_cpu_has_avx2(void);

#if defined(__x86_64__)
#define QW_AVX2 __attribute__((target("avx2")))
#else
#define QW_AVX2
#endif

#endif
