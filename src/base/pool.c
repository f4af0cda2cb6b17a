/* Tree growth runs thousands of short loops a second, so idle workers spin briefly before they
 * sleep, and a loop never waits for a worker that has not begun: the caller does its share. Each
 * thread's first task is its own, so a loop of no more tasks than threads has no counter that all
 * of them write. */
#include "base/pool.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/heap.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/system.h"
#include "base/thread.h"
#include "math/portable.h"

enum { MAX_THREADS = 1024, SPINS_PER_LOOK = 4 };
#define SPIN_S 50e-6 /* between offers of the core to another thread */

/* Waking a thread can take hundreds of microseconds in a virtual machine, so a worker stays awake
 * through the serial stretches and uneven loops of a round. */
enum { N_SPINS_BEFORE_SLEEP = 60 };

/* Loops have ascending numbers, which say in their last bits how many threads are wanted. */
enum { LOOP_STEP = 2 * MAX_THREADS };

typedef struct worker {
    /* Twice the last loop in which its turn was taken, and one more while it works there. */
    _Alignas(QW_CACHE_LINE_BYTES) atomic_uint_fast64_t turn;
    qw_pool *pool;
    qw_thread thread;
    int32_t number;
} worker;

/* The tasks that are dealt to one thread. */
typedef struct hand {
    _Alignas(QW_CACHE_LINE_BYTES) atomic_int_fast64_t next_task;
} hand;

/* A worker reads the loop's description only during its turn, and the caller rewrites it only when
 * all turns are over. */
struct qw_pool {
    int32_t size;
    int32_t n_started;
    int64_t owner; /* the process whose threads these are; 0 before any start */
    worker *workers;
    hand *hands;
    qw_mutex lock;
    qw_condition wake;
    atomic_int n_asleep;

    _Alignas(QW_CACHE_LINE_BYTES) atomic_uint_fast64_t loop;
    atomic_bool closing;
    qw_task_fn *task;
    void *context;
    int64_t n_tasks;

    _Alignas(QW_CACHE_LINE_BYTES) atomic_int_fast64_t next_task;
};

static atomic_int max_threads;

void qw_set_max_threads(int32_t n_threads) {
    max_threads = n_threads > 0 ? n_threads : 0;
}

int32_t qw_max_threads(void) {
    return max_threads;
}

/* Job schedulers and joblib share a machine out with OpenMP's variable, which LightGBM obeys. */
static int32_t usual_thread_count(void) {
    const char *setting = getenv("OMP_NUM_THREADS");
    const int64_t asked = setting ? strtoll(setting, NULL, 10) : 0;
    const int32_t n_cpus = qw_system_cpus("");
    return asked > 0 && asked < n_cpus ? (int32_t)asked : n_cpus;
}

int32_t qw_thread_count(int32_t num_threads) {
    int32_t count = num_threads > 0 ? num_threads : usual_thread_count();
    const int32_t cap = max_threads;
    if (cap > 0 && count > cap) count = cap;
    return count < MAX_THREADS ? count : MAX_THREADS;
}

/* One turn of a busy wait; true once it has lasted too long. `*until_s` starts at 0. */
static bool spin(double *until_s) {
    for (int i = 0; i < SPINS_PER_LOOK; i++) {
#if defined(__x86_64__)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        __asm__ volatile("yield");
#endif
    }
    const double now_s = qw_seconds();
    if (*until_s == 0) *until_s = now_s + SPIN_S;
    return now_s > *until_s;
}

static int32_t threads_wanted(uint64_t loop) {
    return (int32_t)(loop % LOOP_STEP);
}

/* Runs the tasks that are no thread's own. */
static void run_others(qw_pool *pool, uint64_t loop, int32_t thread) {
    if (pool->n_tasks == threads_wanted(loop)) return;
    for (int64_t task = pool->next_task++; task < pool->n_tasks; task = pool->next_task++)
        pool->task(pool->context, task, thread);
}

/* True for only one of the worker and the caller. */
static bool take_turn(worker *self, uint64_t loop, bool is_worker) {
    uint_fast64_t turn = self->turn;
    while (turn < 2 * loop)
        if (atomic_compare_exchange_weak(&self->turn, &turn, 2 * loop + is_worker)) return true;
    return false;
}

static bool has_news(qw_pool *pool, uint64_t last_loop) {
    return pool->closing || pool->loop != last_loop;
}

static void await_news(qw_pool *pool, uint64_t last_loop) {
    for (int i = 0; i < N_SPINS_BEFORE_SLEEP; i++) {
        for (double until_s = 0; !spin(&until_s);)
            if (has_news(pool, last_loop)) return;
        qw_thread_yield();
    }
    qw_mutex_lock(&pool->lock);
    pool->n_asleep++;
    while (!has_news(pool, last_loop)) qw_condition_wait(&pool->wake, &pool->lock);
    pool->n_asleep--;
    qw_mutex_unlock(&pool->lock);
}

