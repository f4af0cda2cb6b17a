/* SHAP values, their interactions and interventional values, by the traversals of math/shap.h. */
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

/* What a thread works on. Threads past the last row have no frames. */
typedef struct thread_task {
    qw_shap_row row;
    int64_t first; /* the block's first thread, among all */
    int32_t part;
    int32_t k;
} thread_task;

QW_INLINE thread_task find_task(const qw_explain_args *args, int32_t frame_length) {
    const int64_t block = blockIdx.x;
    const int64_t index = block % args->n_row_blocks * QW_EXPLAIN_THREADS + threadIdx.x;
    const int64_t first = block * QW_EXPLAIN_THREADS;
    thread_task task = {{{NULL, QW_KEY_TILE}, NULL, NULL, NULL, QW_EXPLAIN_THREADS},
                        first,
                        (int32_t)(block / args->n_row_blocks % args->n_parts),
                        (int32_t)(block / args->n_row_blocks / args->n_parts)};
    if (index >= args->common.rows.n_rows) return task;
    task.row.keys.first = args->common.keys + qw_first_key(index, args->common.forest.n_slots);
    task.row.frames = args->frames + first * args->paths.n_levels * frame_length + threadIdx.x;
    task.row.standings = args->standings + first * args->paths.n_levels + threadIdx.x;
    task.row.values = args->values + first * args->n_values + threadIdx.x;
    return task;
}

QW_SPECIALISED void follow_path(const qw_explain_args *args, qw_shap_path path,
                                const qw_shap_row *row, bool pairs) {
    QW_SHARED_ARRAY(qw_stop, stops, STAGED_STOPS);
    QW_SHARED_ARRAY(qw_factors, factors, STAGED_STOPS);
    const uint32_t *sets = args->common.forest.sets;
    for (int32_t first = path.first_point; first < path.first_point + path.n_points;
         first += QW_SHAP_POINTS) {
        const qw_point point = args->paths.points[first + (int32_t)threadIdx.x % QW_SHAP_POINTS];
        double sums[QW_SHAP_POINTS] = {0, 0, 0, 0};
        const qw_partner *partners = pairs ? args->paths.partners + path.first_partner : NULL;
        for (int32_t done = 0; done < path.n_stops; done += STAGED_STOPS) {
            const int32_t count = QW_MIN(path.n_stops - done, STAGED_STOPS);
            stage_stops(args->paths.stops + path.first_stop + done, count, point, stops, factors);
            for (int32_t i = 0; i < count && row->frames; i++) {
                if (!pairs) {
                    qw_shap_visit(&stops[i], &factors[i], sets, row, sums, stops[i].kind);
                    continue;
                }
                qw_pair_visit(&stops[i], &factors[i], sets, row, partners, stops[i].kind);
                partners += qw_stop_partners(&stops[i]);
            }
        }
    }
}

QW_SPECIALISED void follow_paths(const qw_explain_args *args, bool pairs) {
    const qw_forest *forest = &args->common.forest;
    const thread_task task =
        find_task(args, pairs ? (int32_t)QW_PAIR_FRAME : (int32_t)QW_SHAP_FRAME);
    if (task.row.frames) qw_shap_prepare(&task.row);
    for (int64_t round = task.part; round < forest->n_rounds; round += args->n_parts)
        follow_path(args, args->paths.paths[round * forest->n_classes + task.k], &task.row, pairs);
}

/* Sums each row's SHAP values over some of the trees.
 * Mapping: thread = row; all threads make the same stops, so none diverges.
 * Traffic: per stop and row, about 80 B of working memory, coalesced and mostly in the caches.
 * Shared:  32 stops with their factors, 10 KB.
 * Needs:   the keys stored, and the values zeroed. */
QW_KERNEL(qw_explain_paths, qw_explain_args, QW_EXPLAIN_THREADS, 8) {
    follow_paths(&args, false);
}

/* The same with interactions, which add 48 B for each node and partner. */
QW_KERNEL(qw_explain_pairs, qw_explain_args, QW_EXPLAIN_THREADS, 6) {
    follow_paths(&args, true);
}

/* The row's frames are its credits, and `masks` those of its level 0. */
QW_SPECIALISED void intervene(const qw_explain_args *args, qw_shap_path path,
                              const qw_shap_row *row, uint64_t *masks, int32_t n_words) {
    const int64_t stride = QW_EXPLAIN_THREADS;
    for (int64_t index = path.first_stop; index < path.first_stop + path.n_stops; index++) {
        const qw_stop *stop = &args->paths.stops[index];
        uint64_t *mask = masks + stop->level * stride * n_words;
        for (int32_t word = 0; word < n_words && stop->kind != QW_STOP_LEAVE; word++) {
            const uint64_t above = mask[(word - n_words) * stride];
            mask[word * stride] =
                word == stop->position / QW_MASK_BITS
                    ? qw_mask_below(stop, above, args->common.forest.sets, row->keys, QW_WALK_ANY)
                    : above;
        }
        const qw_leaf_row at_leaf = {mask, row->frames, stride};
        if (stop->kind == QW_STOP_LEAF)
            qw_credit_leaf(&args->paths, &args->patterns, index, &at_leaf, n_words);
        if (!qw_stop_ends_column(stop)) continue;
        row->values[stop->input * stride] += row->frames[stop->position * stride];
        row->frames[stop->position * stride] = 0;
    }
}

