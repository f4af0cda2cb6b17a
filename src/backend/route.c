/* What routing has in common on both devices: most rows can be sent on by one stored byte. */
#include "backend/grow.h"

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