static void work(void *argument) {
    worker *self = argument;
    qw_pool *pool = self->pool;
    for (uint64_t loop = 0; !pool->closing; await_news(pool, loop)) {
        loop = pool->loop;
        if (self->number >= threads_wanted(loop) || !take_turn(self, loop, true)) continue;
        pool->task(pool->context, self->number, self->number);
        run_others(pool, loop, self->number);
        self->turn = 2 * loop;
    }
}

static void wake_sleepers(qw_pool *pool) {
    if (pool->n_asleep == 0) return;
    qw_mutex_lock(&pool->lock);
    qw_condition_wake_all(&pool->wake);
    qw_mutex_unlock(&pool->lock);
}

static void start_workers(qw_pool *pool) {
    pool->owner = qw_process_id();
    pool->n_started = 0;
    pool->loop = 0; /* a fork may have come in the middle of one */
    pool->n_asleep = 0;
    pool->lock = (qw_mutex)QW_MUTEX_INIT;
    pool->wake = (qw_condition)QW_CONDITION_INIT;
    for (; pool->n_started < pool->size - 1; pool->n_started++) {
        worker *next = &pool->workers[pool->n_started];
        *next = (worker){.pool = pool, .number = pool->n_started + 1};
        if (qw_thread_start(&next->thread, work, next) != 0) break;
    }
}

qw_status qw_pool_create(int32_t num_threads, qw_pool **out, qw_error *err) {
    qw_status status = QW_OK;
    qw_pool *pool = NULL;
    *out = NULL;
    QW_CHECK(QW_MALLOC_ALIGNED(&pool, 1, err));
    *pool = (qw_pool){.size = qw_thread_count(num_threads)};
    QW_TRY(QW_MALLOC_ALIGNED(&pool->workers, pool->size - 1, err));
    QW_TRY(QW_MALLOC_ALIGNED(&pool->hands, pool->size, err));
    *out = pool;
    return QW_OK;
done:
    qw_pool_free(pool);
    return status;
}

void qw_pool_free(qw_pool *pool) {
    if (!pool) return;
    if (pool->owner == qw_process_id()) {
        pool->closing = true;
        wake_sleepers(pool);
        for (int32_t i = 0; i < pool->n_started; i++) qw_thread_join(&pool->workers[i].thread);
    }
    qw_free(pool->workers);
    qw_free(pool->hands);
    qw_free(pool);
}

int32_t qw_pool_size(const qw_pool *pool) {
    return pool->size;
}

void qw_pool_run(qw_pool *pool, int64_t n_tasks, qw_task_fn *task, void *context) {
    if (pool->size == 1 || n_tasks <= 1) {
        for (int64_t i = 0; i < n_tasks; i++) task(context, i, 0);
        return;
    }
    if (pool->owner != qw_process_id()) start_workers(pool);
    const int32_t n_wanted = (int32_t)QW_MIN(n_tasks, pool->n_started + 1);
    const uint64_t loop = (pool->loop / LOOP_STEP + 1) * LOOP_STEP + (uint64_t)n_wanted;
    pool->task = task;
    pool->context = context;
    pool->n_tasks = n_tasks;
    pool->next_task = n_wanted;
    pool->loop = loop;
    wake_sleepers(pool);
    task(context, 0, 0);
    run_others(pool, loop, 0);
    for (worker *late = pool->workers; late < pool->workers + n_wanted - 1; late++)
        if (take_turn(late, loop, false)) task(context, late->number, 0);
    double until_s = 0;
    for (const worker *busy = pool->workers; busy < pool->workers + n_wanted - 1; busy++)
        while (busy->turn != 2 * loop)
            if (spin(&until_s)) qw_thread_yield();
}

typedef struct deal {
    hand *hands;
    int32_t n_hands;
    int64_t n_tasks;
    qw_task_fn *task;
    void *context;
} deal;

/* Looking before taking leaves an empty hand's cache line shared. */
static void play_hands(void *context, int64_t own, int32_t thread) {
    const deal job = *(const deal *)context;
    if (own < job.n_hands) job.task(job.context, own, thread);
    for (int32_t i = 0; i < job.n_hands; i++) {
        atomic_int_fast64_t *next = &job.hands[(own + i) % job.n_hands].next_task;
        while (*next < job.n_tasks) {
            const int64_t task = atomic_fetch_add(next, job.n_hands);
            if (task < job.n_tasks) job.task(job.context, task, thread);
        }
    }
}

void qw_pool_deal(qw_pool *pool, int32_t n_hands, int64_t n_tasks, qw_task_fn *task,
                  void *context) {
    if (pool->size == 1 || n_tasks <= n_hands) {
        qw_pool_run(pool, n_tasks, task, context);
        return;
    }
    for (int32_t i = 0; i < n_hands; i++)
        atomic_store_explicit(&pool->hands[i].next_task, n_hands + i, memory_order_relaxed);
    deal job = {pool->hands, n_hands, n_tasks, task, context};
    qw_pool_run(pool, QW_MIN(n_tasks, pool->size), play_hands, &job);
}
