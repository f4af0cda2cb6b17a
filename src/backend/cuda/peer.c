#include "backend/cuda/peer.h"

#include "backend/choose.h"
#include "backend/cuda/kernels/peer.h"
#include "backend/cuda/state.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/switches.h"
#include "math/random.h"

#define TEST_LIMIT_S 5.0
#define EAGER_S 0.02 /* a wait gets no sleep for this long */
#define NAP_S 500e-6

enum {
    THREADS_A_BLOCK = 256,
    COPY_LIMIT_S = 60,
    TEST_BYTES = 64 << 10,
    HOST_PIECE_BYTES = 16 << 20,
    LINK_PIECE_BYTES = 1 << 30, /* well within the limit on the slowest link */
};

/* A verdict ends with the context of either card. */
typedef struct link_record {
    const qw_card *cards[2];
    qw_link_verdict verdict;
} link_record;

static qw_mutex links_lock = QW_MUTEX_INIT; /* held over a test, so that there is only one */
static link_record links[QW_MAX_GPUS][QW_MAX_GPUS]; /* the lower number first */

bool qw_cuda_may_use_peers(void) {
    return qw_switch("QUICKWOOD_PEER", 1) != 0;
}

double qw_cuda_copy_limit_s(void) {
    return (double)QW_MIN(qw_time_out_switch(COPY_LIMIT_S), COPY_LIMIT_S);
}

qw_status qw_cuda_queue_copy(qw_backend *backend, void *to, const void *from, size_t size_bytes,
                             qw_error *err) {
    qw_cuda *cuda = qw_cuda_of(backend);
    if (size_bytes == 0) return QW_OK;
    QW_CHECK(qw_cuda_enter(backend, err));
    qw_profile_begin(cuda->profile, "(copy)");
    const qw_status status = QW_CU(err, copy, to, from, size_bytes, cuda->queue->stream);
    qw_profile_end(cuda->profile);
    return qw_cuda_left(backend, status);
}

/* Nothing ends this sooner, since the copy reads memory that its owner would then free. */
static qw_status await_copy(qw_backend *backend, double limit_s, bool *has_stalled, qw_error *err) {
    for (const double start_s = qw_seconds();;) {
        const double waited_s = qw_seconds() - start_s;
        bool is_idle = false;
        const qw_status polled = qw_cuda_poll(backend, &is_idle, err);
        if (polled != QW_OK) (void)backend->memory->wait(backend, NULL);
        QW_CHECK(polled);
        *has_stalled = !is_idle && waited_s > limit_s;
        if (is_idle || *has_stalled) return QW_OK;
        if (waited_s < EAGER_S)
            qw_thread_yield();
        else
            qw_thread_sleep(NAP_S);
    }
}

/* ---- Testing a link ------------------------------------------------------------------------- */

/* One card's part in a test. It has a back end of its own, so that a stall costs only that. */
typedef struct link_end {
    qw_backend *backend;
    uint8_t *sent;
    uint8_t *received;
} link_end;

static uint8_t test_byte(const link_end *sender, size_t index) {
    return (uint8_t)qw_random_bits((uint64_t)sender->backend->gpu, index);
}

static qw_status prepare_end(int32_t gpu, link_end *end, uint8_t *host, qw_error *err) {
    QW_CHECK(qw_cuda_backend_create(gpu, 1, -1, &end->backend, err));
    for (size_t i = 0; i < TEST_BYTES; i++) host[i] = test_byte(end, i);
    QW_CHECK(QW_DEVICE_DUPLICATE(end->backend, &end->sent, host, TEST_BYTES, err));
    QW_CHECK(QW_DEVICE_ALLOC(end->backend, &end->received, TEST_BYTES, err));
    QW_CHECK(QW_DEVICE_ZERO(end->backend, end->received, TEST_BYTES, err));
    return end->backend->memory->wait(end->backend, err);
}

