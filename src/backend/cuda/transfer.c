/* Moving host memory to and from the card. The driver copies pageable memory on one thread, at a
 * quarter of the bus's speed; so the pool's threads fill a ring of pinned buffers, each of which
 * travels while the next is filled. */
#include <string.h>

#include "backend/cuda/state.h"
#include "base/memory.h"
#include "math/portable.h"

enum { TASK_BYTES = 64 << 10, USUAL_CHUNK_BYTES = 16 << 20 };

/* With less, starting or waking the pool's threads takes longer than they save. */
enum { MIN_THREADED_BYTES = 512 << 10, MIN_THREADED_COPY_BYTES = 3 << 20 };

/* The card reads a ring more slowly while it fits the processors' own caches. A larger one saves as
 * much time as pinning it takes on about this many bytes, so it waits until they have been sent. */
#define MUCH_BYTES 1e9

enum { MOVING_BLOCKS = 24 };

typedef struct qw_ring_buffer ring_buffer;

/* Some of a feed's items, and where they go. */
typedef struct span {
    const qw_feed *feed;
    char *to;
    int64_t first;
    int64_t count;
} span;

static int64_t items_in(size_t size_bytes, const qw_feed *feed) {
    return (int64_t)QW_MAX(size_bytes / feed->item_bytes, 1);
}

static span part_of(const span *whole, int64_t offset, int64_t most) {
    return (span){whole->feed, whole->to + (size_t)offset * whole->feed->item_bytes,
                  whole->first + offset, QW_MIN(most, whole->count - offset)};
}

static size_t bytes_of(const span *items) {
    return (size_t)items->count * items->feed->item_bytes;
}

static void gather_task(void *context, int64_t task, int32_t thread) {
    const span *whole = context;
    const int64_t step = items_in(TASK_BYTES, whole->feed);
    const span part = part_of(whole, task * step, step);
    part.feed->gather(part.feed->context, part.to, part.first, part.count, thread);
}

/* Gathers into host memory: on all threads, if that pays. */
static void gather_at(qw_cuda *cuda, span items, void *host) {
    items.to = host;
    if (bytes_of(&items) < (items.feed->is_copy ? MIN_THREADED_COPY_BYTES : MIN_THREADED_BYTES)) {
        items.feed->gather(items.feed->context, host, items.first, items.count, 0);
        return;
    }
    qw_pool_run(cuda->base.pool, qw_divide_up(items.count, items_in(TASK_BYTES, items.feed)),
                gather_task, &items);
}

static void gather_bytes(void *context, void *to, int64_t first, int64_t count, int32_t thread) {
    (void)thread;
    memcpy(to, (const char *)context + first, (size_t)count);
}

static qw_feed feed_of_bytes(const void *from, size_t size_bytes) {
    return (qw_feed){.n_items = (int64_t)size_bytes,
                     .item_bytes = 1,
                     .gather = gather_bytes,
                     .context = (void *)from,
                     .is_copy = true};
}

/* ---- The ring ------------------------------------------------------------------------------- */

static qw_status await_buffer(ring_buffer *buffer, qw_error *err) {
    if (buffer->is_busy) QW_CHECK(QW_CU(err, event_wait, buffer->copied));
    buffer->is_busy = false;
    return QW_OK;
}

static size_t buffer_bytes_of(const qw_ring *ring) {
    return ring->sent_bytes > MUCH_BYTES ? QW_LARGE_RING_BUFFER_BYTES : QW_RING_BUFFER_BYTES;
}

static qw_status next_buffer(qw_ring *ring, ring_buffer **out, qw_error *err) {
    ring_buffer *buffer = &ring->buffers[ring->turn];
    ring->turn = (ring->turn + 1) % QW_RING_BUFFERS;
    if (!buffer->copied) QW_CHECK(QW_CU(err, event_create, &buffer->copied, QW_CU_EVENT_UNTIMED));
    *out = buffer;
    QW_CHECK(await_buffer(buffer, err));
    if (buffer->size_bytes >= buffer_bytes_of(ring)) return QW_OK;
    if (buffer->memory) (void)qw_cu.pinned_release(buffer->memory);
    buffer->memory = NULL;
    buffer->size_bytes = 0;
    QW_CHECK(QW_CU(err, pinned_alloc, &buffer->memory, buffer_bytes_of(ring),
                   QW_CU_PINNED_PORTABLE_MAPPED));
    buffer->size_bytes = buffer_bytes_of(ring);
    return QW_OK;
}

/* Follows a copy. Without the event nobody could tell when it ends, so it is then waited for. */
static qw_status mark_busy(ring_buffer *buffer, qw_cu_stream *stream, qw_error *err) {
    const qw_status status = QW_CU(err, event_record, buffer->copied, stream);
    buffer->is_busy = status == QW_OK;
    if (status != QW_OK) (void)qw_cu.stream_wait(stream);
    return status;
}

