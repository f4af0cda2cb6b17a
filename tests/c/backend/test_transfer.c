/* The CUDA back end's memory: copies of every size, the cache of blocks, feeds, and failures. */
#include <pthread.h>
#include <stdlib.h>

#include "backend/cuda/state.h"
#include "base/memory.h"
#include "check.h"
#include "emulated.h"
#include "emulator/kernels/probe.h"

enum { CACHE_MB = 32 };
#define MB ((size_t)1 << 20)

/* The other tests run without the cache, which would hide their overruns. */
__attribute__((constructor)) static void turn_the_cache_on(void) {
    (void)setenv("QUICKWOOD_GPU_CACHE_MB", "32", 1);
}

static qw_backend *new_backend(int32_t gpu) {
    qw_backend *backend = NULL;
    check_needs_gpu();
    CHECK_OK(qw_cuda_backend_create(gpu, 2, 0, &backend, ERR));
    return backend;
}

static uint8_t *pattern(size_t size_bytes, uint32_t key) {
    uint8_t *bytes = NULL;
    CHECK_OK(QW_MALLOC(&bytes, size_bytes, ERR));
    for (size_t i = 0; i < size_bytes; i++) bytes[i] = (uint8_t)((i + key) * 2654435761U >> 13);
    return bytes;
}

/* Up, across and down again. The source is wiped at once, as the contract allows. */
static qw_status round_trip(qw_backend *backend, size_t size_bytes, bool *is_intact,
                            qw_error *err) {
    qw_status status = QW_OK;
    uint8_t *expected = pattern(size_bytes, 1);
    uint8_t *host = pattern(size_bytes, 1);
    uint8_t *first = NULL;
    uint8_t *second = NULL;
    QW_TRY(QW_DEVICE_DUPLICATE(backend, &first, host, size_bytes, err));
    memset(host, 0, size_bytes);
    QW_TRY(QW_DEVICE_ALLOC(backend, &second, size_bytes, err));
    QW_TRY(QW_DEVICE_COPY(backend, second, first, size_bytes, err));
    QW_TRY(QW_DEVICE_ZERO(backend, second, size_bytes / 3, err));
    memset(expected, 0, size_bytes / 3);
    QW_TRY(QW_DOWNLOAD(backend, host, second, size_bytes, err));
    *is_intact = first && (uintptr_t)first % 64 == 0 && memcmp(host, expected, size_bytes) == 0;
done:
    QW_DEVICE_FREE(backend, first);
    QW_DEVICE_FREE(backend, second);
    qw_free(expected);
    qw_free(host);
    return status;
}

TEST(bytes_survive_at_every_boundary) {
    const size_t sizes[] = {0,
                            1,
                            4097,
                            QW_INLINE_UPLOAD_BYTES,
                            QW_INLINE_UPLOAD_BYTES + 1,
                            QW_RING_BUFFER_BYTES,
                            QW_RING_BUFFER_BYTES + 1,
                            (QW_RING_BUFFERS + 1) * (size_t)QW_RING_BUFFER_BYTES + 77};
    qw_backend *backend = new_backend(0);
    for (size_t i = 0; i < QW_COUNT_OF(sizes); i++) {
        bool is_intact = false;
        CHECK_OK(round_trip(backend, sizes[i], &is_intact, ERR));
        CHECK_THAT(is_intact, "%zu bytes were changed", sizes[i]);
    }
    qw_backend_free(backend);
}

TEST(a_pinned_source_may_be_reused_at_once) {
    qw_backend *backend = new_backend(0);
    int32_t *pinned = NULL;
    int32_t *device = NULL;
    int32_t back = 0;
    CHECK_OK(QW_PINNED_ALLOC(backend, &pinned, 1, ERR));
    *pinned = 7;
    CHECK_OK(QW_DEVICE_DUPLICATE(backend, &device, pinned, 1, ERR));
    *pinned = 8;
    CHECK_OK(QW_DOWNLOAD(backend, &back, device, 1, ERR));
    CHECK_INT(back, 7);
    qw_cuda_pinned_free(backend, pinned);
    QW_DEVICE_FREE(backend, device);
    qw_backend_free(backend);
}

TEST(the_callers_context_is_left_as_it_was) {
    qw_backend *backend = new_backend(0);
    qw_cu_context *current = NULL;
    bool is_intact = false;
    CHECK_OK(round_trip(backend, 100, &is_intact, ERR));
    CHECK(qw_cu.context_current(&current) == QW_CU_OK && current == NULL);
    CHECK(qw_cu.context_push(qw_cuda_context(backend)) == QW_CU_OK);
    CHECK_OK(round_trip(backend, 100, &is_intact, ERR));
    CHECK(qw_cu.context_pop(&current) == QW_CU_OK && current == qw_cuda_context(backend));
    CHECK(qw_cu.context_current(&current) == QW_CU_OK && current == NULL);
    qw_backend_free(backend);
}

