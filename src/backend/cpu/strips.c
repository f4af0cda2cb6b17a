/* Sums a wave's histograms from the strips. */
#include "backend/cpu/strips.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "backend/cpu/backend.h"

enum { PREFETCH_ROWS = 16 };

typedef double two_doubles __attribute__((vector_size(16)));

/* ---- Adding rows ---------------------------------------------------------------------------- */

typedef struct adding {
    const qw_growing_tree *tree;
    const int32_t *rows;
    int64_t n_rows;
    const uint16_t *entries;
    qw_sum *cells;
} adding;

QW_SPECIALISED void add_row(qw_sum *cells, const uint16_t *entries, int64_t width,
                            qw_sum_vector sum) {
#pragma GCC unroll 12
    for (int64_t k = 0; k < width; k++) *(qw_sum_vector *)&cells[entries[k]] += sum;
}

static void add_any_rows(adding job, int64_t width, bool counts_rows) {
    for (int64_t i = 0; i < job.n_rows; i++) {
        const qw_sum sum = qw_row_sum(job.tree, counts_rows, job.rows[i]);
        add_row(job.cells, job.entries + job.rows[i] * width, width,
                (qw_sum_vector){(uint64_t)sum.g, (uint64_t)sum.h});
    }
}

QW_SPECIALISED two_doubles widen(const qw_gradient *gradient) {
#if defined(__x86_64__) /* GCC would convert each half by itself */
    return _mm_cvtps_pd(_mm_castsi128_ps(_mm_loadl_epi64((const void *)gradient)));
#else
    return (two_doubles){gradient->g, gradient->h};
#endif
}

/* Scales both derivatives at once, and rounds them by the magic number. False if one was too large
 * for that. */
QW_SPECIALISED bool add_usual_rows(adding job, int64_t width) {
    const qw_gradient *gradients = job.tree->gradients;
    const qw_scales *scales = &job.tree->scales;
    const two_doubles factors = {(double)scales->g.factors[0] * scales->g.factors[1],
                                 (double)scales->h.factors[0] * scales->h.factors[1]};
    qw_sum_vector stray_bits = {0, 0};
    for (const int32_t *row = job.rows; row < job.rows + job.n_rows; row++) {
        __builtin_prefetch(job.entries + row[PREFETCH_ROWS] * width);
        __builtin_prefetch(gradients + row[PREFETCH_ROWS]);
        const two_doubles gradient = widen(&gradients[*row]);
        const qw_sum_vector rounded = (qw_sum_vector)(gradient * factors + QW_MAGIC);
        stray_bits |= rounded ^ QW_MAGIC_BITS;
        add_row(job.cells, job.entries + *row * width, width, rounded - QW_MAGIC_BITS);
    }
    return (stray_bits[0] | stray_bits[1]) >> 52 == 0;
}

QW_SPECIALISED bool add_rows(adding job, int32_t width) {
    switch (width) {
    case 1: return add_usual_rows(job, 1);
    case 2: return add_usual_rows(job, 2);
    case 3: return add_usual_rows(job, 3);
    case 4: return add_usual_rows(job, 4);
    case 5: return add_usual_rows(job, 5);
    case 6: return add_usual_rows(job, 6);
    case 7: return add_usual_rows(job, 7);
    case 8: return add_usual_rows(job, 8);
    case 9: return add_usual_rows(job, 9);
    case 10: return add_usual_rows(job, 10);
    case 11: return add_usual_rows(job, 11);
    default: return add_usual_rows(job, QW_MAX_STRIP_WIDTH);
    }
}

/* ---- Strips --------------------------------------------------------------------------------- */

static void clear_strip(const qw_cpu_strip *strip, qw_sum *cells) {
    for (const qw_strip_column *one = strip->columns; one < strip->columns + strip->width; one++)
        memset(cells + one->first_cell, 0, (size_t)one->n_cells * sizeof *cells);
}

/* Adds the sum of each combination to its members' bins. */
QW_SPECIALISED void hand_out(const qw_feature *features, qw_strip_column column, const qw_sum *sums,
                             qw_sum *cells) {
    for (int32_t k = 0; k < column.n_members; k++) {
        const qw_feature *feature = &features[column.members[k]];
        memset(cells + feature->first_cell, 0, (size_t)feature->n_bins * sizeof *cells);
    }
    uint8_t filled[QW_MAX_COMBINATIONS] = {0};
    size_t n_filled = 0;
#pragma GCC unroll 2
    for (int64_t i = 0; i < column.n_cells; i++) {
        filled[n_filled] = (uint8_t)i;
        n_filled += (sums[i].g | sums[i].h) != 0;
    }
    for (size_t i = 0; i < n_filled; i++)
        add_row(cells, column.combinations + (ptrdiff_t)filled[i] * column.n_members,
                column.n_members, *(const qw_sum_vector *)&sums[filled[i]]);
}

/* A column of few bins has all its additions in a cache line or two, which it may share with
 * another thread's. So threads sum in their rooms, as combinations need anyway. */
QW_SPECIALISED void sum_strip(const qw_cpu_workspace *workspace, const qw_grow_task *task,
                              const qw_cpu_strip *strip, qw_sum *room) {
    const qw_stretch stretch = workspace->groups[task->new_group].parts[QW_IN_BAG];
    const bool is_in_place = workspace->strips->n_ranges == 1 && !strip->has_combinations;
    qw_sum *cells = is_in_place ? task->cells : room;
    const adding job = {workspace->base.batch.trees, workspace->rows + stretch.first, stretch.count,
                        strip->entries, cells};
    clear_strip(strip, cells);
    if (task->counts_rows || !add_rows(job, strip->width)) {
        clear_strip(strip, cells);
        add_any_rows(job, strip->width, task->counts_rows);
    }
    for (int32_t k = 0; !is_in_place && k < strip->width; k++) {
        const qw_strip_column *column = &strip->columns[k];
        const qw_sum *sums = room + column->first_cell;
        if (column->n_members > 1)
            hand_out(workspace->base.setup.features, *column, sums, task->cells);
        else
            memcpy(task->cells + column->first_cell, sums, (size_t)column->n_cells * sizeof *sums);
    }
}

QW_AVX2 static void sum_strip_avx2(const qw_cpu_workspace *workspace, const qw_grow_task *task,
                                   const qw_cpu_strip *strip, qw_sum *room) {
    sum_strip(workspace, task, strip, room);
}

typedef struct summing {
    const qw_cpu_workspace *workspace;
    const qw_wave *wave;
} summing;

static void sum_part(void *context, int64_t part, int32_t thread) {
    const summing *job = context;
    const qw_strip_table *table = job->workspace->strips;
    const qw_strip_range range = table->ranges[part % table->n_ranges];
    for (const qw_cpu_strip *strip = range.strips; strip < range.strips + range.n_strips; strip++)
        for (int64_t k = part / table->n_ranges; k < job->wave->n_tasks;
             k += qw_strip_sharers(table, table->n_ranges))
            if (job->wave->tasks[k].cells)
                (job->workspace->scratch[thread].has_avx2 ? sum_strip_avx2 : sum_strip)(
                    job->workspace, &job->wave->tasks[k], strip, table->rooms[thread]);
}

void qw_cpu_sum_strips(qw_cpu_workspace *workspace, const qw_wave *wave) {
    const qw_strip_table *table = workspace->strips;
    summing job = {workspace, wave};
    if (wave->n_searches > 0)
        qw_pool_run(workspace->base.backend->pool,
                    (int64_t)table->n_ranges * qw_strip_sharers(table, table->n_ranges), sum_part,
                    &job);
}