/* Where cards have no link that can be opened, the driver passes copies through the host. */
static qw_status open_access(const link_end *own, const link_end *other, qw_error *err) {
    int can = 0;
    QW_CHECK(QW_CU(err, can_access_peer, &can, qw_cuda_of(own->backend)->card->device,
                   qw_cuda_of(other->backend)->card->device));
    if (!can) return QW_OK;
    QW_CHECK(qw_cuda_enter(own->backend, err));
    const qw_cu_result result = qw_cu.enable_peer_access(qw_cuda_context(other->backend), 0);
    qw_cuda_leave(own->backend);
    if (result == QW_CU_PEER_ALREADY_ENABLED || result == QW_CU_NO_PEER_ACCESS ||
        result == QW_CU_TOO_MANY_PEERS || result == QW_CU_NOT_SUPPORTED)
        return QW_OK;
    return qw_driver_check(result, "enable_peer_access", err);
}

/* For the sake of the other libraries in the process: our own copies keep off a bad link anyway. */
static void close_access(const link_end *own, const link_end *other) {
    if (qw_cuda_enter(own->backend, NULL) != QW_OK) return;
    (void)qw_cu.disable_peer_access(qw_cuda_context(other->backend));
    qw_cuda_leave(own->backend);
}

static qw_status try_copy(const link_end *to, const link_end *from, uint8_t *host,
                          qw_link_verdict *verdict, qw_error *err) {
    bool has_stalled = false;
    QW_CHECK(qw_cuda_queue_copy(to->backend, to->received, from->sent, TEST_BYTES, err));
    QW_CHECK(
        await_copy(to->backend, QW_MIN(TEST_LIMIT_S, qw_cuda_copy_limit_s()), &has_stalled, err));
    if (has_stalled) {
        *verdict = QW_LINK_STALLS;
        qw_cuda_abandon(to->backend);
        qw_cuda_abandon(from->backend); /* its memory may yet be read */
        return QW_OK;
    }
    QW_CHECK(QW_DOWNLOAD(to->backend, host, to->received, TEST_BYTES, err));
    for (size_t i = 0; i < TEST_BYTES; i++)
        if (host[i] != test_byte(from, i)) *verdict = QW_LINK_GARBLES;
    return QW_OK;
}

static qw_status test_link(const int32_t gpus[2], qw_link_verdict *out, qw_error *err) {
    qw_status status = QW_OK;
    qw_link_verdict verdict = QW_LINK_WORKS;
    link_end ends[2] = {{0}};
    uint8_t *host = NULL;
    QW_CHECK(QW_MALLOC(&host, TEST_BYTES, err));
    for (int i = 0; i < 2; i++) QW_TRY(prepare_end(gpus[i], &ends[i], host, err));
    for (int i = 0; i < 2; i++) QW_TRY(open_access(&ends[i], &ends[!i], err));
    for (int i = 0; i < 2 && verdict == QW_LINK_WORKS; i++)
        QW_TRY(try_copy(&ends[i], &ends[!i], host, &verdict, err));
    for (int i = 0; i < 2 && verdict == QW_LINK_GARBLES; i++) close_access(&ends[i], &ends[!i]);
    *out = verdict;
done:
    for (int i = 0; i < 2 && ends[i].backend; i++) {
        QW_DEVICE_FREE(ends[i].backend, ends[i].sent);
        QW_DEVICE_FREE(ends[i].backend, ends[i].received);
        qw_backend_free(ends[i].backend);
    }
    qw_free(host);
    return status;
}

qw_status qw_cuda_judge_link(int32_t gpu, int32_t other, qw_link_verdict *out, qw_error *err) {
    const int32_t gpus[2] = {QW_MIN(gpu, other), QW_MAX(gpu, other)};
    qw_card *cards[2] = {NULL, NULL};
    *out = QW_LINK_FORBIDDEN;
    if (!qw_cuda_may_use_peers()) return QW_OK;
    for (int i = 0; i < 2; i++) QW_CHECK(qw_card_open(gpus[i], &cards[i], err));
    qw_mutex_lock(&links_lock);
    link_record *record = &links[gpus[0]][gpus[1]];
    if (record->cards[0] != cards[0] || record->cards[1] != cards[1])
        *record = (link_record){{cards[0], cards[1]}, QW_LINK_UNTESTED};
    const qw_status status =
        record->verdict == QW_LINK_UNTESTED ? test_link(gpus, &record->verdict, err) : QW_OK;
    *out = record->verdict;
    qw_mutex_unlock(&links_lock);
    return status;
}

