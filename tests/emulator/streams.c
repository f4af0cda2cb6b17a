/* Streams, events and copies. Work runs as late as the driver's rules allow. */
#include <stdlib.h>
#include <string.h>

#include "base/thread.h"
#include "emulator/emulator.h"

/* Handles up to this are the names of a device's default stream. */
enum { LAST_DEFAULT_STREAM = 2, MOST_QUEUED = 4096 };

/* The moment when a stream has run its first `count` steps. */
typedef struct point {
    qw_cu_stream *stream;
    int64_t count;
} point;

typedef struct step {
    struct step *next;
    enum { LAUNCH, COPY, FILL, RECORD, FOLLOW } kind;
    emulated_launch launch;
    void *to;
    const void *from;
    size_t size_bytes;
    unsigned char byte;
    bool is_between_peers;
    qw_cu_event *event;
    point leader;
    _Alignas(16) char bytes[]; /* a kernel's argument, or the copy of a pageable source */
} step;

/* Never freed, since points refer to them; a destroyed one is used again. */
struct qw_cu_stream {
    qw_cu_stream *next;
    qw_cu_context *device;
    bool is_alive;
    step *first;
    step *last;
    int64_t n_queued;
    int64_t n_run;
};

struct qw_cu_event {
    qw_cu_context *device;
    bool is_timed;
    point recorded;
    double ms;
    int32_t n_users; /* its owner, and the steps that will stamp it */
};

static qw_cu_stream *streams;
static qw_cu_stream *default_streams[EMULATED_MAX_GPUS];

/* ---- Running -------------------------------------------------------------------------------- */

static void drop_event(qw_cu_event *event) {
    if (--event->n_users == 0) free(event);
}

static bool is_garbled(const step *work) {
    if ((int64_t)work->size_bytes == emulated.lost_bytes &&
        emulator_owner(work->from, work->size_bytes) == EMULATED_HOST)
        return true;
    if (!work->is_between_peers || emulated.peers != 3) return false;
    const int32_t target = emulator_owner(work->to, work->size_bytes);
    const int32_t source = emulator_owner(work->from, work->size_bytes);
    return (emulated_devices[target].peers >> source | emulated_devices[source].peers >> target) &
           1;
}

static void perform(const step *work, qw_cu_context *device) {
    if (work->kind == RECORD) {
        work->event->ms = 1e3 * qw_seconds();
        drop_event(work->event);
    }
    if (work->kind == RECORD || work->kind == FOLLOW || device->faults) return;
    emulator_open_memory();
    if (work->kind == LAUNCH) {
        device->faults += !emulator_run(&work->launch);
    } else if (emulator_owner(work->to, work->size_bytes) == EMULATED_INVALID ||
               (work->from && emulator_owner(work->from, work->size_bytes) == EMULATED_INVALID)) {
        (void)emulator_refuse(QW_CU_ILLEGAL_ADDRESS, "memory was freed before a queued copy ran");
        device->faults++;
    } else if (work->from && !is_garbled(work)) {
        memcpy(work->to, work->from, work->size_bytes);
    } else {
        memset(work->to, work->byte, work->size_bytes);
    }
}

/* False if a stalled link keeps the stream from getting there. */
static bool reach(point goal) { /* NOLINT(misc-no-recursion): as deep as streams follow streams */
    qw_cu_stream *stream = goal.stream;
    while (stream && stream->first && stream->n_run < goal.count) {
        step *work = stream->first;
        if (work->is_between_peers && emulated.peers == 2) return false;
        if (work->kind == FOLLOW && !reach(work->leader)) return false;
        perform(work, stream->device);
        stream->first = work->next;
        stream->n_run++;
        free(work);
    }
    return true;
}

static point end_of(qw_cu_stream *stream) {
    return (point){stream, stream->n_queued};
}

static qw_cu_result query(point goal) {
    if (!reach(goal)) return QW_CU_NOT_READY;
    return goal.stream && goal.stream->device->faults ? QW_CU_ILLEGAL_ADDRESS : QW_CU_OK;
}

static qw_cu_result await(point goal) {
    const qw_cu_result result = query(goal);
    if (goal.stream) goal.stream->device->waits++;
    if (result != QW_CU_NOT_READY) return result;
    return emulator_refuse(QW_CU_LAUNCH_TIMEOUT, "this wait would never end on a card");
}

void emulator_finish(const qw_cu_context *device) {
    for (qw_cu_stream *stream = streams; stream; stream = stream->next)
        if (stream->device == device) (void)reach(end_of(stream));
}

void emulator_destroy_streams(qw_cu_context *device) {
    emulator_finish(device);
    for (qw_cu_stream *stream = streams; stream; stream = stream->next)
        if (stream->device == device) stream->is_alive = false;
    default_streams[device->number] = NULL;
    device->streams = 0;
}

/* ---- Queuing -------------------------------------------------------------------------------- */