TEST(work_follows_the_users_stream) {
    qw_backend *user = new_backend(0);
    qw_backend *backend = new_backend(0);
    uint8_t *device = NULL;
    uint8_t last = 0;
    CHECK_OK(QW_DEVICE_ALLOC(user, &device, 8 * MB, ERR));
    CHECK_OK(user->memory->fill(user, device, 42, 8 * MB, ERR));
    CHECK_OK(backend->memory->follow(backend, qw_cuda_stream(user), ERR));
    CHECK_OK(QW_DOWNLOAD(backend, &last, device + 8 * MB - 1, 1, ERR));
    CHECK_INT(last, 42);
    QW_DEVICE_FREE(user, device);
    qw_backend_free(user);
    qw_backend_free(backend);
}

TEST(clients_can_hold_gpu_memory) {
    check_needs_gpu();
    const qw_place gpu = {.on_gpu = true};
    void *blocks[2] = {NULL, NULL};
    char text[6] = "";
    int32_t found = -1;
    for (int32_t i = 0; i < 2; i++) CHECK_OK(qw_gpu_allocate(0, sizeof text, &blocks[i], ERR));
    CHECK_OK(qw_gpu_copy(blocks[0], &gpu, "bytes", NULL, sizeof text, ERR));
    CHECK_OK(qw_gpu_copy(blocks[1], &gpu, blocks[0], &gpu, sizeof text, ERR));
    CHECK_OK(qw_gpu_copy(text, NULL, blocks[1], &gpu, sizeof text, ERR));
    CHECK_TEXT(text, "bytes");
    CHECK_OK(qw_gpu_locate(blocks[1], &found, ERR));
    CHECK_INT(found, 0);
    CHECK_FAILS(qw_gpu_locate(text, &found, ERR), QW_ERROR_ARGUMENT, "not in GPU memory");
    for (int32_t i = 0; i < 2; i++) qw_gpu_free(0, blocks[i]);
    CHECK_FAILS(qw_gpu_allocate(63, 1, &blocks[0], ERR), QW_ERROR_DEVICE, "There is no GPU 63");
    CHECK_FAILS(qw_gpu_allocate(0, (size_t)1 << 50, &blocks[0], ERR), QW_ERROR_MEMORY,
                "1125899906842624 bytes needed");
}

/* ---- Feeds ---------------------------------------------------------------------------------- */

typedef struct feeding {
    qw_backend *backend;
    int64_t width; /* numbers in an item */
    int64_t *out;
    int64_t n_consumed;
    int64_t stop_at;
} feeding;

static void gather_numbers(void *context, void *to, int64_t first, int64_t count, int32_t thread) {
    const feeding *own = context;
    (void)thread;
    for (int64_t i = 0; i < count * own->width; i++)
        ((int32_t *)to)[i] = (int32_t)(first * own->width + i);
}

static qw_status widen(void *context, const void *chunk, int64_t first, int64_t count,
                       qw_error *err) {
    feeding *own = context;
    if (first != own->n_consumed || first == own->stop_at)
        return QW_FAIL(err, QW_ERROR_CANCELLED, "Stopped at %d", (int)first);
    own->n_consumed += count;
    const probe_args args = {chunk, own->out + first * own->width, count * own->width, 0};
    return QW_LAUNCH(own->backend, QW_KERNEL_OF(probe, probe_widen),
                     qw_cuda_grid(own->backend, args.count, 256), &args, err);
}

/* Feeds the numbers from 0 up, and checks them on their return. */
static qw_status feed_numbers(feeding own, int64_t n_items, int64_t chunk_items) {
    qw_status status = QW_OK;
    const int64_t count = n_items * own.width;
    const qw_feed feed = {.n_items = n_items,
                          .item_bytes = (size_t)own.width * 4,
                          .chunk_items = chunk_items,
                          .gather = gather_numbers,
                          .consume = widen,
                          .context = &own};
    int64_t *back = NULL;
    CHECK_OK(QW_MALLOC(&back, count, ERR));
    QW_TRY(QW_DEVICE_ALLOC(own.backend, &own.out, count, ERR));
    QW_TRY(qw_cuda_feed(own.backend, &feed, ERR));
    QW_TRY(QW_DOWNLOAD(own.backend, back, own.out, count, ERR));
    CHECK_INT(own.n_consumed, n_items);
    for (int64_t i = 0; i < count; i++) CHECK_INT(back[i], i);
done:
    QW_DEVICE_FREE(own.backend, own.out);
    qw_free(back);
    return status;
}