/* ---- To the card ---------------------------------------------------------------------------- */

/* The driver has read pageable memory by the time that it returns. */
static qw_status send_pageable(qw_cuda *cuda, span items, void *pageable, qw_cu_stream *stream,
                               qw_error *err) {
    gather_at(cuda, items, pageable);
    return QW_CU(err, upload, items.to, pageable, bytes_of(&items), stream);
}

/* For items that no buffer of the ring can hold. */
static qw_status send_huge_items(qw_cuda *cuda, span items, qw_cu_stream *stream, qw_error *err) {
    qw_status status = QW_OK;
    char *item = NULL;
    QW_CHECK(QW_MALLOC_ALIGNED(&item, items.feed->item_bytes, err));
    for (int64_t i = 0; i < items.count; i++)
        QW_TRY(send_pageable(cuda, part_of(&items, i, 1), item, stream, err));
done:
    qw_free(item);
    return status;
}

static qw_status send_through_ring(qw_cuda *cuda, span items, qw_cu_stream *stream, qw_error *err) {
    qw_status status = QW_OK;
    qw_ring *ring = NULL;
    QW_CHECK(qw_card_take_ring(cuda->card, &ring, err));
    ring->sent_bytes += (double)bytes_of(&items);
    const int64_t step = items_in(buffer_bytes_of(ring), items.feed);
    for (int64_t offset = 0; offset < items.count; offset += step) {
        const span piece = part_of(&items, offset, step);
        ring_buffer *buffer = NULL;
        QW_TRY(next_buffer(ring, &buffer, err));
        gather_at(cuda, piece, buffer->memory);
        QW_TRY(QW_CU(err, upload, piece.to, buffer->memory, bytes_of(&piece), stream));
        QW_TRY(mark_busy(buffer, stream, err));
    }
done:
    qw_card_give_ring(cuda->card, ring);
    return status;
}

static qw_status send_items(qw_cuda *cuda, span items, qw_cu_stream *stream, qw_error *err) {
    if (bytes_of(&items) == 0) return QW_OK;
    if (bytes_of(&items) <= QW_INLINE_UPLOAD_BYTES)
        return send_pageable(cuda, items, cuda->small_upload, stream, err);
    if (items.feed->item_bytes > QW_RING_BUFFER_BYTES)
        return send_huge_items(cuda, items, stream, err);
    return send_through_ring(cuda, items, stream, err);
}

qw_status qw_cuda_gather(qw_backend *backend, void *to, const qw_feed *feed, qw_error *err) {
    qw_cuda *cuda = qw_cuda_of(backend);
    QW_CHECK(qw_cuda_enter(backend, err));
    qw_profile_begin(cuda->profile, "(upload)");
    const qw_status status =
        send_items(cuda, (span){feed, to, 0, feed->n_items}, cuda->queue->stream, err);
    qw_profile_end(cuda->profile);
    return qw_cuda_left(backend, status);
}

qw_status qw_cuda_gather_meanwhile(qw_backend *backend, void *to, const qw_feed *feed,
                                   qw_error *err) {
    qw_cuda *cuda = qw_cuda_of(backend);
    const qw_cuda_queue *queue = cuda->queue;
    QW_CHECK(qw_cuda_enter(backend, err));
    qw_status status =
        send_items(cuda, (span){feed, to, 0, feed->n_items}, queue->copy_stream, err);
    if (status == QW_OK) status = qw_cuda_order(cuda, queue->stream, queue->copy_stream, err);
    if (status != QW_OK) (void)qw_cu.stream_wait(queue->copy_stream);
    return qw_cuda_left(backend, status);
}

qw_status qw_cuda_upload(qw_backend *backend, void *to, const void *from, size_t size_bytes,
                         qw_error *err) {
    const qw_feed feed = feed_of_bytes(from, size_bytes);
    return qw_cuda_gather(backend, to, &feed, err);
}

/* It waits for the kernel before it: started early, it would hold SMs that other runs need. */
qw_status qw_cuda_move(qw_backend *backend, const qw_move_args *args, qw_error *err) {
    const int64_t size_bytes = (int64_t)QW_MAX(args->moved_bytes, args->zeroed_bytes);
    const qw_grid grid = {
        .n_blocks = QW_MIN(qw_divide_up(size_bytes, (int64_t)QW_MOVE_THREADS * QW_MOVE_BYTES),
                           MOVING_BLOCKS),
        .n_threads = QW_MOVE_THREADS,
        .waits_first = true};
    return QW_LAUNCH(backend, QW_KERNEL_OF(route, qw_move_pinned), grid, args, err);
}

/* Chunks land in the two slots in turn, on the copy stream: each waits for the kernels that read
 * its slot before, and its own kernels wait for it. */