static qw_cu_stream *new_stream(void) {
    qw_cu_stream *stream = streams;
    while (stream && (stream->is_alive || stream->first)) stream = stream->next;
    if (!stream) {
        stream = calloc(1, sizeof *stream);
        if (!stream) return NULL;
        stream->next = streams;
        streams = stream;
    }
    stream->device = emulator_current();
    stream->is_alive = true;
    return stream;
}

/* NULL if the handle is no stream. */
static qw_cu_stream *resolve(const qw_cu_stream *handle) {
    if ((uintptr_t)handle <= LAST_DEFAULT_STREAM) {
        qw_cu_stream **usual = &default_streams[emulator_current()->number];
        if (!*usual) *usual = new_stream();
        return *usual;
    }
    qw_cu_stream *stream = streams;
    while (stream && !(stream == handle && stream->is_alive)) stream = stream->next;
    return stream;
}

/* `bytes`, unless NULL, become the step's own. */
static qw_cu_result queue(qw_cu_stream *handle, step work, const void *bytes, size_t size_bytes) {
    qw_cu_stream *stream = resolve(handle);
    if (!stream || stream->device != emulator_current())
        return emulator_refuse(QW_CU_INVALID_HANDLE, "the stream is not the current context's");
    step *own = malloc(sizeof *own + size_bytes);
    if (!own) return QW_CU_OUT_OF_MEMORY;
    *own = work;
    if (bytes) own->from = own->launch.args = memcpy(own->bytes, bytes, size_bytes);
    *(stream->first ? &stream->last->next : &stream->first) = own;
    stream->last = own;
    stream->n_queued++;
    if (work.event) {
        work.event->n_users++;
        work.event->recorded = end_of(stream);
    }
    (void)reach((point){stream, stream->n_queued - MOST_QUEUED});
    return QW_CU_OK;
}

qw_cu_result emulator_queue_launch(qw_cu_stream *stream, const emulated_launch *launch) {
    return queue(stream, (step){.kind = LAUNCH, .launch = *launch}, launch->args,
                 launch->kernel->args_bytes);
}

/* ---- Streams -------------------------------------------------------------------------------- */

qw_cu_result cuStreamCreate(qw_cu_stream **stream, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    if (flags != QW_CU_STREAM_NON_BLOCKING)
        return emulator_refuse(QW_CU_INVALID_VALUE, "only non-blocking streams are emulated");
    *stream = new_stream();
    emulator_current()->streams += *stream != NULL;
    return *stream ? QW_CU_OK : QW_CU_OUT_OF_MEMORY;
}

qw_cu_result cuStreamDestroy_v2(qw_cu_stream *stream) {
    ENTER(NEEDS_TO_RELEASE);
    if (!stream || resolve(stream) != stream) return QW_CU_INVALID_HANDLE;
    stream->is_alive = false;
    stream->device->streams--;
    return QW_CU_OK;
}

qw_cu_result cuStreamQuery(qw_cu_stream *stream) {
    ENTER(NEEDS_CONTEXT);
    stream = resolve(stream);
    return stream ? query(end_of(stream)) : QW_CU_INVALID_HANDLE;
}

/* Even a wait that is made to fail lets the work run, as a card would go on by itself. */
qw_cu_result cuStreamSynchronize(qw_cu_stream *stream) {
    ENTER(NEEDS_TO_RELEASE);
    stream = resolve(stream);
    const qw_cu_result result = stream ? await(end_of(stream)) : QW_CU_INVALID_HANDLE;
    return result == QW_CU_OK ? emulator_inject() : result;
}

qw_cu_result cuCtxSynchronize(void) {
    ENTER(NEEDS_TO_RELEASE);
    emulator_finish(emulator_current());
    return emulator_current()->faults ? QW_CU_ILLEGAL_ADDRESS : emulator_inject();
}

qw_cu_result cuStreamWaitEvent(qw_cu_stream *stream, qw_cu_event *event, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    if (!event || flags) return QW_CU_INVALID_VALUE;
    return queue(stream, (step){.kind = FOLLOW, .leader = event->recorded}, NULL, 0);
}

/* ---- Events --------------------------------------------------------------------------------- */

qw_cu_result cuEventCreate(qw_cu_event **event, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    *event = malloc(sizeof **event);
    if (!*event) return QW_CU_OUT_OF_MEMORY;
    **event = (qw_cu_event){
        .device = emulator_current(), .is_timed = !(flags & QW_CU_EVENT_UNTIMED), .n_users = 1};
    emulator_current()->events++;
    return QW_CU_OK;
}

qw_cu_result cuEventDestroy_v2(qw_cu_event *event) {
    ENTER(NEEDS_TO_RELEASE);
    if (!event) return QW_CU_INVALID_HANDLE;
    event->device->events--;
    drop_event(event);
    return QW_CU_OK;
}

