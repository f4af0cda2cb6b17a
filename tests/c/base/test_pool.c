/* The pool of threads. */
#include <stdatomic.h>

#include "base/pool.h"
#include "base/thread.h"
#include "check.h"

enum { N_THREADS = 5, MOST_TASKS = 23 };

typedef struct record {
    int32_t n_runs[MOST_TASKS];
    atomic_bool is_busy[N_THREADS];
    atomic_bool has_clashed;
} record;

static void note(void *context, int64_t task, int32_t thread) {
    record *seen = context;
    if (atomic_exchange(&seen->is_busy[thread], true)) seen->has_clashed = true;
    seen->n_runs[task]++;
    if (task % 3 == 0) qw_thread_yield();
    seen->is_busy[thread] = false;
}

/* Loops of changing lengths follow one another closely, so that workers come late to many. */
TEST(every_task_runs_once_whoever_comes_in_time) {
    qw_pool *pool = NULL;
    CHECK_OK(qw_pool_create(N_THREADS, &pool, ERR));
    for (int32_t loop = 0; loop < 500; loop++) {
        const int32_t n_tasks = loop * 7 % MOST_TASKS % (loop % 2 ? N_THREADS + 1 : MOST_TASKS);
        record seen = {0};
        qw_pool_run(pool, n_tasks, note, &seen);
        for (int32_t task = 0; task < MOST_TASKS; task++)
            CHECK_INT(seen.n_runs[task], task < n_tasks);
        CHECK(!seen.has_clashed);
    }
    qw_pool_free(pool);
}
