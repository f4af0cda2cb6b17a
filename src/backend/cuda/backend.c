#include "backend/cuda/backend.h"

#include <string.h>

#include "backend/cuda/peer.h"
#include "backend/cuda/state.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/switches.h"

qw_status qw_cuda_enter(qw_backend *backend, qw_error *err) {
    qw_cuda *cuda = qw_cuda_of(backend);
    if (cuda->is_abandoned)
        return QW_FAIL(err, QW_ERROR_DEVICE, "The stream of GPU %d has stalled", backend->gpu);
    if (cuda->depth == 0) {
        QW_CHECK(qw_backend_check(backend, err));
        QW_CHECK(qw_card_enter(cuda->card, &cuda->pushed, err));
    }
    cuda->depth++;
    return QW_OK;
}

void qw_cuda_leave(qw_backend *backend) {
    qw_cuda *cuda = qw_cuda_of(backend);
    if (--cuda->depth == 0) qw_card_leave(cuda->pushed);
}

const qw_cuda_limits *qw_cuda_limits_of(const qw_backend *backend) {
    return &((const qw_cuda *)backend)->limits;
}

void *qw_cuda_stream(const qw_backend *backend) {
    return ((const qw_cuda *)backend)->queue->stream;
}

void *qw_cuda_context(const qw_backend *backend) {
    return ((const qw_cuda *)backend)->card->context;
}

/* ---- Memory --------------------------------------------------------------------------------- */

static qw_status take(qw_backend *backend, qw_blocks *blocks, size_t size_bytes, void **out,
                      qw_error *err) {
    *out = NULL;
    QW_CHECK(qw_cuda_enter(backend, err));
    const qw_cuda_queue *queue = qw_cuda_of(backend)->queue;
    return qw_cuda_left(backend, qw_blocks_take(blocks, queue, size_bytes, out, err));
}

static void give(qw_backend *backend, qw_blocks *blocks, void *memory) {
    if (!memory || qw_cuda_enter(backend, NULL) != QW_OK) return;
    qw_blocks_give(blocks, qw_cuda_of(backend)->queue, memory);
    qw_cuda_leave(backend);
}

static qw_status alloc(qw_backend *backend, size_t size_bytes, void **out, qw_error *err) {
    return take(backend, &qw_cuda_of(backend)->card->device_blocks, size_bytes, out, err);
}

static void release(qw_backend *backend, void *memory) {
    give(backend, &qw_cuda_of(backend)->card->device_blocks, memory);
}

qw_status qw_cuda_pinned_alloc(qw_backend *backend, void *out, size_t count, size_t size_bytes,
                               qw_error *err) {
    void *memory = NULL;
    qw_status status = qw_size_mul(count, size_bytes, &size_bytes, err);
    if (status == QW_OK)
        status = take(backend, &qw_cuda_of(backend)->card->pinned_blocks, size_bytes, &memory, err);
    memcpy(out, &memory, sizeof memory);
    return status;
}

void qw_cuda_pinned_free(qw_backend *backend, void *memory) {
    give(backend, &qw_cuda_of(backend)->card->pinned_blocks, memory);
}

/* Where the card shares the host's memory, the driver counts cached files as used. */
static size_t free_bytes(qw_backend *backend) {
    size_t unused_bytes = 0;
    size_t total_bytes = 0;
    if (qw_cuda_enter(backend, NULL) != QW_OK) return 0;
    if (qw_cuda_of(backend)->limits.is_integrated)
        unused_bytes = qw_host_free_bytes();
    else if (qw_cu.memory_info(&unused_bytes, &total_bytes) != QW_CU_OK)
        unused_bytes = 0;
    qw_cuda_leave(backend);
    return unused_bytes + qw_blocks_cached_bytes(&qw_cuda_of(backend)->card->device_blocks);
}

static qw_status copy(qw_backend *backend, void *to, const void *from, size_t size_bytes,
                      qw_error *err) {
    int32_t from_gpu = backend->gpu;
    if (size_bytes == 0) return QW_OK;
    QW_CHECK(qw_cuda_enter(backend, err));
    QW_CHECK(qw_cuda_left(backend, qw_gpu_locate(from, &from_gpu, err)));
    return from_gpu == backend->gpu
               ? qw_cuda_queue_copy(backend, to, from, size_bytes, err)
               : qw_cuda_copy_from(backend, to, from_gpu, from, size_bytes, err);
}

static qw_status fill(qw_backend *backend, void *to, uint8_t byte, size_t size_bytes,
                      qw_error *err) {
    qw_cuda *cuda = qw_cuda_of(backend);
    if (size_bytes == 0) return QW_OK;
    QW_CHECK(qw_cuda_enter(backend, err));
    qw_profile_begin(cuda->profile, "(fill)");
    const qw_status status = QW_CU(err, fill, to, byte, size_bytes, cuda->queue->stream);
    qw_profile_end(cuda->profile);
    return qw_cuda_left(backend, status);
}

/* ---- Order ---------------------------------------------------------------------------------- */