static qw_status feed_slots(qw_cuda *cuda, const qw_feed *feed, int64_t step, char *const slots[2],
                            qw_error *err) {
    const qw_cuda_queue *queue = cuda->queue;
    QW_CHECK(qw_cuda_order(cuda, queue->copy_stream, queue->stream, err));
    for (int64_t first = 0, turn = 0; first < feed->n_items; first += step, turn ^= 1) {
        const span chunk = {feed, slots[turn], first, QW_MIN(step, feed->n_items - first)};
        QW_CHECK(QW_CU(err, stream_follow, queue->copy_stream, queue->consumed[turn], 0));
        QW_CHECK(send_items(cuda, chunk, queue->copy_stream, err));
        QW_CHECK(qw_cuda_order(cuda, queue->stream, queue->copy_stream, err));
        QW_CHECK(feed->consume(feed->context, chunk.to, first, chunk.count, err));
        QW_CHECK(QW_CU(err, event_record, queue->consumed[turn], queue->stream));
    }
    return QW_OK;
}

qw_status qw_cuda_feed(qw_backend *backend, const qw_feed *feed, qw_error *err) {
    qw_status status = QW_OK;
    qw_cuda *cuda = qw_cuda_of(backend);
    char *slots[2] = {NULL, NULL};
    int64_t step = feed->chunk_items;
    if (step <= 0) step = feed->item_bytes ? items_in(USUAL_CHUNK_BYTES, feed) : feed->n_items;
    step = QW_MIN(step, feed->n_items);
    if (step == 0) return QW_OK;

    QW_CHECK(qw_cuda_enter(backend, err));
    QW_TRY(qw_backend_alloc(backend, &slots[0], (size_t)step, feed->item_bytes, err));
    if (step == feed->n_items) {
        QW_TRY(qw_cuda_gather(backend, slots[0], feed, err));
        status = feed->consume(feed->context, slots[0], 0, step, err);
    } else {
        QW_TRY(qw_backend_alloc(backend, &slots[1], (size_t)step, feed->item_bytes, err));
        status = feed_slots(cuda, feed, step, slots, err);
        if (status != QW_OK) (void)qw_cu.stream_wait(cuda->queue->copy_stream);
    }
done:
    QW_DEVICE_FREE(backend, slots[0]);
    QW_DEVICE_FREE(backend, slots[1]);
    return qw_cuda_left(backend, status);
}

/* ---- From the card -------------------------------------------------------------------------- */

static size_t piece_bytes(size_t size_bytes, int64_t piece) {
    return QW_MIN(size_bytes - (size_t)piece * QW_RING_BUFFER_BYTES, (size_t)QW_RING_BUFFER_BYTES);
}

/* Keeps every buffer of the ring travelling while the oldest is emptied. */
static qw_status receive(qw_cuda *cuda, qw_ring *ring, char *to, const char *from,
                         size_t size_bytes, qw_error *err) {
    ring_buffer *buffers[QW_RING_BUFFERS] = {0};
    qw_cu_stream *stream = cuda->queue->stream;
    const int64_t n_pieces = qw_divide_up((int64_t)size_bytes, QW_RING_BUFFER_BYTES);
    for (int64_t piece = 0, n_asked = 0; piece < n_pieces; piece++) {
        for (; n_asked < QW_MIN(n_pieces, piece + QW_RING_BUFFERS); n_asked++) {
            ring_buffer **buffer = &buffers[n_asked % QW_RING_BUFFERS];
            QW_CHECK(next_buffer(ring, buffer, err));
            QW_CHECK(QW_CU(err, download, (*buffer)->memory, from + n_asked * QW_RING_BUFFER_BYTES,
                           piece_bytes(size_bytes, n_asked), stream));
            if (n_pieces > 1) QW_CHECK(mark_busy(*buffer, stream, err));
        }
        ring_buffer *buffer = buffers[piece % QW_RING_BUFFERS];
        if (piece == n_pieces - 1) QW_CHECK(qw_cuda_drain(cuda, err));
        QW_CHECK(await_buffer(buffer, err));
        const qw_feed feed = feed_of_bytes(buffer->memory, piece_bytes(size_bytes, piece));
        gather_at(cuda, (span){&feed, NULL, 0, feed.n_items}, to + piece * QW_RING_BUFFER_BYTES);
    }
    return QW_OK;
}

qw_status qw_cuda_download(qw_backend *backend, void *to, const void *from, size_t size_bytes,
                           qw_error *err) {
    qw_status status = QW_OK;
    qw_cuda *cuda = qw_cuda_of(backend);
    qw_ring *ring = NULL;
    if (size_bytes == 0) return backend->memory->wait(backend, err);
    QW_CHECK(qw_cuda_enter(backend, err));
    QW_TRY(qw_card_take_ring(cuda->card, &ring, err));
    status = receive(cuda, ring, to, from, size_bytes, err);
    if (status != QW_OK) (void)qw_cu.stream_wait(cuda->queue->stream);
    qw_card_give_ring(cuda->card, ring);
done:
    return qw_cuda_left(backend, status);
}
