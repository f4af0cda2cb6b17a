/* Launches steps, sorts and prefix sums. */
#include "backend/cuda/steps.h"

#include "backend/cuda/backend.h"
#include "backend/steps.h"

enum { WARP = 32 };

static const int32_t block_threads[] = {
    [QW_STEP_MAP] = QW_MAP_THREADS,     [QW_STEP_HEAVY] = QW_HEAVY_THREADS,
    [QW_STEP_WARP] = QW_WARP_THREADS,   [QW_STEP_SUM] = QW_SUM_THREADS,
    [QW_STEP_TOTAL] = QW_TOTAL_THREADS, [QW_STEP_MAX] = QW_MAX_THREADS,
    [QW_STEP_TALLY] = QW_TALLY_THREADS, [QW_STEP_BLOCK] = QW_BLOCK_THREADS};

static qw_status launch(qw_backend *backend, qw_step_call call, qw_step_extent extent,
                        int64_t n_counters, qw_error *err) {
    const int64_t n_items = extent.end_item - extent.first_item;
    const qw_step *step = call.step;
    const qw_kernel kernel = {step->family, step->kernel};
    struct {
        qw_step_extent extent;
        char step[QW_MAX_STEP_BYTES];
    } args = {.extent = extent};
    memcpy(args.step, call.args, step->args_bytes);
    if (step->kind == QW_STEP_TALLY)
        args.extent.n_near_counters = (int32_t)QW_MIN(n_counters, QW_NEAR_COUNTERS);

    /* Uneven items get a thread or a warp each, so that the card balances them. A block that ends
     * by adding its results to memory should see as many items as it can. */
    const int32_t n_threads = block_threads[step->kind];
    const int32_t block_items = step->kind == QW_STEP_WARP ? n_threads / WARP : n_threads;
    qw_grid grid = {.n_blocks = QW_MIN(qw_divide_up(n_items, block_items), INT32_MAX),
                    .n_threads = n_threads,
                    .shared_bytes = (size_t)args.extent.n_near_counters * sizeof *extent.counters};
    if (step->kind == QW_STEP_MAP) grid = qw_cuda_grid(backend, n_items, n_threads);
    if (n_counters) {
        int64_t n_resident = 0;
        QW_CHECK(qw_cuda_resident_blocks(backend, kernel, grid, &n_resident, err));
        grid.n_blocks = QW_MIN(grid.n_blocks, n_resident);
    }
    const int64_t alignment = _Alignof(qw_step_extent);
    const size_t size_bytes =
        sizeof args.extent +
        (size_t)(qw_divide_up((int64_t)step->args_bytes, alignment) * alignment);
    return qw_cuda_launch(backend, kernel, grid, &args, size_bytes, err);
}

static int64_t launch_rows(const qw_backend *backend) {
    return QW_MAX(qw_cuda_limits_of(backend)->launch_rows, 0);
}

/* Windows gathers launches into one packet, which its watchdog times as a whole. Asking whether
 * the stream is idle sends the packet off. */
static qw_status run(qw_backend *backend, qw_step_call call, int64_t *counters, int64_t n_counters,
                     qw_error *err) {
    const int64_t most_rows = launch_rows(backend);
    const int64_t n_at_once =
        most_rows ? QW_MAX(most_rows / QW_MAX(call.item_rows, 1), qw_cuda_limits_of(backend)->n_sms)
                  : call.n_items;
    qw_step_extent extent = {0};
    extent.counters = counters;
    for (; extent.first_item < call.n_items; extent.first_item = extent.end_item) {
        bool is_idle = false;
        if (extent.first_item > 0) QW_CHECK(qw_cuda_poll(backend, &is_idle, err));
        extent.end_item = QW_MIN(extent.first_item + n_at_once, call.n_items);
        QW_CHECK(launch(backend, call, extent, n_counters, err));
    }
    return QW_OK;
}

