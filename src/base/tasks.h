/* Parallel loops whose tasks can fail, and which the user can cancel. */
#ifndef QW_BASE_TASKS_H
#define QW_BASE_TASKS_H

#include "base/pool.h"

/* `err` is never NULL. */
typedef qw_status qw_work_fn(void *context, int64_t task, int32_t thread, qw_error *err);

typedef struct qw_tasks {
    int64_t count;
    qw_work_fn *work;
    void *context;
    const char *stage; /* for qw_progress(), or NULL to report nothing */
} qw_tasks;

/* Starts no later task after a failure, and returns that of the lowest task. `pool` may be NULL. */
qw_status qw_tasks_run(qw_pool *pool, qw_tasks tasks, qw_error *err);

/* The size of a pool that may be NULL. */
int32_t qw_tasks_threads(const qw_pool *pool);

/* Where part `part` of `n_parts` nearly equal ones starts, among `count` items. */
static inline int64_t qw_part_start(int64_t count, int64_t part, int64_t n_parts) {
    return count / n_parts * part + count % n_parts * part / n_parts;
}

#endif
