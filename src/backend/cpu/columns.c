/* The data by column, for routing, which reads one feature of many rows. In the Dataset's own
 * layout each of those rows costs a cache line or a search. */
#include "backend/cpu/grow.h"
#include "base/memory.h"

enum {
    PIECE_ROWS = 512,             /* their part of a slab stays in the first-level cache */
    MAX_COPIED_COLUMNS = 160,     /* beyond this, routing is little next to histograms */
    MAX_COPIED_BYTES = 384 << 20, /* large data must train in less than twice its binned size */
};

void qw_cpu_free_columns(qw_by_column *columns) {
    qw_free(columns->codes);
    qw_free(columns->starts);
    qw_free(columns->rows);
    qw_free(columns->marks);
    *columns = (qw_by_column){0};
}

static void copy_piece(void *context, int64_t index, int32_t thread) {
    (void)thread;
    const qw_cpu_workspace *workspace = context;
    const qw_bins *bins = &workspace->base.setup.layers[0].bins;
    const int64_t first = index * PIECE_ROWS;
    const int64_t n_rows = QW_MIN(bins->n_rows - first, PIECE_ROWS);
    for (int32_t column = 0; column < bins->n_columns; column++) {
        if (bins->columns[column].n_codes == 0) continue;
        const qw_byte_column from = qw_slab_column(bins, column, first);
        uint8_t *to = workspace->by_column.codes + column * bins->n_rows + first;
#pragma GCC unroll 4
        for (int64_t row = 0; row < n_rows; row++) to[row] = from.codes[row * from.stride];
    }
}

qw_status qw_cpu_copy_columns(qw_cpu_workspace *workspace, qw_error *err) {
    const qw_bins *bins = &workspace->base.setup.layers[0].bins;
    if (bins->n_columns > MAX_COPIED_COLUMNS) return QW_OK;
    const size_t size_bytes = (size_t)bins->n_rows * (size_t)bins->n_columns;
    if (size_bytes > MAX_COPIED_BYTES || size_bytes > qw_host_free_bytes() / 4) return QW_OK;
    QW_CHECK(QW_MALLOC_ALIGNED(&workspace->by_column.codes, size_bytes, err));
    qw_pool_run(workspace->base.backend->pool, qw_divide_up(bins->n_rows, PIECE_ROWS), copy_piece,
                workspace);
    return QW_OK;
}

/* A counting sort of one thread's range of the cells: it counts rows while there is no room for
 * them yet, and then places them. */
static void sort_part(void *context, int64_t index, int32_t thread) {
    (void)thread;
    const qw_cpu_workspace *workspace = context;
    const qw_bins *bins = &workspace->base.setup.layers[0].bins;
    const int32_t n_parts = qw_pool_size(workspace->base.backend->pool);
    const int32_t first = (int32_t)(bins->n_cells * index / n_parts);
    const int32_t end = (int32_t)(bins->n_cells * (index + 1) / n_parts);
    int64_t *starts = workspace->by_column.starts;
    int32_t *rows = workspace->by_column.rows;
    for (int32_t row = 0; row < bins->n_rows; row++) {
        const int32_t *row_end = bins->sparse_cells + bins->sparse_offsets[row + 1];
        const int32_t *cell = qw_first_sparse_cell(bins, row, first);
        for (; cell < row_end && *cell < end; cell++)
            if (rows)
                rows[--starts[*cell]] = row;
            else
                starts[*cell]++;
    }
}

qw_status qw_cpu_index_sparse(qw_cpu_workspace *workspace, qw_error *err) {
    qw_by_column *columns = &workspace->by_column;
    const qw_bins *bins = &workspace->base.setup.layers[0].bins;
    qw_pool *pool = workspace->base.backend->pool;
    if (!bins->sparse_offsets) return QW_OK;
    QW_CHECK(QW_CALLOC(&columns->marks, bins->n_rows, err));
    QW_CHECK(QW_MALLOC_ALIGNED(&columns->starts, (size_t)bins->n_cells + 1, err));
    memset(columns->starts, 0, ((size_t)bins->n_cells + 1) * sizeof *columns->starts);
    qw_pool_run(pool, qw_pool_size(pool), sort_part, workspace);
    for (int32_t cell = 0; cell < bins->n_cells; cell++)
        columns->starts[cell + 1] += columns->starts[cell];
    QW_CHECK(QW_MALLOC_ALIGNED(&columns->rows, columns->starts[bins->n_cells], err));
    qw_pool_run(pool, qw_pool_size(pool), sort_part, workspace);
    return QW_OK;
}
