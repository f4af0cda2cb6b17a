/* What a back end borrows from its card. Streams and pinned buffers take long to make, so they
 * outlive their users and pass from one to the next. */
#ifndef QW_BACKEND_CUDA_QUEUE_H
#define QW_BACKEND_CUDA_QUEUE_H

#include <stdatomic.h>

#include "backend/cuda/driver.h"

typedef struct qw_cuda_queue {
    struct qw_cuda_queue *next;
    qw_cu_stream *stream;
    qw_cu_stream *copy_stream;   /* feeds copy on this while kernels run on the other */
    qw_cu_event *handover;       /* for making one stream follow another */
    qw_cu_event *mark;           /* see qw_cuda_mark() */
    qw_cu_event *consumed[2];    /* the kernels that read a feed's chunk have run */
    atomic_int_fast64_t n_waits; /* how often `stream` has been seen empty */
} qw_cuda_queue;

enum { QW_RING_BUFFERS = 4, QW_RING_BUFFER_BYTES = 4 << 20, QW_LARGE_RING_BUFFER_BYTES = 8 << 20 };

/* Pinned buffers through which host memory travels, used in turn. */
typedef struct qw_ring {
    struct qw_ring *next;
    int32_t turn;
    double sent_bytes; /* ever; after much, each buffer grows in its turn */
    struct qw_ring_buffer {
        void *memory; /* NULL until first used */
        size_t size_bytes;
        qw_cu_event *copied;
        bool is_busy; /* a copy was queued, and `copied` not yet waited for */
    } buffers[QW_RING_BUFFERS];
} qw_ring;

#endif
