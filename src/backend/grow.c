/* What both devices' growth has in common. */
#include "backend/grow.h"

enum { MAX_PACKED_PERCENT = 60 };

static void route_bins(const qw_feature *feature, const qw_grow_task *task, const uint32_t *sets,
                       int32_t n_bins, uint8_t *routes) {
    if (feature->is_categorical) {
        for (int32_t bin = 0; bin < n_bins; bin++)
            routes[bin] = qw_task_moves(task, feature, sets, bin);
        return;
    }
    const int32_t missing_bin = qw_missing_bin(feature);
    memset(routes, !task->moves_left, (size_t)n_bins);
    memset(routes, task->moves_left, (size_t)QW_MIN(task->rule.threshold + 1, n_bins));
    if (missing_bin >= 0 && missing_bin < n_bins)
        routes[missing_bin] = qw_task_moves(task, feature, sets, missing_bin);
}

void qw_route_codes(const qw_bins *bins, const qw_feature *feature, const qw_grow_task *task,
                    const uint32_t *sets, uint8_t routes[QW_MAX_CODES]) {
    memset(routes, QW_ROUTE_UNSURE, QW_MAX_CODES);
    if (feature->storage == QW_STORAGE_SPARSE) return;
    if (feature->storage == QW_STORAGE_SPREAD) {
        route_bins(feature, task, sets, QW_MIN(feature->n_bins, QW_SPREAD_BINS), routes + 1);
        return;
    }
    if (feature->storage == QW_STORAGE_BUNDLED) {
        /* Another feature's code may hide one of ours, if anything is in the sparse store. */
        memset(routes, qw_task_moves(task, feature, sets, feature->absent_bin),
               bins->sparse_offsets ? 1 : QW_MAX_CODES);
    }
    route_bins(feature, task, sets, feature->n_bins, routes + feature->first_code);
}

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
