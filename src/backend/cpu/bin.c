/* Encoding rows on the CPU. Dense rows are taken a tile at a time and column by column, so that one
 * column's thresholds stay in the cache while many searches run side by side. */
#include "backend/cpu/bin.h"

#include "backend/cpu/backend.h"
#include "base/memory.h"
#include "base/tasks.h"

enum { TILE_ROWS = 512, TASK_ROWS = 16 * TILE_ROWS, SEARCHES = 8, ENTRY_SEARCHES = 64 };

typedef struct spilled_cell {
    int32_t row; /* of the task */
    int32_t cell;
} spilled_cell;

typedef struct QW_ALIGNED(64) scratch {
    spilled_cell *cells; /* each row's in ascending order */
    size_t n_cells;
    size_t capacity;
    qw_entry *entries;
} scratch;

typedef struct encoding_job {
    const qw_encoding *encoding;
    int64_t task_rows;
    scratch *scratch; /* for each thread */
    qw_spill *spills; /* for each task */
} encoding_job;

typedef struct tile {
    const qw_code_book *book;
    const qw_source *source;
    qw_code_target target;
    qw_row_block rows;
    double values[TILE_ROWS];
    int32_t bins[TILE_ROWS];
} tile;

/* qw_find_interval() for several values at once: one search waits on each of its loads, and these
 * overlap. */
static void find_intervals(const double *thresholds, int32_t count, const double *values,
                           int32_t *out) {
    size_t at[SEARCHES] = {0};
    for (size_t left = (size_t)count; left > 1; left -= left / 2) {
        const size_t half = left / 2;
        const double *probes = thresholds + half - 1;
#pragma GCC unroll 8
        for (int32_t i = 0; i < SEARCHES; i++) {
            size_t mask = 0 - (size_t)(probes[at[i]] < values[i]);
            __asm__("" : "+r"(mask)); /* or clang makes a branch of it, wrong half the time */
            at[i] += half & mask;
        }
    }
#pragma GCC unroll 8
    for (int32_t i = 0; i < SEARCHES; i++) out[i] = (int32_t)at[i];
}

static void bin_column(tile *self, int32_t input) {
    const qw_code_book book = *self->book;
    const qw_coder coder = book.coders[input];
    const int32_t count = self->rows.count;
    qw_source_column(self->source, input, self->rows, self->values, 1);
    for (int32_t i = count; i % SEARCHES; i++) self->values[i] = 0;
    for (int32_t i = 0; i < count; i += SEARCHES)
        find_intervals(book.thresholds + coder.first_threshold, coder.n_thresholds,
                       self->values + i, self->bins + i);
    /* A NaN is in the first interval, so it is right already if that is its bin. */
    for (int32_t i = 0; (coder.is_categorical || coder.nan_bin) && i < count; i++)
        self->bins[i] = qw_interval_bin(&book, &coder, self->bins[i], self->values[i]);
    if (!self->target.raw_values) return;
    float *raw = qw_target_raw(&self->target, coder.feature, 0);
    for (int32_t i = 0; i < count; i++) raw[i] = qw_raw_value(self->values[i]);
}

static void encode_columns(tile *self) {
    const qw_code_book *book = self->book;
    const int64_t count = self->rows.count;
    for (int32_t column = 0; column < book->n_columns; column++) {
        const int64_t width = qw_slab_width(book->n_columns, column / QW_SLAB_COLUMNS);
        uint8_t *codes = qw_target_code(book, &self->target, column, 0);
        if (column % QW_SLAB_COLUMNS == 0) memset(codes, 0, (size_t)(count * width));
        const int32_t input = book->column_inputs[column];
        if (input < 0) continue;
        const qw_coder coder = book->coders[input];
        if (column == coder.column) bin_column(self, input);
        if (coder.storage == QW_STORAGE_PLAIN) {
            for (int64_t i = 0; i < count; i++) codes[i * width] = (uint8_t)self->bins[i];
        } else {
            for (int64_t i = 0; i < count; i++)
                codes[i * width] = qw_bin_code(&coder, column, self->bins[i]);
        }
    }
}

static qw_status encode_loose(tile *self, int32_t first_row, scratch *own, qw_error *err) {
    const qw_code_book book = *self->book;
    const qw_code_target target = self->target;
    for (int32_t loose = 0; loose < book.n_loose; loose++) {
        const qw_coder coder = book.coders[book.loose[loose]];
        QW_CHECK(QW_RESERVE(&own->cells, &own->capacity, own->n_cells + TILE_ROWS, err));
        bin_column(self, book.loose[loose]);
        for (int32_t i = 0; i < self->rows.count; i++)
            if (qw_bin_spills(&book, &target, &coder, self->bins[i], i))
                own->cells[own->n_cells++] =
                    (spilled_cell){first_row + i, coder.first_cell + self->bins[i]};
    }
    return QW_OK;
}

static qw_status encode_dense(const qw_encoding *part, scratch *own, qw_error *err) {
    tile self = {.book = part->book, .source = part->source, .target = part->target};
    for (int32_t start = 0; start < part->rows.count; start += TILE_ROWS) {
        self.rows = qw_block_part(part->rows, start, TILE_ROWS);
        self.target.first_row = part->target.first_row + start;
        encode_columns(&self);
        QW_CHECK(encode_loose(&self, start, own, err));
    }
    return QW_OK;
}

/* The same for entries, each in its own column. The tables of wide data are far larger than the
 * cache, so all the searches take a step together, and each asks early for what it needs next. */
