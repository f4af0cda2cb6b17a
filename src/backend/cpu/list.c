/* The row order that a tree starts from, and the group numbers that it ends with. */
#include "backend/cpu/grow.h"

enum { MAX_PARTS = 64, MIN_PART_ROWS = 16384 };

/* A part's numbers should stay in the second-level cache. */
enum { MIN_NUMBERED_ROWS = 4096, MAX_NUMBERED_ROWS = 128 << 10 };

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

/* The rows in the bag, and then the others. */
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

typedef struct numbering {
    const qw_cpu_workspace *workspace;
    int32_t n_groups;
    int64_t n_parts;
} numbering;

static const int32_t *first_from(const int32_t *rows, qw_stretch stretch, int64_t row) {
    rows += stretch.first;
    for (int32_t count = stretch.count; count > 0; count /= 2)
        rows += (count - count / 2) & -(int32_t)(rows[count / 2] < row);
    return rows;
}

/* A part is a range of row numbers, so that no two threads write to one cache line. */
static void number_part(void *context, int64_t part, int32_t thread) {
    (void)thread;
    const numbering *job = context;
    const qw_cpu_workspace *workspace = job->workspace;
    const qw_row_groups groups = workspace->base.batch.trees[0].groups;
    const int64_t n_rows = workspace->base.setup.layers[0].bins.n_rows;
    for (int32_t group = 1; group < job->n_groups; group++)
        for (int32_t kind = QW_IN_BAG; kind <= QW_OUT_OF_BAG; kind++) {
            const qw_stretch all = workspace->groups[group].parts[kind];
            const int32_t *row = first_from(workspace->rows, all, n_rows * part / job->n_parts);
            const int32_t *end =
                first_from(workspace->rows, all, n_rows * (part + 1) / job->n_parts);
            for (; row < end; row++) qw_row_set_group(groups, *row, group, kind == QW_IN_BAG);
        }
}

void qw_cpu_number_rows(qw_workspace *base, const qw_wave *wave) {
    const qw_cpu_workspace *workspace = (qw_cpu_workspace *)base;
    if (qw_cpu_keeps_numbers(workspace)) return;
    const int64_t n_rows = base->setup.layers[0].bins.n_rows;
    const int64_t n_shared = QW_MIN(qw_pool_size(base->backend->pool), n_rows / MIN_NUMBERED_ROWS);
    numbering job = {workspace, wave->n_groups[0],
                     QW_MAX(n_shared, n_rows / MAX_NUMBERED_ROWS + 1)};
    qw_pool_run(base->backend->pool, job.n_parts, number_part, &job);
}
