#include "backend/cuda/state.h"
#include "math/portable.h"

enum { GRID_ROUNDS = 4, FIRST_TO_TAKE_TURNS = 90 };

static qw_status prepare(qw_cuda *cuda, qw_kernel kernel, qw_kernel_slot *slot, qw_error *err) {
    qw_module module;
    qw_cu_function *function = NULL;
    int static_bytes = 0;
    int card_bytes = 0;
    int device = 0;
    QW_CHECK(qw_modules_find(&cuda->card->modules, kernel.family, cuda->verbosity, &module, err));
    QW_CHECK(QW_CU(err, function_get, &function, module.handle, kernel.name));
    QW_CHECK(QW_CU(err, function_attribute, &static_bytes, QW_CU_FUNCTION_STATIC_SHARED, function));

    /* The function is shared with back ends under other limits, so it is allowed all there is. */
    QW_CHECK(QW_CU(err, device_get, &device, cuda->base.gpu));
    QW_CHECK(QW_CU(err, device_attribute, &card_bytes, QW_CU_DEVICE_SHARED_PER_BLOCK, device));
    if (card_bytes > 48 << 10)
        QW_CHECK(QW_CU(err, function_set, function, QW_CU_FUNCTION_MAX_DYNAMIC_SHARED,
                       card_bytes - static_bytes));
    *slot = (qw_kernel_slot){kernel.name, function,
                             (size_t)(cuda->limits.shared_bytes_per_block - static_bytes),
                             module.image->architecture >= FIRST_TO_TAKE_TURNS && qw_cu.launch_as};
    return QW_OK;
}

static qw_status find(qw_cuda *cuda, qw_kernel kernel, qw_grid grid, const qw_kernel_slot **out,
                      qw_error *err) {
    const size_t home = (size_t)((uintptr_t)kernel.name * 0x9E3779B97F4A7C15ULL >> 40);
    qw_kernel_slot *slot = NULL;
    for (size_t i = 0; i < QW_KERNEL_SLOTS; i++) {
        slot = &cuda->kernels[(home + i) % QW_KERNEL_SLOTS];
        if (!slot->name || slot->name == kernel.name) break;
    }
    if (slot->name != kernel.name) QW_CHECK(prepare(cuda, kernel, slot, err));
    if (grid.shared_bytes > slot->most_shared_bytes)
        return QW_FAIL(err, QW_ERROR_DEVICE,
                       "%zu bytes of shared memory are needed, and the card has %zu",
                       grid.shared_bytes, slot->most_shared_bytes);
    *out = slot;
    return QW_OK;
}

static qw_status finish(qw_backend *backend, qw_kernel kernel, qw_status status, qw_error *err) {
    if (status != QW_OK) qw_error_prefix(err, "Kernel %s", kernel.name);
    return qw_cuda_left(backend, status);
}

static qw_status queue_launch(qw_cu_stream *stream, const qw_kernel_slot *slot, qw_grid grid,
                              void **extra, qw_error *err) {
    static const qw_cu_launch_attribute early = {.kind = QW_CU_LAUNCH_STARTS_EARLY, .value = 1};
    const qw_cu_launch as = {
        .grid = {(unsigned)grid.n_blocks, (unsigned)QW_MAX(grid.n_blocks_y, 1), 1},
        .block = {(unsigned)grid.n_threads, 1, 1},
        .shared_bytes = (unsigned)grid.shared_bytes,
        .stream = stream,
        .attributes = &early,
        .n_attributes = 1,
    };
    if (grid.is_cooperative) /* whose list of arguments is the one buffer */
        return QW_CU(err, launch_together, slot->function, as.grid[0], 1, 1, as.block[0], 1, 1,
                     as.shared_bytes, stream, &extra[1]);
    if (slot->starts_early && !grid.waits_first)
        return QW_CU(err, launch_as, &as, slot->function, NULL, extra);
    return QW_CU(err, launch, slot->function, as.grid[0], as.grid[1], 1, as.block[0], 1, 1,
                 as.shared_bytes, stream, NULL, extra);
}

qw_status qw_cuda_launch(qw_backend *backend, qw_kernel kernel, qw_grid grid, const void *args,
                         size_t size_bytes, qw_error *err) {
    qw_status status = QW_OK;
    qw_cuda *cuda = qw_cuda_of(backend);
    const qw_kernel_slot *slot = NULL;
    if (grid.n_blocks == 0) return QW_OK;
    if (grid.n_blocks < 0 || grid.n_blocks > INT32_MAX)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Kernel %s cannot run %lld blocks", kernel.name,
                       (long long)grid.n_blocks);
    QW_CHECK(qw_cuda_enter(backend, err));
    QW_TRY(find(cuda, kernel, grid, &slot, err));

    /* Passed this way, the argument's size is checked against the kernel's. */
    void *extra[] = {QW_CU_LAUNCH_BUFFER, (void *)args, QW_CU_LAUNCH_BUFFER_SIZE, &size_bytes,
                     NULL};
    qw_profile_begin(cuda->profile, kernel.name);
    status = queue_launch(cuda->queue->stream, slot, grid, extra, err);
    qw_profile_end(cuda->profile);
done:
    return finish(backend, kernel, status, err);
}

qw_grid qw_cuda_grid(const qw_backend *backend, int64_t n_items, int32_t n_threads) {
    const qw_cuda_limits *limits = qw_cuda_limits_of(backend);
    const int64_t n_resident = (int64_t)limits->n_sms * (limits->threads_per_sm / n_threads);
    return (qw_grid){.n_blocks = QW_MIN(qw_divide_up(n_items, n_threads), GRID_ROUNDS * n_resident),
                     .n_threads = n_threads};
}

qw_status qw_cuda_resident_blocks(qw_backend *backend, qw_kernel kernel, qw_grid grid, int64_t *out,
                                  qw_error *err) {
    qw_status status = QW_OK;
    qw_cuda *cuda = qw_cuda_of(backend);
    const qw_kernel_slot *slot = NULL;
    int per_sm = 0;
    QW_CHECK(qw_cuda_enter(backend, err));
    QW_TRY(find(cuda, kernel, grid, &slot, err));
    QW_TRY(QW_CU(err, occupancy, &per_sm, slot->function, grid.n_threads, grid.shared_bytes));
    *out = (int64_t)QW_MAX(per_sm, 1) * cuda->limits.n_sms;
done:
    return finish(backend, kernel, status, err);
}
