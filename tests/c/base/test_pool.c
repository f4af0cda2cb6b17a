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

static void check_runs(const record *seen, int32_t n_tasks) {
    for (int32_t task = 0; task < MOST_TASKS; task++) CHECK_INT(seen->n_runs[task], task < n_tasks);
    CHECK(!seen->has_clashed);
}

/* Loops of changing lengths follow one another closely, so that workers come late to many. */
TEST(every_task_runs_once_whoever_comes_in_time) {
    qw_pool *pool = NULL;
    CHECK_OK(qw_pool_create(N_THREADS, &pool, ERR));
    for (int32_t loop = 0; loop < 500; loop++) {
        const int32_t n_tasks = loop * 7 % MOST_TASKS % (loop % 2 ? N_THREADS + 1 : MOST_TASKS);
        record seen = {0};
        qw_pool_run(pool, n_tasks, note, &seen);
        check_runs(&seen, n_tasks);
    }
    qw_pool_free(pool);
}

TEST(every_dealt_task_runs_once_however_many_hands_there_are) {
    qw_pool *pool = NULL;
    CHECK_OK(qw_pool_create(N_THREADS, &pool, ERR));
    for (int32_t loop = 0; loop < 500; loop++) {
        const int32_t n_tasks = loop * 7 % MOST_TASKS;
        record seen = {0};
        qw_pool_deal(pool, loop % N_THREADS + 1, n_tasks, note, &seen);
        check_runs(&seen, n_tasks);
    }
    qw_pool_free(pool);
}

typedef struct hold_up {
    atomic_int n_done;
    int32_t n_done_meanwhile;
} hold_up;

/* The first task waits for all the others. Its deadline only turns a hang into a failure. */
static void wait_for_others(void *context, int64_t task, int32_t thread) {
    (void)thread;
    hold_up *state = context;
    if (task > 0) {
        state->n_done++;
        return;
    }
    const double deadline_s = qw_seconds() + 60;
    while (state->n_done < MOST_TASKS - 1 && qw_seconds() < deadline_s) qw_thread_yield();
    state->n_done_meanwhile = state->n_done;
}

TEST(others_take_the_tasks_of_a_thread_that_is_held_up) {
    qw_pool *pool = NULL;
    CHECK_OK(qw_pool_create(N_THREADS, &pool, ERR));
    for (int32_t n_hands = 1; n_hands <= N_THREADS; n_hands++) {
        hold_up state = {0};
        qw_pool_deal(pool, n_hands, MOST_TASKS, wait_for_others, &state);
        CHECK_INT(state.n_done_meanwhile, MOST_TASKS - 1);
    }
    qw_pool_free(pool);
}