void qw_cuda_doubt_links(int32_t gpu) {
    qw_mutex_lock(&links_lock);
    for (int32_t other = 0; other < QW_MAX_GPUS; other++)
        links[gpu][other].verdict = links[other][gpu].verdict = QW_LINK_UNTESTED;
    qw_mutex_unlock(&links_lock);
}

/* ---- Copying -------------------------------------------------------------------------------- */

qw_status qw_cuda_fail_stalled(qw_backend *backend, qw_error *err) {
    qw_cuda_abandon(backend);
    qw_cuda_doubt_links(backend->gpu);
    return QW_FAIL(err, QW_ERROR_DEVICE,
                   "A copy to GPU %d from another GPU has stalled. Set QUICKWOOD_PEER=0 to go "
                   "through host memory instead",
                   backend->gpu);
}

static qw_status copy_over_link(qw_backend *backend, char *to, const char *from, size_t size_bytes,
                                qw_error *err) {
    QW_CHECK(backend->memory->wait(backend, err)); /* the limit is for the copy alone */
    for (size_t at = 0; at < size_bytes; at += LINK_PIECE_BYTES) {
        const size_t piece_bytes = QW_MIN(size_bytes - at, (size_t)LINK_PIECE_BYTES);
        bool has_stalled = false;
        QW_CHECK(qw_cuda_queue_copy(backend, to + at, from + at, piece_bytes, err));
        QW_CHECK(await_copy(backend, qw_cuda_copy_limit_s(), &has_stalled, err));
        if (has_stalled) return qw_cuda_fail_stalled(backend, err);
    }
    return QW_OK;
}

static qw_status copy_through_host(qw_backend *backend, char *to, int32_t from_gpu,
                                   const char *from, size_t size_bytes, qw_error *err) {
    qw_status status = QW_OK;
    qw_backend *reader = NULL;
    char *host = NULL;
    QW_TRY(QW_MALLOC(&host, QW_MIN(size_bytes, (size_t)HOST_PIECE_BYTES), err));
    QW_TRY(qw_cuda_backend_create(from_gpu, 1, -1, &reader, err));
    for (size_t at = 0; at < size_bytes; at += HOST_PIECE_BYTES) {
        const size_t piece_bytes = QW_MIN(size_bytes - at, (size_t)HOST_PIECE_BYTES);
        QW_TRY(QW_DOWNLOAD(reader, host, from + at, piece_bytes, err));
        QW_TRY(QW_UPLOAD(backend, to + at, host, piece_bytes, err));
    }
done:
    qw_backend_free(reader);
    qw_free(host);
    return status;
}

qw_status qw_cuda_copy_from(qw_backend *backend, void *to, int32_t from_gpu, const void *from,
                            size_t size_bytes, qw_error *err) {
    qw_link_verdict verdict = QW_LINK_UNTESTED;
    QW_CHECK(qw_cuda_judge_link(backend->gpu, from_gpu, &verdict, err));
    return verdict == QW_LINK_WORKS
               ? copy_over_link(backend, to, from, size_bytes, err)
               : copy_through_host(backend, to, from_gpu, from, size_bytes, err);
}

qw_status qw_cuda_add(qw_backend *backend, int64_t *to, const int64_t *from, size_t count,
                      qw_error *err) {
    const qw_peer_add_args args = {(uint64_t *)to, (const uint64_t *)from, (int64_t)count};
    return QW_LAUNCH(backend, QW_KERNEL_OF(peer, qw_peer_add),
                     qw_cuda_grid(backend, args.count, THREADS_A_BLOCK), &args, err);
}

void qw_cuda_abandon(qw_backend *backend) {
    static _Atomic(qw_cuda_queue *) stalled_queues; /* kept for the life of the process */
    qw_cuda *cuda = qw_cuda_of(backend);
    if (!cuda->is_abandoned) cuda->queue->next = atomic_exchange(&stalled_queues, cuda->queue);
    cuda->is_abandoned = true;
}
