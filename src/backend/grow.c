/* What both devices' growth has in common. */
#include "backend/grow.h"

enum { MAX_PACKED_PERCENT = 60 };

int32_t qw_packed_column_count(const qw_workspace *workspace) {
    const int32_t n_columns = workspace->setup.layers[0].bins.n_columns;
    int64_t count = 0;
    for (int32_t i = 0; i < n_columns; i++) count += workspace->batch.used_columns[i];
    count = qw_divide_up(count, QW_NARROW_SLAB_COLUMNS) * QW_NARROW_SLAB_COLUMNS;
    return count * 100 <= (int64_t)n_columns * MAX_PACKED_PERCENT ? (int32_t)count : 0;
}

void qw_list_packed_columns(const qw_workspace *workspace, int32_t count, qw_code_range *ranges,
                            int32_t *sources) {
    const qw_layer *data = &workspace->setup.layers[0];
    for (int32_t i = 0, column = 0; i < count; i++, column++) {
        while (column < data->bins.n_columns && !workspace->batch.used_columns[column]) column++;
        sources[i] = column < data->bins.n_columns ? column : -1;
        ranges[i] = sources[i] < 0 ? (qw_code_range){0} : data->columns[column];
    }
}