TEST(a_feed_delivers_every_item_in_order) {
    const int64_t shapes[][3] = {
        /* items, width, items in a chunk */
        {0, 3, 0},
        {1, 1, 0},
        {5, 0, 0},
        {1000, 7, 33},
        {30000, 28, 1000},
        {150000, 31, 0},
        {50001, 3, 0}, /* the threads' parts start and end at any multiple of 4 bytes */
        {9, 50000, 0}, /* an item is more than a thread's usual part */
        {3, QW_RING_BUFFER_BYTES / 4 + 1, 2},
    };
    qw_backend *backend = new_backend(0);
    for (size_t i = 0; i < QW_COUNT_OF(shapes); i++)
        CHECK_OK(feed_numbers((feeding){backend, shapes[i][1], .stop_at = -1}, shapes[i][0],
                              shapes[i][2]));
    CHECK_FAILS(feed_numbers((feeding){backend, 28, .stop_at = 3000}, 9000, 1000),
                QW_ERROR_CANCELLED, "Stopped at 3000");
    CHECK_OK(feed_numbers((feeding){backend, 28, .stop_at = -1}, 9000, 1000));
    qw_backend_free(backend);
}

static void gather_marks(void *context, void *to, int64_t first, int64_t count, int32_t thread) {
    const feeding *own = context;
    (void)thread;
    for (int64_t i = 0; i < count; i++) ((int32_t *)to)[i * own->width] = (int32_t)(first + i);
}

/* Stops the feed at `stop_at`. */
static qw_status check_marks(void *context, const void *chunk, int64_t first, int64_t count,
                             qw_error *err) {
    const feeding *own = context;
    for (int64_t i = 0; i < count; i++) {
        int32_t mark = -1;
        QW_CHECK(QW_DOWNLOAD(own->backend, &mark, (const int32_t *)chunk + i * own->width, 1, err));
        CHECK_INT(mark, first + i);
    }
    return first < own->stop_at ? QW_OK : QW_FAIL(err, QW_ERROR_CANCELLED, "Enough");
}

TEST(a_ring_that_has_carried_much_is_enlarged) {
    qw_backend *backend = new_backend(0);
    CHECK_OK(feed_numbers((feeding){backend, 31, .stop_at = -1}, 150000, 0));
    feeding own = {backend, (int64_t)(MB / 4), .stop_at = 1000};
    const qw_feed feed = {.n_items = 2000,
                          .item_bytes = MB,
                          .chunk_items = 35,
                          .gather = gather_marks,
                          .consume = check_marks,
                          .context = &own};
    CHECK_FAILS(qw_cuda_feed(backend, &feed, ERR), QW_ERROR_CANCELLED, "Enough");
    const qw_ring *ring = qw_cuda_of(backend)->card->idle_rings;
    for (int32_t i = 0; i < QW_RING_BUFFERS; i++)
        CHECK_INT(ring->buffers[i].size_bytes, QW_LARGE_RING_BUFFER_BYTES);
    CHECK_OK(feed_numbers((feeding){backend, 31, .stop_at = -1}, 150000, 0));
    qw_backend_free(backend);
}

/* ---- The cache ------------------------------------------------------------------------------ */

static int64_t bytes_in_use(qw_backend *backend) {
    qw_blocks *blocks = &qw_cuda_of(backend)->card->device_blocks;
    return emulated_get("used_bytes", 0) - (int64_t)qw_blocks_cached_bytes(blocks);
}

TEST(a_second_job_asks_the_driver_for_nothing) {
    int64_t made[2] = {0, 0};
    for (int32_t run = 0; run < 6; run++) {
        qw_backend *backend = new_backend(0);
        bool is_intact = false;
        CHECK_OK(round_trip(backend, MB + (size_t)run + 1, &is_intact, ERR));
        qw_backend_free(backend);
        made[run > 1] =
            emulated_get("allocations", 0) + emulated_get("streams", 0) + emulated_get("events", 0);
    }
    CHECK_INT(made[1], made[0]);
}

