/* Packs the columns that a tree uses into slabs of their own. */
#include "backend/cpu/grow.h"
#include "base/memory.h"

enum { PIECE_ROWS = 512 }; /* their part of a slab stays in the first-level cache */

void qw_cpu_free_packed(qw_packed_columns *packed) {
    qw_free(packed->codes);
    qw_free(packed->ranges);
    qw_free(packed->sources);
    *packed = (qw_packed_columns){0};
}

static void pack_piece(void *context, int64_t index, int32_t thread) {
    (void)thread;
    const qw_cpu_workspace *workspace = context;
    const qw_packed_columns *packed = &workspace->packed;
    const qw_bins *bins = &workspace->base.setup.layers[0].bins;
    const int64_t first = index * PIECE_ROWS;
    const int64_t n_rows = QW_MIN(bins->n_rows - first, PIECE_ROWS);
    for (int32_t column = 0; column < packed->n_columns; column++) {
        const int32_t source = packed->sources[column];
        uint8_t *to =
            packed->codes + qw_code_offset(bins->n_rows, packed->n_columns, column, first);
        const int64_t to_stride = qw_slab_width(packed->n_columns, column / QW_SLAB_COLUMNS);
        if (source < 0) {
            for (int64_t row = 0; row < n_rows; row++) to[row * to_stride] = 0;
            continue;
        }
        const qw_byte_column from = qw_slab_column(bins, source, first);
#pragma GCC unroll 4
        for (int64_t row = 0; row < n_rows; row++)
            to[row * to_stride] = from.codes[row * from.stride];
    }
}

qw_status qw_cpu_pack_columns(qw_cpu_workspace *workspace, qw_error *err) {
    qw_packed_columns *packed = &workspace->packed;
    const int64_t n_rows = workspace->base.setup.layers[0].bins.n_rows;
    const int32_t n_columns = qw_packed_column_count(&workspace->base);
    if (n_columns > packed->capacity) {
        qw_cpu_free_packed(packed);
        QW_CHECK(qw_alloc_aligned(&packed->codes, (size_t)n_rows, (size_t)n_columns, err));
        QW_CHECK(QW_MALLOC(&packed->ranges, n_columns, err));
        QW_CHECK(QW_MALLOC(&packed->sources, n_columns, err));
        packed->capacity = n_columns;
    }
    packed->n_columns = n_columns;
    if (n_columns == 0) return QW_OK;
    qw_list_packed_columns(&workspace->base, n_columns, packed->ranges, packed->sources);
    qw_pool_run(workspace->base.backend->pool, qw_divide_up(n_rows, PIECE_ROWS), pack_piece,
                workspace);
    return QW_OK;
}
