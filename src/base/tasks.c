#include "base/tasks.h"

#include <stdatomic.h>

#include "base/log.h"
#include "base/thread.h"
#include "math/portable.h"

typedef struct loop {
    qw_tasks tasks;
    atomic_int_fast64_t failed_task; /* tasks.count while all is well */
    int64_t n_reported;
    qw_mutex lock;
    qw_status status;
    qw_error *err;
} loop;

static void run_task(void *context, int64_t task, int32_t thread) {
    loop *self = context;
    if (task > self->failed_task) return;
    qw_error err;
    qw_status status = QW_OK;
    /* Callbacks may run only on the thread that entered the library, which is number 0. */
    if (self->tasks.stage && thread == 0) {
        self->n_reported = QW_MAX(self->n_reported, task);
        status = qw_progress(self->tasks.stage, self->n_reported, self->tasks.count, &err);
    }
    if (status == QW_OK) status = self->tasks.work(self->tasks.context, task, thread, &err);
    if (status == QW_OK) return;
    qw_mutex_lock(&self->lock);
    if (task < self->failed_task) {
        self->failed_task = task;
        self->status = QW_FAIL(self->err, status, "%s", err.message);
    }
    qw_mutex_unlock(&self->lock);
}

qw_status qw_tasks_run(qw_pool *pool, qw_tasks tasks, qw_error *err) {
    loop self = {.tasks = tasks, .failed_task = tasks.count, .lock = QW_MUTEX_INIT, .err = err};
    if (pool) qw_pool_run(pool, tasks.count, run_task, &self);
    for (int64_t task = 0; !pool && task < self.failed_task; task++) run_task(&self, task, 0);
    return self.status;
}

int32_t qw_tasks_threads(const qw_pool *pool) {
    return pool ? qw_pool_size(pool) : 1;
}
