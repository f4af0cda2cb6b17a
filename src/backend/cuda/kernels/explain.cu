/* SHAP values, by the traversals of math/shap.h. */
#include "backend/cuda/kernels/device.cuh"
#include "backend/cuda/kernels/predict.h"

enum { STAGED_STOPS = QW_EXPLAIN_THREADS / QW_SHAP_POINTS };

/* The block's threads share out the factors of the next stops, a point each. */
QW_INLINE void stage_stops(const qw_stop *from, int32_t count, qw_point point, qw_stop *stops,
                           qw_factors *factors) {
    const int32_t index = (int32_t)threadIdx.x / QW_SHAP_POINTS;
    const int32_t q = (int32_t)threadIdx.x % QW_SHAP_POINTS;
    qw_sync_block();
    if (index < count) {
        const qw_stop stop = from[index];
        qw_shap_factors(&stop, point, q, &factors[index]);
        if (q == 0) stops[index] = stop;
    }
    qw_sync_block();
}

QW_INLINE void follow_path(const qw_explain_args *args, qw_shap_path path, const qw_shap_row *row) {
    QW_SHARED_ARRAY(qw_stop, stops, STAGED_STOPS);
    QW_SHARED_ARRAY(qw_factors, factors, STAGED_STOPS);
    for (int32_t first = path.first_point; first < path.first_point + path.n_points;
         first += QW_SHAP_POINTS) {
        const qw_point point = args->paths.points[first + (int32_t)threadIdx.x % QW_SHAP_POINTS];
        double sums[QW_SHAP_POINTS] = {0, 0, 0, 0};
        for (int32_t done = 0; done < path.n_stops; done += STAGED_STOPS) {
            const int32_t count = QW_MIN(path.n_stops - done, STAGED_STOPS);
            stage_stops(args->paths.stops + path.first_stop + done, count, point, stops, factors);
            for (int32_t i = 0; i < count && row->frames; i++)
                qw_shap_visit(&stops[i], &factors[i], args->common.forest.sets, row, sums,
                              stops[i].kind);
        }
    }
}

/* Sums each row's SHAP values over some of the trees.
 * Mapping: thread = row; all threads make the same stops, so none diverges.
 * Traffic: per stop and row, about 80 B of working memory, coalesced and mostly in the caches.
 * Shared:  32 stops with their factors, 8 KB.
 * Needs:   the keys stored, and the values zeroed. */
QW_KERNEL(qw_explain_paths, qw_explain_args, QW_EXPLAIN_THREADS, 8) {
    const qw_forest *forest = &args.common.forest;
    const int64_t block = blockIdx.x;
    const int64_t index = block % args.n_row_blocks * QW_EXPLAIN_THREADS + threadIdx.x;
    const int32_t part = (int32_t)(block / args.n_row_blocks % args.n_parts);
    const int32_t k = (int32_t)(block / args.n_row_blocks / args.n_parts);
    const int64_t first = block * QW_EXPLAIN_THREADS;
    qw_shap_row row = {{NULL, QW_KEY_TILE}, NULL, NULL, NULL, QW_EXPLAIN_THREADS};
    if (index < args.common.rows.n_rows) {
        row.keys.first = args.common.keys + qw_first_key(index, forest->n_slots);
        row.frames = args.frames + first * args.paths.n_levels * QW_SHAP_FRAME + threadIdx.x;
        row.standings = args.standings + first * args.paths.n_levels + threadIdx.x;
        row.values = args.values + first * args.n_inputs + threadIdx.x;
        qw_shap_prepare(&row);
    }
    for (int64_t round = part; round < forest->n_rounds; round += args.n_parts)
        follow_path(&args, args.paths.paths[round * forest->n_classes + k], &row);
}

/* Adds up the parts, in order, and writes the rows' contributions.
 * Mapping: thread = value, by class, column and row; one more column is the expected value.
 * Needs:   the output zeroed. */
QW_KERNEL(qw_explain_collect, qw_explain_args, QW_MAX_WALK_THREADS, 1) {
    const int64_t n_rows = args.common.rows.n_rows;
    const int32_t n_classes = args.common.forest.n_classes;
    const int64_t width = args.common.width / n_classes;
    QW_FOR_EACH(item, n_rows * (args.n_inputs + 1) * n_classes) {
        const int64_t row = item % n_rows;
        const int32_t input = (int32_t)(item / n_rows % (args.n_inputs + 1));
        const int32_t k = (int32_t)(item / n_rows / (args.n_inputs + 1));
        double *out = args.common.out + row * args.common.width + k * width;
        if (input == args.n_inputs) {
            out[width - 1] = args.paths.expected[k] + qw_row_offset(&args.common, row, k);
            continue;
        }
        double sum = 0;
        for (int64_t part = 0; part < args.n_parts; part++) {
            const int64_t block =
                ((int64_t)k * args.n_parts + part) * args.n_row_blocks + row / QW_EXPLAIN_THREADS;
            const int64_t line = block * args.n_inputs + input;
            sum += args.values[line * QW_EXPLAIN_THREADS + row % QW_EXPLAIN_THREADS];
        }
        out[args.columns ? args.columns[input] : input] = sum;
    }
}
