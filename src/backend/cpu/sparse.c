/* Histograms of the sparse store. Each thread takes a range of the cells and passes over all of a
 * task's rows, or those cells' own entries, so that no two write the same cell and none needs a
 * histogram of its own. */
#include "backend/cpu/grow.h"

/* Cells lie far apart in a large histogram, so additions wait in a queue while theirs is fetched.
 */
enum { QUEUE_LENGTH = 32, PREFETCH_ROWS = 4 };

typedef struct adding {
    const qw_cpu_workspace *workspace;
    const qw_wave *wave;
    const qw_layer *layer;
    int32_t n_parts;
} adding;

/* For a task that has every row. */
static void add_by_cell(const adding *job, const qw_grow_task *task, int32_t first, int32_t end) {
    const qw_by_column columns = job->workspace->by_column;
    const qw_growing_tree tree = job->workspace->base.batch.trees[0];
    const bool counts_rows = job->layer->counts_rows || task->counts_rows;
    const int64_t last = columns.starts[end] - 1;
    qw_sum *cells = task->cells + job->layer->first_cell;
    for (int32_t cell = first; cell < end; cell++) {
        qw_sum sum = cells[cell];
        for (int64_t i = columns.starts[cell]; i < columns.starts[cell + 1]; i++) {
            __builtin_prefetch(tree.gradients + columns.rows[QW_MIN(i + QUEUE_LENGTH, last)]);
            sum = qw_sum_add(sum, qw_row_sum(&tree, counts_rows, columns.rows[i]));
        }
        cells[cell] = sum;
    }
}

static void add_by_row(const adding *job, const qw_grow_task *task, int32_t first, int32_t end) {
    const qw_bins *bins = &job->layer->bins;
    const int64_t *offsets = bins->sparse_offsets;
    const qw_stretch stretch = job->workspace->groups[task->new_group].parts[QW_IN_BAG];
    const int32_t *rows = job->workspace->rows + stretch.first;
    qw_sum_vector *cells = (qw_sum_vector *)(task->cells + job->layer->first_cell);
    const bool counts_rows = job->layer->counts_rows || task->counts_rows;

    qw_sum_vector nowhere = {0, 0};
    qw_sum_vector *targets[QUEUE_LENGTH];
    qw_sum_vector values[QUEUE_LENGTH] = {{0, 0}};
    for (int32_t i = 0; i < QUEUE_LENGTH; i++) targets[i] = &nowhere;
    for (uint32_t r = 0, slot = 0, last = (uint32_t)stretch.count - 1; r != last + 1; r++) {
        __builtin_prefetch(&offsets[rows[QW_MIN(r + 2 * PREFETCH_ROWS, last)]]);
        const int32_t ahead = rows[QW_MIN(r + PREFETCH_ROWS, last)];
        for (int64_t i = offsets[ahead]; i < offsets[ahead + 1]; i += 16)
            __builtin_prefetch(&bins->sparse_cells[i]);
        const int32_t *row_end = bins->sparse_cells + offsets[rows[r] + 1];
        const int32_t *cell = qw_first_sparse_cell(bins, rows[r], first);
        const qw_sum sum = qw_row_sum(job->workspace->base.batch.trees, counts_rows, rows[r]);
        for (; cell < row_end && *cell < end; cell++, slot = (slot + 1) % QUEUE_LENGTH) {
            *targets[slot] += values[slot];
            targets[slot] = &cells[*cell];
            values[slot] = (qw_sum_vector){(uint64_t)sum.g, (uint64_t)sum.h};
            __builtin_prefetch(targets[slot], 1);
        }
    }
    for (int32_t i = 0; i < QUEUE_LENGTH; i++) *targets[i] += values[i];
}

static void add_part(void *context, int64_t index, int32_t thread) {
    (void)thread;
    const adding *job = context;
    const qw_grow_task *task = &job->wave->tasks[index / job->n_parts];
    if (!task->cells) return;
    const qw_bins *bins = &job->layer->bins;
    const int32_t first = (int32_t)(bins->n_cells * (index % job->n_parts) / job->n_parts);
    const int32_t end = (int32_t)(bins->n_cells * (index % job->n_parts + 1) / job->n_parts);
    if (job->layer->is_data && job->workspace->counts[index / job->n_parts] == bins->n_rows)
        add_by_cell(job, task, first, end);
    else
        add_by_row(job, task, first, end);
}

void qw_cpu_add_sparse(qw_cpu_workspace *workspace, const qw_wave *wave, const qw_layer *layer) {
    qw_pool *pool = workspace->base.backend->pool;
    adding job = {workspace, wave, layer, qw_pool_size(pool)};
    qw_pool_run(pool, (int64_t)wave->n_tasks * job.n_parts, add_part, &job);
}