qw_cu_result cuEventRecord(qw_cu_event *event, qw_cu_stream *stream) {
    ENTER(NEEDS_CONTEXT);
    if (!event || event->device != emulator_current())
        return emulator_refuse(QW_CU_INVALID_HANDLE, "the event is not the current context's");
    return queue(stream, (step){.kind = RECORD, .event = event}, NULL, 0);
}

qw_cu_result cuEventQuery(qw_cu_event *event) {
    ENTER(NEEDS_CONTEXT);
    return event ? query(event->recorded) : QW_CU_INVALID_HANDLE;
}

qw_cu_result cuEventSynchronize(qw_cu_event *event) {
    ENTER(NEEDS_CONTEXT);
    return event ? await(event->recorded) : QW_CU_INVALID_HANDLE;
}

qw_cu_result cuEventElapsedTime(float *ms, qw_cu_event *start, qw_cu_event *end) {
    ENTER(NEEDS_CONTEXT);
    if (!start->is_timed || !end->is_timed || !start->recorded.stream || !end->recorded.stream)
        return QW_CU_INVALID_HANDLE;
    if (start->n_users > 1 || end->n_users > 1) return QW_CU_NOT_READY;
    *ms = (float)(end->ms - start->ms);
    return QW_CU_OK;
}

/* ---- Copies --------------------------------------------------------------------------------- */

typedef enum direction { ANY, TO_DEVICE, TO_HOST } direction;

static qw_cu_result copy(void *to, const void *from, size_t size_bytes, qw_cu_stream *stream,
                         direction way) {
    ENTER(NEEDS_CONTEXT);
    if (size_bytes == 0) return QW_CU_OK;
    const int32_t target = emulator_owner(to, size_bytes);
    const int32_t source = emulator_owner(from, size_bytes);
    const int32_t own = emulator_current()->number;
    if (target == EMULATED_INVALID || source == EMULATED_INVALID)
        return emulator_refuse(QW_CU_INVALID_VALUE, "a copy of %zu bytes overruns its %s",
                               size_bytes, target == EMULATED_INVALID ? "target" : "source");
    if ((way == TO_DEVICE && (target != own || source != EMULATED_HOST)) ||
        (way == TO_HOST && (source != own || target != EMULATED_HOST)))
        return emulator_refuse(QW_CU_INVALID_VALUE, "device %d copies from %d to %d (-1: the host)",
                               own, source, target);
    if ((uintptr_t)to - (uintptr_t)from < size_bytes ||
        (uintptr_t)from - (uintptr_t)to < size_bytes)
        return emulator_refuse(QW_CU_INVALID_VALUE, "a copy overlaps itself");

    const step work = {.kind = COPY,
                       .to = to,
                       .from = from,
                       .size_bytes = size_bytes,
                       .is_between_peers = target >= 0 && source >= 0 && target != source};
    if (work.is_between_peers) emulated_devices[target].peer_bytes += (int64_t)size_bytes;
    if (target >= 0 && source < 0) emulated_devices[target].uploaded_bytes += (int64_t)size_bytes;
    if (target < 0 && source >= 0) emulated_devices[source].downloaded_bytes += (int64_t)size_bytes;

    /* The driver is done with pageable memory when it returns. */
    const bool is_staged = source < 0 && !emulator_is_pinned(from);
    const qw_cu_result result =
        queue(stream, work, is_staged ? from : NULL, is_staged * size_bytes);
    if (result != QW_CU_OK || target >= 0 || emulator_is_pinned(to)) return result;
    return await(end_of(resolve(stream)));
}

qw_cu_result cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t size_bytes,
                                  qw_cu_stream *stream) {
    return copy(to, from, size_bytes, stream, TO_DEVICE);
}

qw_cu_result cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t size_bytes,
                                  qw_cu_stream *stream) {
    return copy(to, from, size_bytes, stream, TO_HOST);
}

qw_cu_result cuMemcpyAsync(void *to, const void *from, size_t size_bytes, qw_cu_stream *stream) {
    return copy(to, from, size_bytes, stream, ANY);
}

qw_cu_result cuMemcpyPeerAsync(void *to, qw_cu_context *to_context, const void *from,
                               qw_cu_context *from_context, size_t size_bytes,
                               qw_cu_stream *stream) {
    if (!to_context || !from_context) return QW_CU_INVALID_CONTEXT;
    return copy(to, from, size_bytes, stream, ANY);
}

qw_cu_result cuMemsetD8Async(void *to, unsigned char byte, size_t size_bytes,
                             qw_cu_stream *stream) {
    ENTER(NEEDS_CONTEXT);
    if (size_bytes == 0) return QW_CU_OK;
    if (emulator_owner(to, size_bytes) != emulator_current()->number)
        return emulator_refuse(QW_CU_INVALID_VALUE, "%zu bytes to fill are not all the device's",
                               size_bytes);
    return queue(stream, (step){.kind = FILL, .to = to, .size_bytes = size_bytes, .byte = byte},
                 NULL, 0);
}