TEST(a_block_passes_to_another_stream_only_after_a_wait) {
    qw_backend *first = new_backend(0);
    qw_backend *second = new_backend(0);
    char *blocks[4] = {0};
    CHECK_OK(QW_DEVICE_ALLOC(first, &blocks[0], 777777, ERR));
    QW_DEVICE_FREE(first, blocks[0]);
    CHECK_OK(QW_DEVICE_ALLOC(first, &blocks[1], 777777, ERR));
    QW_DEVICE_FREE(first, blocks[1]);
    CHECK_OK(QW_DEVICE_ALLOC(second, &blocks[2], 777777, ERR));
    CHECK_OK(first->memory->wait(first, ERR));
    CHECK_OK(QW_DEVICE_ALLOC(second, &blocks[3], 777777, ERR));
    CHECK(blocks[1] == blocks[0] && blocks[2] != blocks[0] && blocks[3] == blocks[0]);
    QW_DEVICE_FREE(second, blocks[2]);
    QW_DEVICE_FREE(second, blocks[3]);

    CHECK_OK(QW_PINNED_ALLOC(first, &blocks[0], 7777, ERR));
    qw_cuda_pinned_free(first, blocks[0]);
    CHECK_OK(QW_PINNED_ALLOC(first, &blocks[1], 7777, ERR));
    CHECK(blocks[1] != blocks[0]);
    qw_cuda_pinned_free(first, blocks[1]);
    qw_backend_free(first);
    qw_backend_free(second);
}

TEST(the_cache_is_bounded_and_gives_way) {
    check_needs_emulator();
    qw_backend *backend = new_backend(0);
    char *block = NULL;
    for (size_t size_mb = 1; size_mb <= 40; size_mb += 3) {
        CHECK_OK(QW_DEVICE_ALLOC(backend, &block, size_mb * MB, ERR));
        QW_DEVICE_FREE(backend, block);
        CHECK(emulated_get("used_bytes", 0) <= (int64_t)(CACHE_MB * MB));
    }
    CHECK(emulated_get("used_bytes", 0) > (int64_t)(16 * MB));
    const int64_t memory_mb = emulated_get("memory_mb", 0);
    emulated_set("memory_mb", 48);
    CHECK_INT(backend->memory->free_bytes(backend), 48 * MB);
    CHECK_OK(QW_DEVICE_ALLOC(backend, &block, 48 * MB, ERR));
    QW_DEVICE_FREE(backend, block);
    CHECK_FAILS(QW_DEVICE_ALLOC(backend, &block, 48 * MB + 1, ERR), QW_ERROR_MEMORY,
                "50331649 bytes needed, 50331648 available");
    emulated_set("memory_mb", memory_mb);
    qw_backend_free(backend);
}

/* ---- Failures and threads ------------------------------------------------------------------- */

static qw_status whole_job(void) {
    qw_status status = QW_OK;
    qw_backend *backend = NULL;
    bool is_intact = false;
    QW_TRY(qw_cuda_backend_create(0, 1, 0, &backend, ERR));
    QW_TRY(feed_numbers((feeding){backend, 28, .stop_at = -1}, 2500, 1000));
    QW_TRY(round_trip(backend, QW_RING_BUFFER_BYTES + 1, &is_intact, ERR));
    CHECK(is_intact);
done:
    qw_backend_free(backend);
    return status;
}

TEST(any_driver_call_may_fail) {
    check_needs_emulator();
    qw_backend *witness = new_backend(0);
    int64_t n_failures = 0;
    for (int64_t call = 1; emulated_get("fail_call", 0) == 0; call++) {
        emulated_set("fail_call", call);
        const qw_status status = whole_job();
        if (status != QW_OK) CHECK_FAILS(status, QW_ERROR_DEVICE, "an injected failure in cu");
        n_failures += status != QW_OK;
        CHECK_INT(bytes_in_use(witness), 0);
    }
    emulated_set("fail_call", 0);
    CHECK(n_failures > 30);
    CHECK_INT(emulated_get("faults", -1), 0);
    qw_backend_free(witness);
}

static void *make_round_trips(void *all_intact) {
    for (size_t i = 0; i < 20 && *(bool *)all_intact; i++) {
        qw_backend *backend = NULL;
        if (qw_cuda_backend_create(0, 1, 0, &backend, NULL) != QW_OK ||
            round_trip(backend, 30000 * (i % 5), all_intact, NULL) != QW_OK)
            *(bool *)all_intact = false;
        qw_backend_free(backend);
    }
    return NULL;
}

TEST(threads_share_a_card) {
    check_needs_gpu();
    pthread_t threads[4];
    bool all_intact[4] = {true, true, true, true};
    for (int32_t i = 0; i < 4; i++)
        CHECK(pthread_create(&threads[i], NULL, make_round_trips, &all_intact[i]) == 0);
    for (int32_t i = 0; i < 4; i++) CHECK(pthread_join(threads[i], NULL) == 0);
    for (int32_t i = 0; i < 4; i++) CHECK(all_intact[i]);
}
