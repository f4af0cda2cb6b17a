/* What both devices' growth has in common. */
#include "backend/grow.h"

enum { MAX_PACKED_PERCENT = 60 };

/* Fills `routes` for the feature's bins from `first` on, at most `limit` of them. */
static void route_bins(const qw_feature *feature, const qw_grow_task *task, const uint32_t *sets,
                       int32_t first, int32_t limit, uint8_t *routes) {
    const int32_t count = QW_MIN(feature->n_bins - first, limit);
    if (feature->is_categorical) {
        const uint32_t *set = sets + task->rule.threshold;
        const bool moves_left = task->moves_left;
        for (int32_t i = 0; i < count; i++) routes[i] = qw_bit(set, first + i) == moves_left;
        return;
    }
    const int32_t n_left = QW_MAX(task->rule.threshold + 1 - first, 0);
    const int32_t missing_bin = qw_missing_bin(feature);
    memset(routes, !task->moves_left, (size_t)count);
    memset(routes, task->moves_left, (size_t)QW_MIN(n_left, count));
    if (missing_bin >= first && missing_bin < first + count)
        routes[missing_bin - first] = qw_task_moves(task, feature, sets, missing_bin);
}

void qw_route_codes(const qw_grow_setup *setup, const qw_grow_task *task, const uint32_t *sets,
                    int32_t part, uint8_t routes[QW_MAX_CODES]) {
    const qw_feature *feature = &setup->features[task->rule.feature];
    memset(routes, QW_ROUTE_UNSURE, QW_MAX_CODES);
    if (part >= qw_feature_n_columns(feature)) return;
    if (feature->storage == QW_STORAGE_SPREAD) {
        route_bins(feature, task, sets, part * QW_SPREAD_BINS, QW_SPREAD_BINS, routes + 1);
        return;
    }
    if (feature->storage == QW_STORAGE_BUNDLED) {
        /* Another feature's code may hide one of ours, if anything is in the sparse store. */
        memset(routes, qw_task_moves(task, feature, sets, feature->absent_bin),
               setup->layers[0].bins.sparse_offsets ? 1 : QW_MAX_CODES);
    }
    route_bins(feature, task, sets, 0, QW_MAX_CODES, routes + feature->first_code);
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