qw_status qw_cuda_drain(qw_cuda *cuda, qw_error *err) {
    const double start_s = cuda->profile ? qw_seconds() : 0;
    QW_CHECK(QW_CU(err, stream_wait, cuda->queue->stream));
    cuda->queue->n_waits++;
    if (cuda->profile) qw_profile_waited(cuda->profile, qw_seconds() - start_s);
    return QW_OK;
}

qw_status qw_cuda_order(qw_cuda *cuda, qw_cu_stream *stream, qw_cu_stream *leader, qw_error *err) {
    QW_CHECK(QW_CU(err, event_record, cuda->queue->handover, leader));
    return QW_CU(err, stream_follow, stream, cuda->queue->handover, 0);
}

static qw_status wait_for_stream(qw_backend *backend, qw_error *err) {
    QW_CHECK(qw_cuda_enter(backend, err));
    return qw_cuda_left(backend, qw_cuda_drain(qw_cuda_of(backend), err));
}

qw_status qw_cuda_mark(qw_backend *backend, qw_error *err) {
    const qw_cuda_queue *queue = qw_cuda_of(backend)->queue;
    QW_CHECK(qw_cuda_enter(backend, err));
    return qw_cuda_left(backend, QW_CU(err, event_record, queue->mark, queue->stream));
}

qw_status qw_cuda_await_mark(qw_backend *backend, qw_error *err) {
    const qw_cuda *cuda = qw_cuda_of(backend);
    const double start_s = cuda->profile ? qw_seconds() : 0;
    QW_CHECK(qw_cuda_enter(backend, err));
    QW_CHECK(qw_cuda_left(backend, QW_CU(err, event_wait, cuda->queue->mark)));
    if (cuda->profile) qw_profile_waited(cuda->profile, qw_seconds() - start_s);
    return QW_OK;
}

qw_status qw_cuda_poll(qw_backend *backend, bool *is_idle, qw_error *err) {
    qw_cuda_queue *queue = qw_cuda_of(backend)->queue;
    *is_idle = false;
    QW_CHECK(qw_cuda_enter(backend, err));
    const qw_cu_result result = qw_cu.stream_query(queue->stream);
    qw_cuda_leave(backend);
    *is_idle = result == QW_CU_OK;
    queue->n_waits += *is_idle;
    return result == QW_CU_NOT_READY ? QW_OK : qw_driver_check(result, "stream_query", err);
}

static qw_status follow(qw_backend *backend, void *stream, qw_error *err) {
    qw_cuda *cuda = qw_cuda_of(backend);
    QW_CHECK(qw_cuda_enter(backend, err));
    return qw_cuda_left(backend, qw_cuda_order(cuda, cuda->queue->stream, stream, err));
}

/* ---- Life ----------------------------------------------------------------------------------- */

static bool is_lost(const qw_backend *backend) {
    return qw_card_is_lost(((const qw_cuda *)backend)->card);
}

static void destroy(qw_backend *backend) {
    qw_cuda *cuda = qw_cuda_of(backend);
    if (cuda->queue && qw_cuda_enter(backend, NULL) == QW_OK) {
        (void)qw_cuda_drain(cuda, NULL);
        qw_profile_finish(cuda->profile, backend->name);
        qw_cuda_leave(backend);
        qw_card_give_queue(cuda->card, cuda->queue);
    }
    qw_free(cuda->profile);
    qw_pool_free(backend->pool);
    qw_free(cuda);
}

static const qw_memory_ops memory_ops = {
    .alloc = alloc,
    .release = release,
    .free_bytes = free_bytes,
    .upload = qw_cuda_upload,
    .download = qw_cuda_download,
    .copy = copy,
    .fill = fill,
    .wait = wait_for_stream,
    .follow = follow,
    .is_lost = is_lost,
    .destroy = destroy,
};

qw_status qw_cuda_backend_create(int32_t gpu, int32_t num_threads, int32_t verbosity,
                                 qw_backend **out, qw_error *err) {
    qw_status status = QW_OK;
    qw_cuda *cuda = NULL;
    qw_gpu_info info;
    *out = NULL;
    QW_CHECK(qw_gpu_describe(gpu, &info, err));
    QW_CHECK(QW_CALLOC(&cuda, 1, err));
    qw_backend *backend = &cuda->base;
    backend->memory = &memory_ops;
    backend->gpu = gpu;
    memcpy(backend->name, info.name, sizeof backend->name);
    cuda->verbosity = verbosity;
    QW_TRY(qw_pool_create(num_threads, &backend->pool, err));
    QW_TRY(qw_card_limits(gpu, &cuda->limits, err));
    QW_TRY(qw_card_open(gpu, &cuda->card, err));
    QW_TRY(qw_cuda_enter(backend, err));
    QW_TRY(qw_cuda_left(backend, qw_card_take_queue(cuda->card, &cuda->queue, err)));
    if (qw_switch("QUICKWOOD_PROFILE", 0))
        QW_TRY(qw_profile_create(cuda->queue->stream, &cuda->profile, err));
    *out = backend;
    return QW_OK;
done:
    destroy(backend);
    return status;
}
