/* Histograms of small data, from a table that has the cell of each row and feature.
 *
 * A row is then one addition for each feature, however many bins that has and however it is stored,
 * and nothing is gathered first. Threads divide the features and not the rows, so they have nothing
 * to merge, and each goes on to search the cells that it has summed. */
#include "backend/cpu/grow.h"
#include "base/memory.h"

enum {
    MAX_TABLE_BYTES = 16 << 20,
    MAX_WIDTH = 12, /* features of 255 bins whose cells fit the first-level cache */
    MAX_NARROW_FEATURES = 2 * MAX_WIDTH, /* with more, gathering a slab once is repaid */
    MAX_FEATURES = 128,
    ROWS_PER_THREAD = 4096, /* with fewer, threads that divide the rows mostly merge */
    PIECE_ROWS = 2048,
    PREFETCH_ROWS = 16,
};

typedef struct strip {
    uint16_t *entries; /* counted from `first_cell` */
    int32_t first_feature;
    int32_t width;
    int32_t first_cell; /* of a range that has those of all its features */
    int32_t n_cells;
    qw_sum *cells; /* where that range is being summed */
} strip;

static strip strip_of(const qw_cpu_workspace *workspace, int32_t index) {
    const qw_bins *bins = &workspace->base.setup.layers[0].bins;
    const int32_t first = bins->n_features * index / workspace->strips.count;
    const int32_t end = bins->n_features * (index + 1) / workspace->strips.count;
    int32_t first_cell = INT32_MAX;
    int32_t end_cell = 0;
    for (const qw_feature *one = bins->features + first; one < bins->features + end; one++) {
        first_cell = QW_MIN(first_cell, one->first_cell);
        end_cell = QW_MAX(end_cell, one->first_cell + one->n_bins);
    }
    return (strip){.entries = workspace->strips.cells + first * bins->n_rows,
                   .first_feature = first,
                   .width = end - first,
                   .first_cell = first_cell,
                   .n_cells = end_cell - first_cell};
}

/* ---- The table ------------------------------------------------------------------------------ */

static bool table_pays(const qw_cpu_workspace *workspace, int32_t n_threads) {
    const qw_bins *bins = &workspace->base.setup.layers[0].bins;
    if (workspace->base.setup.n_layers > 1 || !workspace->bound || bins->n_features == 0 ||
        bins->n_features > MAX_FEATURES || bins->n_cells > UINT16_MAX ||
        bins->n_rows * bins->n_features > MAX_TABLE_BYTES / (int64_t)sizeof(uint16_t))
        return false;
    if (workspace->by_column.wide_bins) return true;
    if (n_threads > 2 && bins->n_rows <= (int64_t)n_threads * ROWS_PER_THREAD) return true;
    return bins->n_features <= MAX_NARROW_FEATURES && n_threads <= QW_MAX(bins->n_features / 3, 2);
}

static void fill_piece(void *context, int64_t index, int32_t thread) {
    (void)thread;
    const qw_cpu_workspace *workspace = context;
    const qw_bins bins = workspace->base.setup.layers[0].bins;
    const int64_t end = QW_MIN(bins.n_rows, (index + 1) * PIECE_ROWS);
    for (int32_t i = 0; i < workspace->strips.count; i++) {
        const strip own = strip_of(workspace, i);
        for (int32_t k = 0; k < own.width; k++) {
            const qw_feature feature = bins.features[own.first_feature + k];
            const uint16_t *wide = workspace->by_column.wide[own.first_feature + k];
            for (int64_t row = index * PIECE_ROWS; row < end; row++) {
                const int32_t bin = wide ? wide[row] : qw_row_bin(&bins, &feature, row);
                own.entries[row * own.width + k] =
                    (uint16_t)(feature.first_cell - own.first_cell + bin);
            }
        }
    }
}

qw_status qw_cpu_make_strips(qw_cpu_workspace *workspace, qw_error *err) {
    const qw_bins *bins = &workspace->base.setup.layers[0].bins;
    qw_pool *pool = workspace->base.backend->pool;
    const int32_t n_threads = qw_pool_size(pool);
    if (!table_pays(workspace, n_threads)) return QW_OK;
    const int64_t n_each = qw_divide_up(bins->n_features, (int64_t)n_threads * MAX_WIDTH);
    workspace->strips.count = (int32_t)QW_MIN(n_each * n_threads, bins->n_features);
    QW_CHECK(QW_MALLOC_ALIGNED(&workspace->strips.cells, bins->n_rows * bins->n_features, err));
    qw_pool_run(pool, qw_divide_up(bins->n_rows, PIECE_ROWS), fill_piece, workspace);
    return QW_OK;
}

