/* Drives the passes of math/percentile.h, and interpolates from what they find. */
#include "objective/percentile.h"

#include "base/memory.h"
#include "cluster/reduce.h"
#include "steps/loss.h"

enum { MIN_DIGIT_BITS = 4, MAX_DIGIT_BITS = 8, ROWS_PER_BUCKET = 6, WARP_BITS = 5 };

qw_status qw_percentile_prepare(qw_percentile *percentile, qw_error *err) {
    const qw_share *share = percentile->share;

    /* Wider digits save passes. The limit is shared memory on a GPU, and on a CPU the time that
     * each thread takes to clear its table. */
    const int64_t thread_rows = share->n_rows / qw_pool_size(share->backend->pool);
    percentile->max_buckets = QW_NEAR_COUNTERS;
    if (share->backend->gpu == QW_CPU) percentile->max_buckets = thread_rows / ROWS_PER_BUCKET;
    QW_CHECK(qw_ranks_least_host(share->ranks, &percentile->max_buckets, err));

    if (!percentile->weights) return QW_OK;
    const qw_percentile_args args = {.weights = percentile->weights};
    uint64_t greatest = 0;
    QW_CHECK(qw_reduce_max(share->backend, share->ranks,
                           QW_STEP(qw_greatest_weight, &args, share->n_rows), &greatest, err));
    percentile->rough_scale = qw_scale_under(qw_bits_double(greatest), 26);
    return QW_OK;
}

static int32_t choose_digit_bits(int64_t n_leaves, int64_t max_buckets) {
    int32_t bits = MAX_DIGIT_BITS;
    while (bits > MIN_DIGIT_BITS && n_leaves << bits > max_buckets) bits--;
    return bits;
}

static qw_status tally(const qw_share *share, qw_step_call call, int64_t *counters,
                       int64_t n_counters, qw_error *err) {
    QW_CHECK(qw_steps_add(share->backend, call, counters, n_counters, err));
    return qw_ranks_sum(share->ranks, counters, (size_t)n_counters, err);
}

static qw_status find_pivots(const qw_share *share, qw_percentile_args args, int64_t n_leaves,
                             qw_error *err) {
    qw_status status = QW_OK;
    qw_backend *backend = share->backend;

    /* A GPU reads fastest when a warp's threads take neighbouring rows, and a CPU when one does. */
    args.lane_bits = backend->gpu == QW_CPU ? 0 : WARP_BITS;
    const int64_t n_bundles = qw_divide_up(args.n_rows, (int64_t)QW_BUNDLE_ROWS << args.lane_bits)
                              << args.lane_bits;

    QW_TRY(QW_DEVICE_ALLOC(backend, &args.matching, n_bundles, err));
    QW_TRY(QW_DEVICE_ALLOC(backend, &args.buckets, n_leaves << args.digit_bits, err));
    QW_TRY(QW_DEVICE_ZERO(backend, args.buckets, n_leaves << args.digit_bits, err));
    if (args.weights) {
        QW_TRY(tally(share, QW_STEP(qw_bound_weights, &args, args.n_rows), args.buckets, n_leaves,
                     err));
        QW_TRY(qw_steps_run(backend, QW_STEP(qw_scale_weights, &args, n_leaves), err));
    }
    qw_step_call fill = QW_STEP(qw_fill_buckets, &args, n_bundles);
    fill.item_rows = QW_BUNDLE_ROWS;
    for (; args.known_bits < 64; args.known_bits += args.digit_bits) {
        args.digit_bits = QW_MIN(args.digit_bits, 64 - args.known_bits);
        QW_TRY(tally(share, fill, args.buckets, n_leaves << args.digit_bits, err));
        QW_TRY(qw_steps_run(backend, QW_STEP(qw_pick_bucket, &args, n_leaves), err));
    }
done:
    QW_DEVICE_FREE(backend, args.matching);
    QW_DEVICE_FREE(backend, args.buckets);
    return status;
}

/* Each rank fills its own row of the table, so a sum gathers them. */
static qw_status find_neighbours(const qw_share *share, qw_percentile_args args, int64_t n_leaves,
                                 qw_error *err) {
    qw_neighbours *table = args.neighbours;
    const size_t count = (size_t)(n_leaves * qw_ranks_size(share->ranks));
    args.neighbours += n_leaves * qw_ranks_self(share->ranks);
    QW_CHECK(qw_steps_run(share->backend, QW_STEP(qw_find_neighbours, &args, args.n_rows), err));
    if (args.weights)
        QW_CHECK(qw_steps_run(share->backend, QW_STEP(qw_report_neighbours, &args, n_leaves), err));
    return qw_ranks_sum(share->ranks, (int64_t *)table, count * sizeof *table / sizeof(int64_t),
                        err);
}

