/* The parts of the CPU's qw_step_ops. */
#ifndef QW_BACKEND_CPU_STEPS_H
#define QW_BACKEND_CPU_STEPS_H

#include "backend/steps.h"
#include "base/tasks.h"

enum { QW_SUM_BATCH = 512 };

/* Adds up to QW_SUM_BATCH terms, which it overwrites, at about a cycle each. */
void qw_cpu_sum_batch(qw_exact *sum, double *terms, int64_t count, bool has_avx2);

qw_status qw_cpu_sort(qw_backend *backend, const qw_sort *sort, const qw_sort *spare,
                      qw_error *err);
qw_status qw_cpu_scan(qw_backend *backend, int64_t *values, int64_t count, qw_error *err);

#endif
