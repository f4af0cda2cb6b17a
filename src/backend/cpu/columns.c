/* The data by column, for routing, which reads one feature of many rows. In the Dataset's own
 * layout each of those rows costs a cache line or a search. */
#include "backend/cpu/strips.h"
#include "base/memory.h"

enum {
    PIECE_ROWS = 512,             /* their part of a slab stays in the first-level cache */
    MAX_COPIED_COLUMNS = 160,     /* beyond this, routing is little next to histograms */
    MAX_COPIED_BYTES = 384 << 20, /* large data must train in less than twice its binned size */
    MAX_WIDE_BYTES = 32 << 20,
    TRIFLING_BYTES = 4 << 20, /* not worth asking the system about */
};

void qw_cpu_free_columns(qw_by_column *columns) {
    qw_free(columns->codes);
    qw_free((void *)columns->wide);
    qw_free(columns->wide_bins);
    qw_free(columns->starts);
    qw_free(columns->rows);
    qw_free(columns->marks);
    *columns = (qw_by_column){0};
}

/* Rare numbers are better served by the index of the sparse store. */
static bool is_wide(const qw_feature *feature) {
    return feature->n_bins > QW_MAX_CODES && feature->n_bins <= UINT16_MAX &&
           (feature->storage == QW_STORAGE_SPREAD || feature->is_categorical);
}

static void copy_piece(void *context, int64_t index, int32_t thread) {
    (void)thread;
    const qw_cpu_workspace *workspace = context;
    const qw_by_column *columns = &workspace->by_column;
    const qw_bins *bins = &workspace->base.setup.layers[0].bins;
    const int64_t first = index * PIECE_ROWS;
    const int64_t n_rows = QW_MIN(bins->n_rows - first, PIECE_ROWS);
    for (int32_t column = 0; columns->codes && column < bins->n_columns; column++) {
        if (bins->columns[column].n_codes == 0) continue;
        const qw_byte_column from = qw_slab_column(bins, column, first);
        uint8_t *to = columns->codes + column * bins->n_rows + first;
#pragma GCC unroll 4
        for (int64_t row = 0; row < n_rows; row++) to[row] = from.codes[row * from.stride];
    }
    for (int32_t i = 0; columns->wide_bins && i < bins->n_features; i++)
        for (int64_t row = first; columns->wide[i] && row < first + n_rows; row++)
            columns->wide[i][row] = (uint16_t)qw_row_bin(bins, &bins->features[i], row);
}

static bool can_afford(const qw_bins *bins, int64_t n_columns, size_t max_bytes) {
    const size_t size_bytes = (size_t)bins->n_rows * (size_t)n_columns;
    return n_columns > 0 && n_columns <= MAX_COPIED_COLUMNS && size_bytes <= max_bytes &&
           (size_bytes <= TRIFLING_BYTES || size_bytes <= qw_host_free_bytes() / 4);
}

qw_status qw_cpu_copy_columns(qw_cpu_workspace *workspace, qw_error *err) {
    qw_by_column *columns = &workspace->by_column;
    const qw_bins *bins = &workspace->base.setup.layers[0].bins;
    QW_CHECK(QW_CALLOC(&columns->wide, bins->n_features, err));
    if (can_afford(bins, bins->n_columns, MAX_COPIED_BYTES))
        QW_CHECK(QW_MALLOC_ALIGNED(&columns->codes, bins->n_rows * bins->n_columns, err));
    int64_t n_wide = 0;
    for (int32_t i = 0; i < bins->n_features; i++) n_wide += is_wide(&bins->features[i]);
    if (can_afford(bins, 2 * n_wide, MAX_WIDE_BYTES)) {
        QW_CHECK(QW_MALLOC_ALIGNED(&columns->wide_bins, bins->n_rows * n_wide, err));
        for (int32_t i = 0; i < bins->n_features; i++)
            if (is_wide(&bins->features[i]))
                columns->wide[i] = columns->wide_bins + --n_wide * bins->n_rows;
    }
    if (columns->codes || columns->wide_bins)
        qw_pool_run(workspace->base.backend->pool, qw_divide_up(bins->n_rows, PIECE_ROWS),
                    copy_piece, workspace);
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

static bool needs_index(const qw_cpu_workspace *workspace) {
    const qw_bins *bins = &workspace->base.setup.layers[0].bins;
    if (!bins->sparse_offsets) return false;
    for (int32_t i = 0; i < bins->n_features; i++)
        if (bins->features[i].storage == QW_STORAGE_SPARSE && !workspace->by_column.wide[i])
            return true;
    return !workspace->strips || !workspace->strips->serves_every_tree;
}

qw_status qw_cpu_index_sparse(qw_cpu_workspace *workspace, qw_error *err) {
    qw_by_column *columns = &workspace->by_column;
    const qw_bins *bins = &workspace->base.setup.layers[0].bins;
    qw_pool *pool = workspace->base.backend->pool;
    if (!needs_index(workspace)) return QW_OK;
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
