/* GPU memory for clients, whose results must come back where their input was. */
#include <string.h>

#include "backend/cuda/card.h"

qw_status qw_gpu_allocate(int32_t gpu, size_t size_bytes, void **out, qw_error *err) {
    qw_card *card = NULL;
    bool pushed = false;
    *out = NULL;
    QW_CHECK(qw_card_open(gpu, &card, err));
    QW_CHECK(qw_card_enter(card, &pushed, err));
    const qw_status status = qw_blocks_take(&card->device_blocks, NULL, size_bytes, out, err);
    qw_card_leave(pushed);
    return status;
}

void qw_gpu_free(int32_t gpu, void *memory) {
    qw_card *card = NULL;
    bool pushed = false;
    /* If the address has been given out again since a reset, the later of the two calls frees it.
     */
    if (!memory || qw_card_forget_lost_block(gpu, memory)) return;
    if (qw_card_open(gpu, &card, NULL) != QW_OK) return;
    if (qw_card_enter(card, &pushed, NULL) != QW_OK) return;
    /* The user's kernels may still read it, on streams that we do not know. */
    (void)qw_cu.context_wait();
    qw_blocks_give(&card->device_blocks, NULL, memory);
    qw_card_leave(pushed);
}

qw_status qw_gpu_wait(int32_t gpu, qw_error *err) {
    qw_card *card = NULL;
    bool pushed = false;
    QW_CHECK(qw_card_open(gpu, &card, err));
    QW_CHECK(qw_card_enter(card, &pushed, err));
    const qw_cu_result result = qw_cu.context_wait();
    qw_card_leave(pushed);
    return qw_driver_check(result, "context_wait", err);
}

qw_status qw_gpu_locate(const void *memory, int32_t *gpu, qw_error *err) {
    QW_CHECK(qw_driver_start(err));
    const qw_cu_result result = qw_cu.pointer_attribute(gpu, QW_CU_POINTER_DEVICE, memory);
    if (result == QW_CU_INVALID_VALUE)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "The address %p is not in GPU memory", memory);
    return qw_driver_check(result, "pointer_attribute", err);
}

/* Waits for what the user has queued on a place's stream, with a back end on that place's card. */
static qw_status arrive(const qw_place *place, qw_backend **backend, qw_error *err) {
    qw_backend_free(*backend);
    QW_CHECK(qw_cuda_backend_create(place->gpu, 0, 0, backend, err));
    QW_CHECK((*backend)->memory->follow(*backend, place->stream, err));
    return (*backend)->memory->wait(*backend, err);
}

qw_status qw_gpu_copy(void *to, const qw_place *to_place, const void *from,
                      const qw_place *from_place, size_t size_bytes, qw_error *err) {
    qw_status status = QW_OK;
    qw_backend *backend = NULL;
    const bool to_gpu = to_place && to_place->on_gpu;
    const bool from_gpu = from_place && from_place->on_gpu;
    if (size_bytes == 0) return QW_OK;
    if (!to || !from) return QW_FAIL(err, QW_ERROR_ARGUMENT, "A copy was given a NULL address");
    if (from_gpu) QW_TRY(arrive(from_place, &backend, err));
    if (to_gpu) QW_TRY(arrive(to_place, &backend, err));
    if (!backend) {
        memmove(to, from, size_bytes);
        return QW_OK;
    }
    const qw_memory_ops *ops = backend->memory;
    if (to_gpu)
        QW_TRY((from_gpu ? ops->copy : ops->upload)(backend, to, from, size_bytes, err));
    else
        QW_TRY(ops->download(backend, to, from, size_bytes, err));
    status = ops->wait(backend, err);
done:
    qw_backend_free(backend);
    return status;
}
