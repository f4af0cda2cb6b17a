/* A pool of threads for parallel loops. It is our own because OpenMP's hangs after fork(). */
#ifndef QW_BASE_POOL_H
#define QW_BASE_POOL_H

#include "base/error.h"

typedef struct qw_pool qw_pool;

/* `thread` is below qw_pool_size(), and no two running tasks have the same. */
typedef void qw_task_fn(void *context, int64_t task, int32_t thread);

/* How many threads `num_threads` means: if it is not positive, the CPUs that the process's affinity
 * and container allow, up to OMP_NUM_THREADS. qw_set_max_threads() caps the result. */
int32_t qw_thread_count(int32_t num_threads);

/* Threads start when first needed, and again in a forked child. */
qw_status qw_pool_create(int32_t num_threads, qw_pool **out, qw_error *err);
void qw_pool_free(qw_pool *pool);
int32_t qw_pool_size(const qw_pool *pool);

/* Runs tasks 0 to n_tasks - 1, and returns when all are done. Task i goes to thread i if there is
 * one and it comes in time, so that it may find data in its own cache; the others start in order.
 * The caller takes part, so this works even if no thread can be started. One call at a time, and
 * not from a task. */
void qw_pool_run(qw_pool *pool, int64_t n_tasks, qw_task_fn *task, void *context);

/* The same, for uneven tasks that all gain by staying with a thread. Task i is dealt to thread
 * i % n_hands, and a thread that has none left takes those that others have not begun. `n_hands` is
 * from 1 to qw_pool_size(). */
void qw_pool_deal(qw_pool *pool, int32_t n_hands, int64_t n_tasks, qw_task_fn *task, void *context);

#endif