static qw_status sort_pass(qw_backend *backend, const qw_sort_args *args, qw_error *err) {
    const qw_grid by_part = {.n_blocks = (int64_t)args->n_segments * args->n_parts,
                             .n_threads = QW_SORT_THREADS};
    const qw_grid by_digit = {.n_blocks = (int64_t)args->n_segments * WARP,
                              .n_threads = QW_SORT_THREADS};
    QW_CHECK(QW_LAUNCH(backend, QW_KERNEL_OF(sort, qw_sort_count), by_part, args, err));
    QW_CHECK(QW_LAUNCH(backend, QW_KERNEL_OF(sort, qw_sort_place), by_digit, args, err));
    return QW_LAUNCH(backend, QW_KERNEL_OF(sort, qw_sort_scatter), by_part, args, err);
}

static qw_status sort(qw_backend *backend, const qw_sort *given, const qw_sort *spare,
                      qw_error *err) {
    qw_status status = QW_OK;
    int64_t n_resident = 0;
    QW_CHECK(qw_cuda_resident_blocks(backend, QW_KERNEL_OF(sort, qw_sort_scatter),
                                     (qw_grid){.n_threads = QW_SORT_THREADS}, &n_resident, err));
    const int64_t max_parts = qw_divide_up(4 * n_resident, given->n_segments);
    qw_sort_args args = {.n_items = given->n_items, .n_segments = given->n_segments};
    args.part_items = qw_divide_up(given->n_items, max_parts * QW_SORT_TILE) * QW_SORT_TILE;
    args.n_parts = (int32_t)qw_divide_up(given->n_items, args.part_items);
    const int64_t n_totals = (int64_t)given->n_segments * QW_SORT_DIGITS;
    QW_CHECK(QW_DEVICE_ALLOC(backend, &args.totals, n_totals * (1 + args.n_parts), err));
    args.counts = args.totals + n_totals;

    const qw_sort *from = given;
    for (args.shift = given->first_bit; args.shift < given->end_bit; args.shift += 8) {
        const qw_sort *to = from == given ? spare : given;
        args.keys = from->keys;
        args.values = from->values;
        args.sorted_keys = to->keys;
        args.sorted_values = to->values;
        QW_TRY(sort_pass(backend, &args, err));
        from = to;
    }
    if (from == spare) {
        const int64_t count = given->n_items * given->n_segments;
        QW_TRY(QW_DEVICE_COPY(backend, given->keys, spare->keys, count, err));
        if (given->values)
            QW_TRY(QW_DEVICE_COPY(backend, given->values, spare->values, count, err));
    }
done:
    QW_DEVICE_FREE(backend, args.totals);
    return status;
}

static qw_status scan(qw_backend *backend, int64_t *values, int64_t count, qw_error *err) {
    qw_status status = QW_OK;
    const qw_kernel finish = QW_KERNEL_OF(sort, qw_scan_finish);
    qw_grid grid = {.n_threads = QW_SCAN_THREADS};
    int64_t n_resident = 0;
    QW_CHECK(qw_cuda_resident_blocks(backend, finish, grid, &n_resident, err));
    qw_scan_args args = {.count = count,
                         .part_items =
                             qw_divide_up(count, n_resident * QW_SCAN_TILE) * QW_SCAN_TILE};
    args.values = values;
    grid.n_blocks = qw_divide_up(count, args.part_items);
    QW_CHECK(QW_DEVICE_ALLOC(backend, &args.totals, grid.n_blocks, err));
    if (grid.n_blocks > 1)
        QW_TRY(QW_LAUNCH(backend, QW_KERNEL_OF(sort, qw_scan_total), grid, &args, err));
    QW_TRY(QW_LAUNCH(backend, finish, grid, &args, err));
done:
    QW_DEVICE_FREE(backend, args.totals);
    return status;
}

const qw_step_ops qw_cuda_step_ops = {
    .run = run, .sort = sort, .scan = scan, .launch_rows = launch_rows};