/* Sums each row's interventional values over some of the trees.
 * Mapping: thread = row; threads diverge only over the patterns that add to them.
 * Traffic: a leaf's patterns, 16 B each, which all threads read at once.
 * Needs:   the keys stored, and the values, frames and masks zeroed. */
QW_KERNEL(qw_explain_patterns, qw_explain_args, QW_EXPLAIN_THREADS, 8) {
    const int32_t n_classes = args.common.forest.n_classes;
    const int32_t n_words = args.paths.n_mask_words;
    const thread_task task = find_task(&args, 1);
    if (!task.row.frames) return;
    uint64_t *masks = args.masks + task.first * args.paths.n_levels * n_words + threadIdx.x;
    for (int64_t tree =
             qw_first_tree_of(&args.patterns, task.k, n_classes) + (int64_t)task.part * n_classes;
         tree < args.patterns.end_tree; tree += (int64_t)args.n_parts * n_classes) {
        if (n_words == 1)
            intervene(&args, args.paths.paths[tree], &task.row, masks, 1);
        else
            intervene(&args, args.paths.paths[tree], &task.row, masks, n_words);
    }
}

QW_INLINE qw_pair_matrix matrix_of(const qw_explain_args *args, int64_t row, int32_t k) {
    const int64_t width = args->common.width / args->common.forest.n_classes;
    const qw_pair_matrix matrix = {args->common.out + row * args->common.width + k * width,
                                   args->common.n_model_columns + 1, args->columns, args->n_inputs};
    return matrix;
}

/* Adds up the parts, in order, and writes the rows' values.
 * Mapping: thread = value, by class, value and row; one more is the expected value.
 * Needs:   the output zeroed, unless it is added to. */
QW_KERNEL(qw_explain_collect, qw_explain_args, QW_MAX_WALK_THREADS, 1) {
    const int64_t n_rows = args.common.rows.n_rows;
    const int32_t n_classes = args.common.forest.n_classes;
    QW_FOR_EACH(item, n_rows * (args.n_values + 1) * n_classes) {
        const int64_t row = item % n_rows;
        const int32_t value = (int32_t)(item / n_rows % (args.n_values + 1));
        const int32_t k = (int32_t)(item / n_rows / (args.n_values + 1));
        const qw_pair_matrix out = matrix_of(&args, row, k);
        if (value == args.n_values) {
            out.cells[args.common.width / n_classes - 1] +=
                args.paths.expected[k] + (args.adds ? 0 : qw_row_offset(&args.common, row, k));
            continue;
        }
        double sum = 0;
        for (int64_t part = 0; part < args.n_parts; part++) {
            const int64_t block =
                ((int64_t)k * args.n_parts + part) * args.n_row_blocks + row / QW_EXPLAIN_THREADS;
            const int64_t line = block * args.n_values + value;
            sum += args.values[line * QW_EXPLAIN_THREADS + row % QW_EXPLAIN_THREADS];
        }
        if (args.has_pairs)
            qw_pair_write(&out, args.paths.pairs, value, sum);
        else
            out.cells[args.columns ? args.columns[value] : value] += sum;
    }
}

/* Finishes the diagonals of interactions. Mapping: thread = input, by row and class. */
QW_KERNEL(qw_explain_diagonals, qw_explain_args, QW_MAX_WALK_THREADS, 1) {
    const int32_t n_classes = args.common.forest.n_classes;
    QW_FOR_EACH(item, args.common.rows.n_rows * n_classes * args.n_inputs) {
        const int64_t line = item / args.n_inputs;
        const qw_pair_matrix out = matrix_of(&args, line / n_classes, (int32_t)(line % n_classes));
        qw_pair_finish(&out, (int32_t)(item % args.n_inputs));
    }
}

/* Gives the stored keys as the result, row after row. Mapping: thread = key. */
QW_KERNEL(qw_explain_keys, qw_predict_args, QW_MAX_WALK_THREADS, 1) {
    const int32_t n_slots = args.forest.n_slots;
    QW_FOR_EACH(item, args.rows.n_rows * n_slots) {
        ((uint64_t *)args.out)[item] =
            args.keys[qw_first_key(item / n_slots, n_slots) + item % n_slots * QW_KEY_TILE];
    }
}
