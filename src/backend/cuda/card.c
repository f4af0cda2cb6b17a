#include "backend/cuda/card.h"

#include "backend/choose.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/switches.h"
#include "math/portable.h"

enum { LEAST_SHARED_BYTES = 48 << 10, MOST_CACHED_MB = 1024, MOST_CACHED_PINNED_MB = 64 };

/* Asking the driver costs more than a launch, and a reset takes far longer than this. */
enum { LEAST_RESET_US = 2000 };

/* Windows ends a kernel after two seconds, and a Linux desktop after a few. A row's work is at most
 * about 100 operations on doubles, of which the slowest SM does 3e9 a second: this is 0.2 s. */
#define WATCHED_ROWS_PER_SM INT64_C(6000000)

static qw_mutex cards_lock = QW_MUTEX_INIT;
static qw_card *cards[QW_MAX_GPUS]; /* never freed */

qw_status qw_gpu_count(int32_t *out, qw_error *err) {
    *out = 0;
    QW_CHECK(qw_driver_start(err));
    int count = 0;
    QW_CHECK(QW_CU(err, device_count, &count));
    *out = QW_MIN(count, QW_MAX_GPUS);
    return QW_OK;
}

static qw_status find_device(int32_t gpu, int *device, qw_error *err) {
    int32_t count = 0;
    QW_CHECK(qw_gpu_count(&count, err));
    if (gpu < 0 || gpu >= count)
        return QW_FAIL(err, QW_ERROR_DEVICE,
                       "There is no GPU %d: this process sees %d, numbered from 0", gpu, count);
    return QW_CU(err, device_get, device, gpu);
}

qw_status qw_card_limits(int32_t gpu, qw_cuda_limits *out, qw_error *err) {
    int device = 0;
    int32_t major = 0;
    int32_t minor = 0;
    int32_t has_watchdog = 0;
    const struct {
        int attribute;
        int32_t *value;
    } questions[] = {
        {QW_CU_DEVICE_MAJOR, &major},
        {QW_CU_DEVICE_MINOR, &minor},
        {QW_CU_DEVICE_N_SMS, &out->n_sms},
        {QW_CU_DEVICE_THREADS_PER_SM, &out->threads_per_sm},
        {QW_CU_DEVICE_SHARED_PER_BLOCK, &out->shared_bytes_per_block},
        {QW_CU_DEVICE_SHARED_PER_SM, &out->shared_bytes_per_sm},
        {QW_CU_DEVICE_COOPERATES, &out->cooperates},
        {QW_CU_DEVICE_L2_BYTES, &out->l2_bytes},
        {QW_CU_DEVICE_INTEGRATED, &out->is_integrated},
        {QW_CU_DEVICE_HAS_WATCHDOG, &has_watchdog},
    };
    QW_CHECK(find_device(gpu, &device, err));
    for (size_t i = 0; i < QW_COUNT_OF(questions); i++)
        QW_CHECK(QW_CU(err, device_attribute, questions[i].value, questions[i].attribute, device));
    out->architecture = 10 * major + minor;
    out->launch_rows =
        qw_switch("QUICKWOOD_LAUNCH_ROWS", has_watchdog ? WATCHED_ROWS_PER_SM * out->n_sms : 0);

    const int64_t allowed_kb = qw_switch("QUICKWOOD_SHARED_KB", 0);
    if (allowed_kb > 0 && allowed_kb < out->shared_bytes_per_block >> 10)
        out->shared_bytes_per_block = (int32_t)allowed_kb << 10;
    out->shared_bytes_per_block = QW_MAX(out->shared_bytes_per_block, LEAST_SHARED_BYTES);
    return QW_CU(err, device_memory, &out->memory_bytes, device);
}

qw_status qw_gpu_describe(int32_t gpu, qw_gpu_info *out, qw_error *err) {
    int device = 0;
    qw_cuda_limits limits;
    *out = (qw_gpu_info){0};
    QW_CHECK(find_device(gpu, &device, err));
    QW_CHECK(qw_card_limits(gpu, &limits, err));
    out->architecture = limits.architecture;
    out->memory_bytes = (int64_t)limits.memory_bytes;
    return QW_CU(err, device_name, out->name, sizeof out->name - 1, device);
}

qw_status qw_card_check(int32_t gpu, qw_error *err) {
    qw_gpu_info info;
    const qw_image *image = NULL;
    QW_CHECK(qw_gpu_describe(gpu, &info, err));
    const qw_status status = qw_modules_best_image(info.architecture, &image, err);
    if (status != QW_OK) qw_error_prefix(err, "GPU %d (%s)", gpu, info.name);
    return status;
}

bool qw_card_is_warm(int32_t gpu) {
    int device = 0;
    unsigned flags = 0;
    int is_active = 0;
    return qw_driver_is_started() && find_device(gpu, &device, NULL) == QW_OK &&
           qw_cu.context_state(device, &flags, &is_active) == QW_CU_OK && is_active;
}

/* A reset leaves the context inactive, and whoever retains it next gives it another id. */
static bool was_reset(const qw_card *card) {
    unsigned flags = 0;
    int is_active = 1;
    if (qw_cu.context_state(card->device, &flags, &is_active) == QW_CU_OK && !is_active)
        return true;
    if (!card->context_id) return false;
    unsigned long long id = 0;
    const qw_cu_result result = qw_cu.context_id(card->context, &id);
    if (result == QW_CU_OK) return id != card->context_id;
    return result == QW_CU_CONTEXT_DESTROYED || result == QW_CU_INVALID_CONTEXT;
}

bool qw_card_is_lost(qw_card *card) {
    const int64_t now_us = (int64_t)(qw_seconds() * 1e6);
    if (card->is_lost || qw_driver_is_forked() || now_us < card->sound_until_us)
        return card->is_lost;
    if (was_reset(card)) card->is_lost = true;
    card->sound_until_us = now_us + LEAST_RESET_US;
    return card->is_lost;
}