static qw_neighbours merge(qw_neighbours a, qw_neighbours b) {
    qw_neighbours both = a.first_tied > b.first_tied ? a : b;
    both.lower_key = QW_MAX(a.lower_key, b.lower_key);
    both.has_later = a.has_later || b.has_later || (a.first_tied && b.first_tied);
    return both;
}

/* Labels are interpolated in the type that they are read as. */
static double narrow(double value, bool is_float) {
    return is_float ? (float)value : value;
}

static double interpolate_unweighted(const qw_pivot *pivot, const qw_neighbours *near, float level,
                                     bool is_float) {
    const double value = qw_key_value(pivot->key);
    if (!near->lower_key || pivot->below < pivot->target) return value;
    const double depth = qw_percentile_depth(pivot->total, level);
    const double gap = narrow(value - qw_key_value(near->lower_key), is_float);
    return value - gap * (depth - floor(depth));
}

/* Only the first row of its value has a lower one before it, and the last row of all is its own
 * percentile. */
static double interpolate_weighted(const qw_pivot *pivot, const qw_neighbours *near, float level,
                                   bool is_float) {
    const double value = qw_key_value(pivot->key);
    const double lower = qw_key_value(near->lower_key);
    if (!pivot->total) return lower;
    const double weight = qw_bits_double(near->first_weight);
    const bool is_first = pivot->below + (int64_t)(weight * pivot->scale) > pivot->target;
    const bool is_last = !near->has_later && pivot->below + pivot->tied == pivot->total;
    if (!near->lower_key || !is_first || is_last) return value;
    if (weight < 1) return lower;
    const double excess = ((double)pivot->total * level - (double)pivot->below) / pivot->scale;
    return excess / weight * narrow(value - lower, is_float) + lower;
}

static qw_status find(const qw_percentile *percentile, const qw_renewal *renewal, bool is_float,
                      double *values, qw_error *err) {
    qw_status status = QW_OK;
    const qw_share *share = percentile->share;
    const int64_t n_leaves = renewal->n_leaves;
    const int64_t n_ranks = qw_ranks_size(share->ranks);
    qw_percentile_args args = {.labels = percentile->labels,
                               .precise_labels = percentile->precise_labels,
                               .weights = percentile->weights,
                               .is_known = share->is_known,
                               .scores = renewal->scores,
                               .constant_score = renewal->constant_score,
                               .row_leaves = renewal->row_leaves,
                               .global_rows = share->global_rows,
                               .n_rows = share->n_rows,
                               .level = percentile->level,
                               .digit_bits = choose_digit_bits(n_leaves, percentile->max_buckets),
                               .rough_scale = percentile->rough_scale};

    /* One block, for one download: the pivots, then each rank's neighbours. */
    const size_t size_bytes =
        (size_t)n_leaves * (sizeof(qw_pivot) + n_ranks * sizeof(qw_neighbours));
    qw_pivot *pivots = NULL;
    QW_TRY(qw_alloc(&pivots, size_bytes, 1, false, err));
    QW_TRY(qw_backend_alloc(share->backend, &args.pivots, size_bytes, 1, err));
    QW_TRY(share->backend->memory->fill(share->backend, args.pivots, 0, size_bytes, err));
    args.neighbours = (qw_neighbours *)(args.pivots + n_leaves);
    QW_TRY(find_pivots(share, args, n_leaves, err));
    QW_TRY(find_neighbours(share, args, n_leaves, err));
    QW_TRY(share->backend->memory->download(share->backend, pivots, args.pivots, size_bytes, err));

    const qw_neighbours *table = (const qw_neighbours *)(pivots + n_leaves);
    for (int64_t leaf = 0; leaf < n_leaves; leaf++) {
        qw_neighbours near = table[leaf];
        for (int64_t rank = 1; rank < n_ranks; rank++)
            near = merge(near, table[rank * n_leaves + leaf]);
        if (!pivots[leaf].total && !near.lower_key) continue;
        const double value =
            args.weights ? interpolate_weighted(&pivots[leaf], &near, args.level, is_float)
                         : interpolate_unweighted(&pivots[leaf], &near, args.level, is_float);
        values[leaf] = narrow(value, is_float);
    }
done:
    QW_DEVICE_FREE(share->backend, args.pivots);
    qw_free(pivots);
    return status;
}

qw_status qw_percentile_of_labels(const qw_percentile *percentile, double *out, qw_error *err) {
    *out = 0;
    return find(percentile, &(qw_renewal){.n_leaves = 1}, !percentile->precise_labels, out, err);
}

qw_status qw_percentile_of_leaves(const qw_percentile *percentile, const qw_renewal *renewal,
                                  double *values, qw_error *err) {
    return find(percentile, renewal, false, values, err);
}
