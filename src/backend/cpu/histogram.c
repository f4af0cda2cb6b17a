/* Histograms of the slabs. A piece of work is some rows of one task in one slab.
 *
 * A slab's histogram is four times the first-level cache. So rows are gathered a block at a time
 * and then added four columns at a time, whose cells do fit. */
#include <stdatomic.h>

#include "backend/cpu/grow.h"
#include "base/memory.h"
#include "base/thread.h"

enum { MIN_PIECE_ROWS = 4096, PIECES_PER_THREAD = 3, PREFETCH_ROWS = 40, N_LOCKS = 16 };

typedef struct piece {
    qw_sum *cells; /* of the layer's plane */
    qw_stretch rows;
    int32_t slab;
    int32_t lock; /* -1 if the piece is all of its task's slab, which it then also zeroes */
    bool counts_rows;
} piece;

typedef struct building {
    qw_cpu_workspace *workspace;
    const qw_wave *wave;
    qw_layer layer;
    const uint8_t *used_columns; /* of the layer, or NULL for all */
    int64_t piece_rows;
    piece *pieces;
    int32_t n_parts;
    struct QW_ALIGNED(64) {
        atomic_bool is_held;
    } locks[N_LOCKS][QW_SLAB_WORDS];
} building;

/* Gathers the first block of `stretch`. */
QW_SPECIALISED void gather_rows(const building *job, const piece *own, qw_stretch stretch,
                                int32_t n_words, qw_gathered_rows *block) {
    const qw_layer layer = job->layer;
    const qw_growing_tree tree = job->workspace->base.batch.trees[0];
    const uint8_t *codes = layer.bins.codes + own->slab * layer.bins.n_rows * QW_SLAB_COLUMNS;
    const int32_t *rows = job->workspace->rows + stretch.first;
    const int64_t width = (int64_t)n_words * QW_WORD_COLUMNS;
    const int32_t n_rows = QW_MIN(stretch.count, QW_BLOCK_ROWS);
    const bool counts_rows = own->counts_rows;
    qw_sum_vector total = {0, 0};
    for (int32_t r = 0; r < n_rows; r++) {
        const int32_t ahead = rows[QW_MIN(r + PREFETCH_ROWS, n_rows - 1)];
        __builtin_prefetch(codes + ahead * width);
        __builtin_prefetch(tree.gradients + ahead);
        const uint8_t *row_codes = codes + rows[r] * width;
        const qw_sum sum = qw_row_sum(&tree, counts_rows, rows[r]);
        total += block->sums[r] = (qw_sum_vector){(uint64_t)sum.g, (uint64_t)sum.h};
#pragma GCC unroll 8
        for (int64_t i = 0; i < n_words; i++)
            memcpy(&block->words[i][r], row_codes + i * QW_WORD_COLUMNS, QW_WORD_COLUMNS);
    }
    block->total = total;
    block->n_rows = n_rows;
    block->next = (qw_next_rows){rows + n_rows, rows + QW_MIN(stretch.count, 2 * QW_BLOCK_ROWS),
                                 codes, width, tree.gradients};
}

static bool is_used(const building *job, int32_t column) {
    return job->layer.columns[column].n_codes > 0 &&
           (!job->used_columns || job->used_columns[column]);
}

/* Adds what was summed in the scratch to the task's cells. */
static void hand_in_word(const building *job, const piece *own, int32_t word,
                         const qw_word_cells *sums) {
    for (int32_t i = 0; i < QW_WORD_COLUMNS; i++) {
        const int32_t column = own->slab * QW_SLAB_COLUMNS + word * QW_WORD_COLUMNS + i;
        const qw_code_range range = job->layer.columns[column];
        if (!is_used(job, column) || (own->lock < 0 && range.first_code == 0)) continue;
        qw_sum_vector *cells = (qw_sum_vector *)&own->cells[range.first_cell + range.first_code];
        const qw_sum_vector *from = sums->columns[i] + range.first_code;
        const size_t count = (size_t)(range.n_codes - range.first_code);
        if (own->lock < 0)
            memcpy(cells, from, count * sizeof *cells);
        else
            for (size_t code = 0; code < count; code++) cells[code] += from[code];
    }
}