static void find_entry_intervals(const qw_code_book *book, qw_entry *entries, int32_t count) {
    const double *starts[ENTRY_SEARCHES];
    const double *at[ENTRY_SEARCHES];
    size_t left[ENTRY_SEARCHES];
    size_t most = 0;
    for (int32_t i = 0; i < count; i++) {
        const qw_coder *coder = &book->coders[entries[i].column];
        at[i] = starts[i] = book->thresholds + coder->first_threshold;
        left[i] = (size_t)coder->n_thresholds;
        most = QW_MAX(most, left[i]);
        __builtin_prefetch(at[i] + left[i] / 2);
    }
    for (; most > 1; most -= most / 2) {
        for (int32_t i = 0; i < count; i++) {
            const size_t half = left[i] / 2;
            at[i] += half & (0 - (size_t)(at[i][half - (half > 0)] < entries[i].value));
            left[i] -= half;
            __builtin_prefetch(at[i] + left[i] / 2);
        }
    }
    for (int32_t i = 0; i < count; i++) entries[i].order = (int32_t)(at[i] - starts[i]);
}

static qw_status encode_sparse(const qw_encoding *part, scratch *own, qw_error *err) {
    const qw_code_book book = *part->book;
    const qw_csr csr = part->source->csr;
    if (!own->entries)
        QW_CHECK(QW_CALLOC(&own->entries, (int64_t)part->source->max_entries + book.n_eager, err));
    qw_entry *given = own->entries + book.n_eager;
    for (int32_t i = 0; i < part->rows.count; i++) {
        const int32_t count = qw_csr_row(&csr, qw_block_row(part->rows, i), given);
        for (int32_t k = 0; k < count; k += ENTRY_SEARCHES)
            find_entry_intervals(&book, given + k, QW_MIN(count - k, ENTRY_SEARCHES));
        const int32_t n_cells = qw_encode_entries(&book, &part->target, own->entries, count, i);
        QW_CHECK(QW_RESERVE(&own->cells, &own->capacity, own->n_cells + (size_t)n_cells, err));
        for (int32_t k = 0; k < n_cells; k++)
            own->cells[own->n_cells++] = (spilled_cell){i, own->entries[k].column};
    }
    return QW_OK;
}

/* A counting sort by row, in which `counts` first serves as the places. */
static qw_status fill_spill(const scratch *own, qw_spill *spill, qw_error *err) {
    QW_CHECK(QW_CALLOC(&spill->counts, spill->n_rows, err));
    QW_CHECK(QW_MALLOC(&spill->cells, own->n_cells, err));
    int64_t *counts = spill->counts;
    spill->n_cells = (int64_t)own->n_cells;
    for (size_t i = 0; i < own->n_cells; i++) counts[own->cells[i].row]++;
    for (int64_t row = 0, start = 0; row < spill->n_rows; row++) {
        const int64_t count = counts[row];
        counts[row] = start;
        start += count;
    }
    for (size_t i = 0; i < own->n_cells; i++)
        spill->cells[counts[own->cells[i].row]++] = own->cells[i].cell;
    for (int64_t row = spill->n_rows - 1; row > 0; row--) counts[row] -= counts[row - 1];
    return QW_OK;
}

static qw_status encode_task(void *context, int64_t task, int32_t thread, qw_error *err) {
    const encoding_job *job = context;
    scratch *own = &job->scratch[thread];
    qw_encoding part = *job->encoding;
    part.rows = qw_block_part(part.rows, task * job->task_rows, job->task_rows);
    part.target.first_row += task * job->task_rows;
    own->n_cells = 0;
    QW_CHECK(part.source->is_sparse ? encode_sparse(&part, own, err)
                                    : encode_dense(&part, own, err));
    job->spills[task] = (qw_spill){.first_row = part.target.first_row, .n_rows = part.rows.count};
    return own->n_cells ? fill_spill(own, &job->spills[task], err) : QW_OK;
}

static qw_status encode(qw_backend *backend, const qw_encoding *encoding, qw_error *err) {
    qw_status status = QW_OK;
    const int32_t n_threads = qw_pool_size(backend->pool);
    const int64_t n_tiles = encoding->rows.count / ((int64_t)8 * n_threads * TILE_ROWS) + 1;
    encoding_job job = {encoding, QW_MIN(n_tiles * TILE_ROWS, TASK_ROWS), NULL, NULL};
    const int64_t n_tasks = qw_divide_up(encoding->rows.count, job.task_rows);
    QW_CHECK(QW_MALLOC_ALIGNED(&job.scratch, n_threads, err));
    memset(job.scratch, 0, (size_t)n_threads * sizeof *job.scratch);
    QW_TRY(QW_CALLOC(&job.spills, n_tasks, err));
    status = qw_tasks_run(backend->pool, (qw_tasks){n_tasks, encode_task, &job, NULL}, err);
    for (int64_t task = 0; task < n_tasks; task++) {
        job.spills[task].backend = backend;
        if (status != QW_OK) job.spills[task].n_cells = 0;
        const qw_status added = qw_spills_add(encoding->spills, job.spills[task], err);
        if (status == QW_OK) status = added;
    }
done:
    for (int32_t i = 0; i < n_threads; i++) {
        qw_free(job.scratch[i].cells);
        qw_free(job.scratch[i].entries);
    }
    qw_free(job.scratch);
    qw_free(job.spills);
    return status;
}

const qw_bin_ops qw_cpu_bin_ops = {.survey = qw_cpu_survey, .encode = encode};
