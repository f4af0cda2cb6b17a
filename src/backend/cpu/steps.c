/* Shares a step's items among the pool's threads. */
#include "backend/cpu/step_loops.h"

#include "base/log.h"
#include "base/memory.h"

enum {
    MIN_TASK_ITEMS = 1024,    /* of light ones: fewer do not repay handing them over */
    MIN_SUMMED_ITEMS = 512,   /* an exact sum's terms, which are mostly losses, cost more */
    MAX_TASK_ITEMS = 1 << 19, /* of light ones, so that Ctrl-C is soon heard */
    TASKS_PER_THREAD = 8,
    HEAVY_TASKS = 256,      /* at least, for the same reason */
    COUNTERS_PER_LINE = 16, /* keeps threads' tables two cache lines apart */
    SLICE_BITS = 51,
    N_SLICES = 3
};

/* ---- Exact sums ----------------------------------------------------------------------------- */

static inline int32_t greatest_exponent(const double *terms, int64_t count) {
    int32_t greatest = 0;
    for (int64_t i = 0; i < count; i++) {
        const int32_t exponent = (int32_t)(qw_double_bits(terms[i]) >> 52 & 0x7FF);
        greatest = QW_MAX(greatest, exponent);
    }
    return greatest;
}

/* Adding a number 1.5 x 2^52 times the unit rounds a term to whole units, and leaves their count in
 * the low bits of the result. Those are summed as integers and the remainders stay, all exactly.
 * Terms must be under 2^51 units. Returns whether any remainder is left. */
static inline bool add_slice(qw_exact *sum, double *terms, int64_t count, double unit) {
    const double shifter = 0x1.8p52 * unit;
    uint64_t n_units = 0;
    uint64_t left = 0;
    for (int64_t i = 0; i < count; i++) {
        const double shifted = terms[i] + shifter;
        n_units += qw_double_bits(shifted) - qw_double_bits(shifter);
        terms[i] -= shifted - shifter;
        left |= qw_double_bits(terms[i]) << 1;
    }
    const uint64_t low = n_units & UINT32_MAX;
    qw_exact_add(sum, (double)low * unit);
    qw_exact_add(sum, (double)(int64_t)(n_units - low) * unit);
    return left != 0;
}

static inline void sum_batch(qw_exact *sum, double *terms, int64_t count) {
    const int32_t exponent = greatest_exponent(terms, count);
    if (exponent > N_SLICES * SLICE_BITS && exponent < 2000) {
        for (int32_t slice = 1; slice <= N_SLICES; slice++) {
            const double unit = qw_bits_double((uint64_t)(exponent + 1 - slice * SLICE_BITS) << 52);
            if (!add_slice(sum, terms, count, unit)) return;
        }
    }
    for (int64_t i = 0; i < count; i++)
        if (terms[i] != 0) qw_exact_add(sum, terms[i]);
}

__attribute__((flatten)) QW_AVX2 static void sum_batch_avx2(qw_exact *sum, double *terms,
                                                            int64_t count) {
    sum_batch(sum, terms, count);
}

void qw_cpu_sum_batch(qw_exact *sum, double *terms, int64_t count, bool has_avx2) {
    if (has_avx2)
        sum_batch_avx2(sum, terms, count);
    else
        sum_batch(sum, terms, count);
}

/* ---- Steps ---------------------------------------------------------------------------------- */

typedef struct step_job {
    qw_step_call call;
    qw_step_loop *loop;
    int64_t n_tasks;
    int64_t *counters; /* table 0 */
    int64_t n_counters;
    int64_t *tables; /* the others, `stride` apart */
    int64_t stride;
    int64_t n_tables;
} step_job;

/* There is a table for each task, or else one for each thread. */
static qw_status run_task(void *context, int64_t task, int32_t thread, qw_error *err) {
    (void)err;
    const step_job *job = context;
    const int64_t table = job->n_tables == job->n_tasks ? task : thread;
    int64_t *counters =
        table && job->tables ? job->tables + (table - 1) * job->stride : job->counters;
    job->loop(job->call.args, qw_part_start(job->call.n_items, task, job->n_tasks),
              qw_part_start(job->call.n_items, task + 1, job->n_tasks), counters);
    return QW_OK;
}

static void merge_task(void *context, int64_t task, int32_t thread) {
    (void)thread;
    const step_job *job = context;
    const int64_t end = QW_MIN(job->n_counters, (task + 1) * MIN_TASK_ITEMS);
    const bool is_max = job->call.step->kind == QW_STEP_MAX;
    uint64_t *counters = (uint64_t *)job->counters;
    for (int64_t table = 0; table < job->n_tables - 1; table++) {
        const uint64_t *own = (const uint64_t *)job->tables + table * job->stride;
        for (int64_t i = task * MIN_TASK_ITEMS; i < end; i++)
            counters[i] = is_max ? QW_MAX(counters[i], own[i]) : counters[i] + own[i];
    }
}

/* A further table must be cleared and merged, so it has to be repaid by enough items. */
static int64_t count_tasks(qw_step_call call, int64_t n_counters, int64_t n_threads) {
    if (call.step->kind == QW_STEP_HEAVY || call.step->kind == QW_STEP_WARP)
        return QW_MIN(call.n_items, QW_MAX(n_threads * TASKS_PER_THREAD * 4, HEAVY_TASKS));
    const int64_t n_light_items = call.n_items * call.item_rows;
    const int64_t n_least = call.step->kind == QW_STEP_SUM ? MIN_SUMMED_ITEMS : MIN_TASK_ITEMS;
    const int64_t n_worthwhile = n_light_items / QW_MAX(n_least, n_counters / 4);
    const int64_t n_shared =
        n_threads == 1 ? 1 : QW_MIN(n_worthwhile, n_threads * TASKS_PER_THREAD);
    const int64_t n_timely = QW_MIN(n_light_items / MAX_TASK_ITEMS, n_worthwhile);
    return QW_MAX(1, QW_MAX(n_shared, n_timely));
}

static qw_status run(qw_backend *backend, qw_step_call call, int64_t *counters, int64_t n_counters,
                     qw_error *err) {
    const int64_t n_threads = qw_pool_size(backend->pool);
    step_job job = {.call = call,
                    .loop = qw_cpu_has_avx2() ? call.step->avx2_loop : call.step->plain_loop,
                    .n_tasks = count_tasks(call, n_counters, n_threads),
                    .n_counters = n_counters,
                    .stride = n_counters + COUNTERS_PER_LINE};
    job.counters = counters;
    job.n_tables = n_counters ? QW_MIN(job.n_tasks, n_threads) : 1;
    if (job.n_tables > 1) QW_CHECK(QW_CALLOC(&job.tables, (job.n_tables - 1) * job.stride, err));
    const qw_tasks tasks = {job.n_tasks, run_task, &job,
                            job.n_tasks > n_threads ? QW_SAME_STAGE : NULL};
    const qw_status status = qw_tasks_run(backend->pool, tasks, err);
    if (job.tables && status == QW_OK)
        qw_pool_run(backend->pool, qw_divide_up(n_counters, MIN_TASK_ITEMS), merge_task, &job);
    qw_free(job.tables);
    return status;
}

const qw_step_ops qw_cpu_step_ops = {.run = run, .sort = qw_cpu_sort, .scan = qw_cpu_scan};
