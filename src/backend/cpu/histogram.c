/* Histograms. A piece of work is some rows of one task in one slab, summed in the thread's scratch
 * and then added to the task's cells; or all its rows in one part of the sparse store's cells. */
#include <stdatomic.h>

#include "backend/cpu/grow.h"
#include "base/memory.h"

enum { MIN_PIECE_ROWS = 4096, PIECES_PER_THREAD = 4, PREFETCH_ROWS = 16 };

typedef struct piece {
    qw_sum *cells; /* of the layer's plane */
    const qw_layer *layer;
    qw_stretch rows;
    int32_t slab;
    bool is_shared; /* other pieces add to the same cells */
} piece;

typedef struct building {
    qw_cpu_workspace *workspace;
    const qw_wave *wave;
    piece *pieces;
    const qw_layer *sparse_layer;
    int32_t n_parts;
    atomic_flag is_adding;
} building;

static inline qw_sum row_sum(const qw_growing_tree *tree, const qw_layer *layer, int32_t row) {
    return layer->counts_rows ? (qw_sum){0, 1}
                              : qw_gradient_scale(&tree->scales, tree->gradients[row]);
}

/* Lists the slab's columns that are to be summed, counted from its first. */
static int32_t list_columns(const qw_cpu_workspace *workspace, const qw_layer *layer, int32_t slab,
                            int32_t *out) {
    int32_t count = 0;
    for (int32_t i = 0; i < qw_slab_width(layer->bins.n_columns, slab); i++) {
        const int32_t column = slab * QW_SLAB_COLUMNS + i;
        if (layer->columns[column].n_codes > 0 &&
            (!layer->is_data || workspace->base.batch.used_columns[column]))
            out[count++] = i;
    }
    return count;
}

static void build_piece(void *context, int64_t index, int32_t thread) {
    building *job = context;
    const piece *own = &job->pieces[index];
    const qw_growing_tree *tree = &job->workspace->base.batch.trees[0];
    const qw_bins *bins = &own->layer->bins;
    const qw_code_range *ranges = own->layer->columns + (size_t)own->slab * QW_SLAB_COLUMNS;
    const int64_t width = qw_slab_width(bins->n_columns, own->slab);
    const uint8_t *codes = bins->codes + own->slab * bins->n_rows * QW_SLAB_COLUMNS;
    const int32_t *rows = job->workspace->rows + own->rows.first;
    qw_sum(*sums)[QW_MAX_CODES] = (qw_sum(*)[QW_MAX_CODES])job->workspace->scratch[thread].cells;
    int32_t columns[QW_SLAB_COLUMNS];
    const int32_t n_columns = list_columns(job->workspace, own->layer, own->slab, columns);

    for (int32_t i = 0; i < n_columns; i++)
        memset(sums[i], 0, (size_t)ranges[columns[i]].n_codes * sizeof(qw_sum));
    for (int32_t r = 0; r < own->rows.count; r++) {
        const int32_t ahead = rows[QW_MIN(r + PREFETCH_ROWS, own->rows.count - 1)];
        __builtin_prefetch(codes + ahead * width);
        __builtin_prefetch(tree->gradients + ahead);
        const qw_sum sum = row_sum(tree, own->layer, rows[r]);
        const uint8_t *row = codes + rows[r] * width;
        for (int32_t i = 0; i < n_columns; i++)
            sums[i][row[columns[i]]] = qw_sum_add(sums[i][row[columns[i]]], sum);
    }

    while (own->is_shared && atomic_flag_test_and_set(&job->is_adding)) continue;
    for (int32_t i = 0; i < n_columns; i++) {
        const qw_code_range range = ranges[columns[i]];
        for (int32_t code = range.first_code; code < range.n_codes; code++) {
            qw_sum *cell = &own->cells[range.first_cell + code];
            *cell = qw_sum_add(*cell, sums[i][code]);
        }
    }
    if (own->is_shared) atomic_flag_clear(&job->is_adding);
}

static void clear_part(void *context, int64_t index, int32_t thread) {
    (void)thread;
    const building *job = context;
    qw_sum *cells = job->wave->tasks[index / job->n_parts].cells;
    const int64_t n_cells = job->workspace->base.setup.n_cells;
    const int64_t first = n_cells * (index % job->n_parts) / job->n_parts;
    const int64_t end = n_cells * (index % job->n_parts + 1) / job->n_parts;
    if (cells) memset(cells + first, 0, (size_t)(end - first) * sizeof *cells);
}

