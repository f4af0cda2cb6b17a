/* The row order that a tree starts from: the rows in the bag, and then the others. */
#include "backend/cpu/grow.h"

enum { MAX_PARTS = 64, MIN_PART_ROWS = 16384 };

typedef struct listing {
    const uint8_t *in_bag;
    int32_t *rows;
    int64_t n_rows;
    int64_t n_parts;
    int32_t n_in_before[MAX_PARTS + 1];
} listing;

static int32_t first_row(const listing *job, int64_t part) {
    return (int32_t)(job->n_rows * part / job->n_parts);
}

static void count_part(void *context, int64_t part, int32_t thread) {
    (void)thread;
    listing *job = context;
    int32_t n_in = 0;
    for (int32_t row = first_row(job, part), end = first_row(job, part + 1); row < end; row++)
        n_in += job->in_bag[row] != 0;
    job->n_in_before[part + 1] = n_in;
}

static void list_part(void *context, int64_t part, int32_t thread) {
    (void)thread;
    const listing *job = context;
    const uint8_t *in_bag = job->in_bag;
    const int32_t end = first_row(job, part + 1);
    int32_t *rows = job->rows;
    int32_t row = first_row(job, part);
    if (!in_bag) {
        for (; row < end; row++) rows[row] = row;
        return;
    }
    int32_t in_at = job->n_in_before[part];
    int32_t out_at = job->n_in_before[job->n_parts] + (row - in_at);
    for (; row < end; row++) {
        const int32_t is_in = in_bag[row] != 0;
        rows[out_at + ((in_at - out_at) & -is_in)] = row;
        in_at += is_in;
        out_at += 1 - is_in;
    }
}

void qw_cpu_list_rows(qw_cpu_workspace *workspace) {
    qw_pool *pool = workspace->base.backend->pool;
    const int32_t n_rows = (int32_t)workspace->base.setup.layers[0].bins.n_rows;
    listing job = {.in_bag = workspace->base.batch.in_bag,
                   .rows = workspace->rows,
                   .n_rows = n_rows,
                   .n_parts = QW_MIN(n_rows / MIN_PART_ROWS + 1, MAX_PARTS)};
    if (job.in_bag) qw_pool_run(pool, job.n_parts, count_part, &job);
    for (int64_t part = 0; part < job.n_parts; part++)
        job.n_in_before[part + 1] += job.n_in_before[part];
    qw_pool_run(pool, job.n_parts, list_part, &job);
    const int32_t n_in = job.in_bag ? job.n_in_before[job.n_parts] : n_rows;
    workspace->groups[0] = (qw_group_rows){{{0, n_in}, {n_in, n_rows - n_in}}};
}