/* A task's pieces end at about the same time, so each takes whichever of its words is free. */
static void hand_in(building *job, const piece *own, const qw_word_cells *words, uint32_t left) {
    while (left) {
        const uint32_t before = left;
        for (int32_t word = 0; word < QW_SLAB_WORDS; word++) {
            atomic_bool *lock = own->lock < 0 ? NULL : &job->locks[own->lock][word].is_held;
            if (!(left >> word & 1) || (lock && (*lock || atomic_exchange(lock, true)))) continue;
            hand_in_word(job, own, word, &words[word]);
            if (lock) *lock = false;
            left ^= 1U << word;
        }
        if (left == before) qw_thread_yield();
    }
}

/* Chooses and zeroes the cells of a word's columns, and returns whether any is used. A column is
 * summed in place if every code is a cell and no other piece has it. */
static bool begin_word(const building *job, const piece *own, int32_t word, qw_sum *scratch,
                       qw_word_cells *out) {
    bool uses_any = false;
    for (int32_t i = 0; i < QW_WORD_COLUMNS; i++) {
        const int32_t in_slab = word * QW_WORD_COLUMNS + i;
        const int32_t column = own->slab * QW_SLAB_COLUMNS + in_slab;
        const qw_code_range range = job->layer.columns[column];
        qw_sum *cells = scratch + (size_t)in_slab * QW_MAX_CODES;
        if (is_used(job, column)) {
            if (own->lock < 0 && range.first_code == 0) cells = own->cells + range.first_cell;
            memset(cells, 0, (size_t)range.n_codes * sizeof *cells);
            uses_any = true;
        }
        out->columns[i] = (qw_sum_vector *)cells;
        out->n_codes[i] = (uint32_t)range.n_codes;
    }
    return uses_any;
}

static void build_piece(void *context, int64_t index, int32_t thread) {
    building *job = context;
    const piece *own = &job->pieces[index];
    const qw_cpu_scratch *scratch = &job->workspace->scratch[thread];
    const int32_t width = qw_slab_width(job->layer.bins.n_columns, own->slab);
    qw_word_cells words[QW_SLAB_WORDS];
    uint32_t used_words = 0;
    for (int32_t word = 0; word < width / QW_WORD_COLUMNS; word++)
        if (begin_word(job, own, word, scratch->cells, &words[word])) used_words |= 1U << word;
    for (int64_t done = 0; used_words && done < own->rows.count; done += QW_BLOCK_ROWS) {
        const qw_stretch rows = {own->rows.first + (int32_t)done, own->rows.count - (int32_t)done};
        if (width == QW_SLAB_COLUMNS)
            gather_rows(job, own, rows, QW_SLAB_WORDS, scratch->block);
        else
            gather_rows(job, own, rows, QW_SLAB_WORDS / 2, scratch->block);
        for (int32_t word = 0; word < QW_SLAB_WORDS; word++)
            if (used_words >> word & 1) qw_cpu_add_word(scratch->block, word, &words[word]);
    }
    hand_in(job, own, words, used_words);
}

/* The pieces zero no histogram that several add to, nor any with cells in the sparse store. */
static bool is_cleared_first(const building *job, int32_t task) {
    return job->wave->tasks[task].cells &&
           (job->workspace->counts[task] > job->piece_rows ||
            job->workspace->base.setup.layers[0].bins.sparse_offsets);
}