/* ---- Summing -------------------------------------------------------------------------------- */

typedef struct summing {
    const qw_cpu_workspace *workspace;
    const qw_wave *wave;
    int32_t n_ranges; /* of strips */
    int32_t n_sharers;
} summing;

static inline __attribute__((always_inline)) void add_rows(const qw_cpu_workspace *workspace,
                                                           const qw_grow_task *task,
                                                           const strip *own, int64_t width) {
    const qw_growing_tree tree = workspace->base.batch.trees[0];
    const qw_stretch stretch = workspace->groups[task->new_group].parts[QW_IN_BAG];
    const int32_t *rows = workspace->rows + stretch.first;
    const uint16_t *entries = own->entries;
    const bool counts_rows = task->counts_rows;
    qw_sum_vector *cells = (qw_sum_vector *)own->cells;
    for (int64_t i = 0; i < stretch.count; i++) {
        __builtin_prefetch(entries + rows[i + PREFETCH_ROWS] * width);
        __builtin_prefetch(tree.gradients + rows[i + PREFETCH_ROWS]);
        const uint16_t *row_entries = entries + rows[i] * width;
        const qw_sum sum = qw_row_sum(&tree, counts_rows, rows[i]);
        const qw_sum_vector value = {(uint64_t)sum.g, (uint64_t)sum.h};
#pragma GCC unroll 12
        for (int64_t k = 0; k < width; k++) cells[row_entries[k]] += value;
    }
}

static void add_strip(const qw_cpu_workspace *workspace, const qw_grow_task *task,
                      const strip *own) {
    switch (own->width) {
    case 1: add_rows(workspace, task, own, 1); break;
    case 2: add_rows(workspace, task, own, 2); break;
    case 3: add_rows(workspace, task, own, 3); break;
    case 4: add_rows(workspace, task, own, 4); break;
    case 5: add_rows(workspace, task, own, 5); break;
    case 6: add_rows(workspace, task, own, 6); break;
    case 7: add_rows(workspace, task, own, 7); break;
    case 8: add_rows(workspace, task, own, 8); break;
    case 9: add_rows(workspace, task, own, 9); break;
    case 10: add_rows(workspace, task, own, 10); break;
    case 11: add_rows(workspace, task, own, 11); break;
    default: add_rows(workspace, task, own, MAX_WIDTH);
    }
}

/* A column of few bins has all its additions in a cache line or two, which it may share with the
 * next thread's first column. So with `room` the strip is summed there, if it fits, and copied. */
static void sum_strip(const qw_cpu_workspace *workspace, const qw_grow_task *task, strip own,
                      qw_sum *room) {
    const qw_feature *first = workspace->base.setup.features + own.first_feature;
    const qw_feature *end = first + own.width;
    qw_sum *cells = task->cells + own.first_cell;
    own.cells = room && own.n_cells <= QW_SLAB_COLUMNS * QW_MAX_CODES ? room : cells;
    for (const qw_feature *one = first; one < end; one++)
        memset(own.cells + (one->first_cell - own.first_cell), 0,
               (size_t)one->n_bins * sizeof *cells);
    add_strip(workspace, task, &own);
    for (const qw_feature *one = first; one < end && own.cells != cells; one++)
        memcpy(task->cells + one->first_cell, room + (one->first_cell - own.first_cell),
               (size_t)one->n_bins * sizeof *cells);
}

static void sum_part(void *context, int64_t part, int32_t thread) {
    const summing *job = context;
    const int32_t n_each = job->workspace->strips.count / job->n_ranges;
    const int32_t range = (int32_t)part % job->n_ranges;
    qw_sum *room = job->n_ranges > 1 ? job->workspace->scratch[thread].cells : NULL;
    for (int32_t i = range * n_each; i < (range + 1) * n_each; i++) {
        const strip own = strip_of(job->workspace, i);
        for (int64_t k = part / job->n_ranges; k < job->wave->n_tasks; k += job->n_sharers)
            if (job->wave->tasks[k].cells)
                sum_strip(job->workspace, &job->wave->tasks[k], own, room);
    }
}

void qw_cpu_sum_strips(qw_cpu_workspace *workspace, const qw_wave *wave) {
    const int32_t n_threads = qw_pool_size(workspace->base.backend->pool);
    summing job = {workspace, wave, QW_MIN(workspace->strips.count, n_threads),
                   qw_strip_sharers(workspace)};
    if (wave->n_searches > 0)
        qw_pool_run(workspace->base.backend->pool, (int64_t)job.n_ranges * job.n_sharers, sum_part,
                    &job);
}