bool qw_card_forget_lost_block(int32_t gpu, const void *memory) {
    if (qw_driver_is_forked() || gpu < 0 || gpu >= QW_MAX_GPUS) return false;
    qw_mutex_lock(&cards_lock);
    qw_card *card = cards[gpu];
    qw_mutex_unlock(&cards_lock);
    for (; card; card = card->former)
        if (qw_card_is_lost(card) && qw_blocks_forget(&card->device_blocks, memory)) return true;
    return false;
}

static qw_status set_up(int32_t gpu, qw_error *err) {
    int device = 0;
    unsigned long long id = 0;
    qw_card *card = NULL;
    qw_cuda_limits limits;
    qw_cu_context *context = NULL;
    QW_CHECK(qw_card_check(gpu, err));
    QW_CHECK(qw_card_limits(gpu, &limits, err));
    QW_CHECK(find_device(gpu, &device, err));
    QW_CHECK(QW_CU(err, context_retain, &context, device));
    if (qw_cu.context_id) QW_CHECK(QW_CU(err, context_id, context, &id));
    QW_CHECK(QW_CALLOC(&card, 1, err));

    /* Other libraries cannot ask for the cache back, so it stays a small part of the card. */
    const int64_t usual_mb = QW_MIN((int64_t)(limits.memory_bytes >> 25), MOST_CACHED_MB);
    const int64_t asked_mb = qw_switch("QUICKWOOD_GPU_CACHE_MB", usual_mb);
    const size_t cached_mb = (size_t)QW_MIN(QW_MAX(asked_mb, 0), INT32_MAX);
    *card = (qw_card){
        .former = cards[gpu],
        .device = device,
        .context = context,
        .context_id = id,
        .device_blocks = {.most_cached_bytes = cached_mb << 20, .lock = QW_MUTEX_INIT},
        .pinned_blocks = {.is_pinned = true,
                          .most_cached_bytes = QW_MIN(cached_mb, MOST_CACHED_PINNED_MB) << 20,
                          .lock = QW_MUTEX_INIT},
        .modules = {.architecture = limits.architecture, .lock = QW_MUTEX_INIT},
        .lock = QW_MUTEX_INIT,
    };
    cards[gpu] = card;
    return QW_OK;
}

qw_status qw_card_open(int32_t gpu, qw_card **out, qw_error *err) {
    int device = 0;
    *out = NULL;
    QW_CHECK(find_device(gpu, &device, err));
    qw_mutex_lock(&cards_lock);
    const qw_status status = cards[gpu] && !qw_card_is_lost(cards[gpu]) ? QW_OK : set_up(gpu, err);
    if (status == QW_OK) *out = cards[gpu];
    qw_mutex_unlock(&cards_lock);
    return status;
}

qw_status qw_card_enter(const qw_card *card, bool *pushed, qw_error *err) {
    *pushed = false;
    if (qw_driver_is_forked()) return qw_driver_start(err);
    qw_cu_context *current = NULL;
    if (qw_cu.context_current(&current) == QW_CU_OK && current == card->context) return QW_OK;
    QW_CHECK(QW_CU(err, context_push, card->context));
    *pushed = true;
    return QW_OK;
}

void qw_card_leave(bool pushed) {
    qw_cu_context *ours = NULL;
    if (pushed) (void)qw_cu.context_pop(&ours);
}

/* Makes what is missing, so that a queue whose making failed can wait among the idle ones. */
static qw_status complete_queue(qw_cuda_queue *queue, qw_error *err) {
    qw_cu_stream **streams[] = {&queue->stream, &queue->copy_stream};
    qw_cu_event **events[] = {&queue->handover, &queue->mark, &queue->consumed[0],
                              &queue->consumed[1]};
    for (size_t i = 0; i < QW_COUNT_OF(streams); i++)
        if (!*streams[i])
            QW_CHECK(QW_CU(err, stream_create, streams[i], QW_CU_STREAM_NON_BLOCKING));
    for (size_t i = 0; i < QW_COUNT_OF(events); i++)
        if (!*events[i]) QW_CHECK(QW_CU(err, event_create, events[i], QW_CU_EVENT_UNTIMED));
    return QW_OK;
}

qw_status qw_card_take_queue(qw_card *card, qw_cuda_queue **out, qw_error *err) {
    *out = NULL;
    qw_mutex_lock(&card->lock);
    qw_cuda_queue *queue = card->idle_queues;
    if (queue) card->idle_queues = queue->next;
    qw_mutex_unlock(&card->lock);
    if (!queue) QW_CHECK(QW_CALLOC(&queue, 1, err));
    const qw_status status = complete_queue(queue, err);
    if (status == QW_OK)
        *out = queue;
    else
        qw_card_give_queue(card, queue);
    return status;
}

void qw_card_give_queue(qw_card *card, qw_cuda_queue *queue) {
    qw_mutex_lock(&card->lock);
    queue->next = card->idle_queues;
    card->idle_queues = queue;
    qw_mutex_unlock(&card->lock);
}

qw_status qw_card_take_ring(qw_card *card, qw_ring **out, qw_error *err) {
    qw_mutex_lock(&card->lock);
    *out = card->idle_rings;
    if (*out) card->idle_rings = (*out)->next;
    qw_mutex_unlock(&card->lock);
    return *out ? QW_OK : QW_CALLOC(out, 1, err);
}

void qw_card_give_ring(qw_card *card, qw_ring *ring) {
    qw_mutex_lock(&card->lock);
    ring->next = card->idle_rings;
    card->idle_rings = ring;
    qw_mutex_unlock(&card->lock);
}