static void clear_part(void *context, int64_t index, int32_t thread) {
    (void)thread;
    const building *job = context;
    const qw_grow_setup *setup = &job->workspace->base.setup;
    const int64_t first = setup->n_cells * index / job->n_parts;
    const int64_t end = setup->n_cells * (index + 1) / job->n_parts;
    for (int32_t task = 0; task < job->wave->n_tasks; task++) {
        qw_sum *cells = job->wave->tasks[task].cells;
        if (is_cleared_first(job, task))
            memset(cells + first, 0, (size_t)(end - first) * sizeof *cells);
    }
}

static qw_status build_layer(building *job, qw_error *err) {
    qw_cpu_workspace *workspace = job->workspace;
    const int32_t n_slabs = qw_slab_count(job->layer.bins.n_columns);
    const int64_t max_cuts = job->layer.bins.n_rows / job->piece_rows + job->wave->n_tasks;
    QW_CHECK(QW_RESERVE(&workspace->pieces, &workspace->pieces_capacity,
                        (size_t)(max_cuts * n_slabs) * sizeof(piece), err));
    job->pieces = (piece *)workspace->pieces;
    int64_t n_pieces = 0;
    for (int32_t i = 0; i < job->wave->n_tasks; i++) {
        const qw_grow_task *task = &job->wave->tasks[i];
        const qw_stretch all = workspace->groups[task->new_group].parts[QW_IN_BAG];
        const int64_t n_cuts = QW_MAX(qw_divide_up(all.count, job->piece_rows), 1);
        for (int64_t cut = 0; task->cells && cut < n_cuts; cut++) {
            const int32_t first = (int32_t)(all.count * cut / n_cuts);
            const int32_t end = (int32_t)(all.count * (cut + 1) / n_cuts);
            for (int32_t slab = 0; slab < n_slabs; slab++)
                job->pieces[n_pieces++] = (piece){task->cells + job->layer.first_cell,
                                                  {all.first + first, end - first},
                                                  slab,
                                                  n_cuts > 1 ? (i * n_slabs + slab) % N_LOCKS : -1,
                                                  job->layer.counts_rows || task->counts_rows};
        }
    }
    qw_pool_run(workspace->base.backend->pool, n_pieces, build_piece, job);
    return QW_OK;
}

static void choose_layer(building *job, const qw_layer *layer) {
    const qw_packed_columns *packed = &job->workspace->packed;
    job->layer = *layer;
    job->used_columns = layer->is_data ? job->workspace->base.batch.used_columns : NULL;
    if (!layer->is_data || packed->n_columns == 0) return;
    job->layer.bins.codes = packed->codes;
    job->layer.bins.n_columns = packed->n_columns;
    job->layer.columns = packed->ranges;
    job->used_columns = NULL;
}

qw_status qw_cpu_build_histograms(qw_cpu_workspace *workspace, const qw_wave *wave, qw_error *err) {
    const qw_grow_setup *setup = &workspace->base.setup;
    qw_pool *pool = workspace->base.backend->pool;
    building job = {.workspace = workspace, .wave = wave, .n_parts = qw_pool_size(pool)};
    choose_layer(&job, setup->layers);
    int64_t work = 0;
    for (int32_t i = 0; i < wave->n_tasks; i++)
        if (wave->tasks[i].cells)
            work += workspace->counts[i] * QW_MAX(qw_slab_count(job.layer.bins.n_columns), 1);
    const int64_t n_wanted = job.n_parts > 1 ? job.n_parts * PIECES_PER_THREAD : 1;
    job.piece_rows = QW_MAX(work / n_wanted, MIN_PIECE_ROWS);

    bool needs_clearing = false;
    for (int32_t i = 0; i < wave->n_tasks; i++) needs_clearing |= is_cleared_first(&job, i);
    if (needs_clearing) qw_pool_run(pool, job.n_parts, clear_part, &job);
    for (const qw_layer *layer = setup->layers; layer < setup->layers + setup->n_layers; layer++) {
        choose_layer(&job, layer);
        QW_CHECK(build_layer(&job, err));
        if (layer->bins.sparse_offsets) qw_cpu_add_sparse(workspace, wave, layer);
    }
    return QW_OK;
}
