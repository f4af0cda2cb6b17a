/* qw_lambdarank() for a warp.
 * Mapping: warp = query; lane = one of 32 top rows. The sums of the rows below pass from lane to
 *          lane, one a turn, so that at turn t lane i pairs its row with row t - i. A row that
 *          reaches its own lane stays there.
 * Traffic: per row, 16 B in, 28 B of scratch and 8 B out; pairs read the scratch from L1.
 * Order:   every row meets its partners in order of rank, as on the CPU. */
#ifndef QW_KERNELS_LAMBDARANK_CUH
#define QW_KERNELS_LAMBDARANK_CUH

#include "backend/cuda/kernels/device.cuh"

#include "math/ranking.h"

/* Pairs the `n_lanes` top rows from rank `first` with all below them. Returns the sum of the sizes
 * of the lane's row. */
QW_INLINE double qw_lambda_sweep(const qw_lambda_args *args, const qw_lambda_query *query,
                                 int32_t first, int32_t n_lanes) {
    const int32_t lane = qw_lane();
    const bool has_row = lane < n_lanes;
    const int32_t own_rank = has_row ? first + lane : first;
    const int32_t end = has_row ? query->n_paired : 0;
    const qw_ranked upper = qw_ranked_at(args, query->start, own_rank);
    float *g = args->g + query->start;
    float *h = args->h + query->start;
    qw_pull own = {0, 0, 0};
    qw_gradient passing = {0, 0};
    for (int32_t turn = first; turn - (n_lanes - 1) < query->n_paired; turn++) {
        const int32_t rank = turn - lane;
        if (lane == 0) {
            const bool has_sums = first > 0 && rank < end;
            passing.g = has_sums ? g[rank] : 0;
            passing.h = has_sums ? h[rank] : 0;
        }
        if (rank == own_rank) {
            own.g = passing.g;
            own.h = passing.h;
        }
        if (rank > own_rank && rank < end) {
            const qw_ranked lower = qw_ranked_at(args, query->start, rank);
            const qw_pull pull =
                qw_pair_pull(args, query, upper, lower, qw_pair_power(args, upper, lower));
            own.size += pull.size;
            own.g += pull.g;
            own.h += pull.h;
            passing.g -= pull.g;
            passing.h += pull.h;
            if (lane == n_lanes - 1) {
                g[rank] = passing.g;
                h[rank] = passing.h;
            }
        }
        passing.g = qw_shuffle_up(passing.g, 1);
        passing.h = qw_shuffle_up(passing.h, 1);
    }
    if (has_row) {
        g[own_rank] = own.g;
        h[own_rank] = own.h;
    }
    qw_sync_warp();
    return own.size;
}

QW_INLINE void qw_lambdarank_warp(const qw_lambda_args *args, int64_t number) {
    const qw_lambda_query query = qw_lambda_query_of(args, number);
    for (int32_t i = qw_lane(); i < query.count; i += QW_WARP)
        qw_lambda_begin(args, query.start + i);
    qw_sync_warp();
    double total = 0;
    for (int32_t first = 0; first < query.n_top; first += QW_WARP) {
        const int32_t n_lanes = QW_MIN(query.n_top - first, QW_WARP);
        const double own = qw_lambda_sweep(args, &query, first, n_lanes);
        for (int32_t lane = 0; lane < n_lanes; lane++) total += qw_shuffle(own, lane);
    }
    const double factor = qw_lambda_factor(args, total);
    for (int32_t i = qw_lane(); i < query.count; i += QW_WARP)
        qw_lambda_finish(args, query.start + i, factor);
}

#endif