static void build_sparse_part(void *context, int64_t index, int32_t thread) {
    (void)thread;
    const building *job = context;
    const qw_grow_task *task = &job->wave->tasks[index / job->n_parts];
    if (!task->cells) return;
    const qw_bins *bins = &job->sparse_layer->bins;
    const int64_t first = bins->n_cells * (index % job->n_parts) / job->n_parts;
    const int64_t end = bins->n_cells * (index % job->n_parts + 1) / job->n_parts;
    const qw_stretch stretch = job->workspace->groups[task->new_group].parts[QW_IN_BAG];
    const int32_t *rows = job->workspace->rows + stretch.first;
    qw_sum *cells = task->cells + job->sparse_layer->first_cell;
    for (int32_t r = 0; r < stretch.count; r++) {
        const qw_sum sum = row_sum(job->workspace->base.batch.trees, job->sparse_layer, rows[r]);
        for (int64_t i = bins->sparse_offsets[rows[r]]; i < bins->sparse_offsets[rows[r] + 1];
             i++) {
            const int32_t cell = bins->sparse_cells[i];
            if (cell >= first && cell < end) cells[cell] = qw_sum_add(cells[cell], sum);
        }
    }
}

static qw_status cut_pieces(building *job, const qw_layer *layer, int64_t *n_pieces,
                            qw_error *err) {
    qw_cpu_workspace *workspace = job->workspace;
    const int32_t n_slabs = qw_slab_count(layer->bins.n_columns);
    const int64_t n_threads = qw_pool_size(workspace->base.backend->pool);
    int64_t n_rows = 0;
    for (int32_t i = 0; i < job->wave->n_tasks; i++)
        if (job->wave->tasks[i].cells) n_rows += workspace->counts[i];
    const int64_t n_wanted = n_threads > 1 ? n_threads * PIECES_PER_THREAD : 1;
    const int64_t piece_rows = QW_MAX(n_rows * n_slabs / n_wanted, MIN_PIECE_ROWS);
    const int64_t max_pieces = (n_rows / piece_rows + job->wave->n_tasks) * n_slabs;
    QW_CHECK(QW_RESERVE(&workspace->pieces, &workspace->pieces_capacity,
                        (size_t)max_pieces * sizeof(piece), err));
    job->pieces = (piece *)workspace->pieces;
    *n_pieces = 0;
    for (int32_t i = 0; i < job->wave->n_tasks; i++) {
        const qw_grow_task *task = &job->wave->tasks[i];
        const qw_stretch all = workspace->groups[task->new_group].parts[QW_IN_BAG];
        const int64_t n_cuts = task->cells ? qw_divide_up(all.count, piece_rows) : 0;
        for (int64_t cut = 0; cut < n_cuts; cut++) {
            const int32_t first = (int32_t)(all.count * cut / n_cuts);
            const int32_t end = (int32_t)(all.count * (cut + 1) / n_cuts);
            for (int32_t slab = 0; slab < n_slabs; slab++)
                job->pieces[(*n_pieces)++] = (piece){task->cells + layer->first_cell,
                                                     layer,
                                                     {all.first + first, end - first},
                                                     slab,
                                                     n_cuts > 1};
        }
    }
    return QW_OK;
}

qw_status qw_cpu_build_histograms(qw_cpu_workspace *workspace, const qw_wave *wave, qw_error *err) {
    const qw_grow_setup *setup = &workspace->base.setup;
    qw_pool *pool = workspace->base.backend->pool;
    building job = {.workspace = workspace,
                    .wave = wave,
                    .n_parts = qw_pool_size(pool),
                    .is_adding = ATOMIC_FLAG_INIT};
    const int64_t n_parts = (int64_t)wave->n_tasks * job.n_parts;
    qw_pool_run(pool, n_parts, clear_part, &job);
    for (const qw_layer *layer = setup->layers; layer < setup->layers + setup->n_layers; layer++) {
        int64_t n_pieces = 0;
        QW_CHECK(cut_pieces(&job, layer, &n_pieces, err));
        qw_pool_run(pool, n_pieces, build_piece, &job);
        job.sparse_layer = layer;
        if (layer->bins.sparse_offsets) qw_pool_run(pool, n_parts, build_sparse_part, &job);
    }
    return QW_OK;
}
